"""Input past a limit is refused quickly, in a kernel whose memory and processor time are capped."""

import struct
import zlib

import pytest

from tests.kernels import Kernel
from tests.scripted import PROTOCOLS, Provider, call, raw_call, say

SPARE_MEGABYTES = 700
CPU_SECONDS = 30
CAP = f"""
import psutil, resource
process = psutil.Process()
caps = {{
    resource.RLIMIT_DATA: process.memory_info().data + {SPARE_MEGABYTES} * 10**6,
    resource.RLIMIT_CPU: int(sum(process.cpu_times()[:2])) + {CPU_SECONDS},
}}
for kind, cap in caps.items():
    resource.setrlimit(kind, (cap, resource.getrlimit(kind)[1]))
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("capped"), load=False) as kernel:
        yield kernel


@pytest.fixture
def capped(shared, provider, tmp_path):
    shared.reset(tmp_path, {"DLINE_PERMISSION_MODE": "auto"})
    shared.ok(CAP)
    yield shared
    provider.reset()
    assert "Done." in shared.ok("%dline Still there?").text


def png_header(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(1_000))) + chunk(b"IEND", b"")


@pytest.mark.parametrize("characters", [10_000_000, 100_000_000])
def test_huge_prompt(characters, capped, provider):
    error = capped.fails(f"from dline_jupyter import ask; ask('ab ' * {characters // 3})")
    assert "a variable or a file" in error and not provider.requests


def test_huge_result(capped, provider):
    provider.call("python", code="'x' * 100_000_000")
    capped.ok("%dline Go")
    assert len(provider.turns[1].last.text) < 17_000


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_image_of_too_many_pixels(side, capped, provider, tmp_path):
    (tmp_path / "bomb.png").write_bytes(png_header(side))
    provider.call("read", path="bomb.png")
    capped.ok("%dline Go")
    assert "pixels" in provider.turns[1].last.text and not provider.turns[1].last.images


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("levels", [100, 5_000])
def test_arguments_nested_too_deeply(levels, protocol, capped, provider):
    capped.ok(f"%dline /config protocol={protocol}")
    provider.script(raw_call("todo", '{"items": ' + "[" * levels + "]" * levels + "}"))
    capped.ok("%dline Go")
    assert "Send the call again" in provider.turns[1].last.text and not provider.refusals


def test_markdown_nested_too_deeply(capped, provider):
    provider.say("> " * 1_500 + "[" * 3_000 + "\n\nThe end.")
    assert "The end." in capped.ok("%dline Go").text


def test_stream_event_too_large(capped, provider, monkeypatch):
    monkeypatch.setattr(Provider, "_size", lambda self, reply: 1)
    provider.script(say("x" * 40_000_000, deltas=1) + call("python", code="ran = True"))
    assert "32" in capped.fails("%dline Go") and not capped.value("'ran' in globals()")
