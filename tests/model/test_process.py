"""The embedded server's life: who may use it, and when it ends."""

import os
import signal
import subprocess
import sys
import time

import httpx
import psutil
import pytest

from dline_jupyter.errors import ProviderError, SettingError
from dline_jupyter.events import Preparing
from dline_jupyter.providers import embedded
from dline_jupyter.settings import folders, keys
from tests.model.conftest import TINY, started

pytestmark = pytest.mark.model

KERNEL = f"""
import os, signal, sys, time
from dline_jupyter.providers import embedded

signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
server = embedded.start({TINY!r}, 1024, lambda event: None)
if not os.fork():  # a worker that outlives the kernel
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdin.read()
    os._exit(0)
print(server.base_url, server.key, flush=True)
time.sleep(300)
"""


def serving(parent=None):
    children = psutil.Process(parent).children()
    return [
        child for child in children if child.status() != "zombie" and child.cmdline()[-1].endswith(".child")
    ]


def props(base_url, key):
    return httpx.get(base_url.replace("/v1", "/props"), headers={"Authorization": f"Bearer {key}"})


def tiny_file():
    started(TINY, 1_024)
    return next((folders.models_folder() / TINY.removeprefix("local:")).glob("*.gguf"))


def test_the_server_listens_on_loopback_for_a_guarded_key_alone():
    server = started(TINY, 1_024)
    (child,) = serving()
    assert {each.laddr.ip for each in child.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
    assert props(server.base_url, "another-key").status_code == 401
    assert server.key not in f"{child.cmdline()} {child.environ()} {server!r}"
    assert keys.redact(server.key) == keys.MASK

    reported = props(server.base_url, server.key).json()
    assert reported["default_generation_settings"]["n_ctx"] == 1_024
    assert reported["chat_template_caps"]["supports_tools"]


def test_one_server_is_reused_until_the_window_changes_or_it_dies():
    first = started(TINY, 1_024)
    assert started(TINY, 1_024) is first
    second = started(TINY, 2_048)
    assert second.key != first.key

    (child,) = serving()
    child.kill()
    child.wait()
    third = started(TINY, 2_048)
    assert props(third.base_url, third.key).is_success


def test_the_server_survives_an_interrupt_and_ends_with_a_killed_kernel():
    tiny_file()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KERNEL], start_new_session=True, **pipes) as kernel:
        try:
            base_url, key = kernel.stdout.readline().split()
            (child,) = serving(kernel.pid)
            os.killpg(kernel.pid, signal.SIGINT)
            assert kernel.stdout.readline() == "interrupted\n"
            assert props(base_url, key).is_success
        finally:
            kernel.kill()
        deadline = time.monotonic() + 60
        with pytest.raises(psutil.NoSuchProcess):
            while time.monotonic() < deadline:
                if child.status() == "zombie":
                    raise psutil.ZombieProcess(child.pid)
                time.sleep(0.05)


def test_a_file_whose_own_template_knows_tools_keeps_it(tmp_path):
    server = started(TINY, 1_024)
    template = "{# its own #}" + props(server.base_url, server.key).json()["chat_template"]
    rewrite = [sys.executable, "-m", "gguf.scripts.gguf_new_metadata", "--chat-template", template]
    subprocess.run([*rewrite, tiny_file(), tmp_path / "own.gguf"], check=True, capture_output=True)
    server = started(f"local:{tmp_path}/own.gguf", 1_024)
    assert props(server.base_url, server.key).json()["chat_template"] == template


@pytest.mark.parametrize("name", ["missing.gguf", "models/missing.gguf", "a/../../b.gguf", ""])
def test_a_missing_file_is_named_with_the_forms_that_work(name):
    with pytest.raises(SettingError, match=r"no model file .* local:OWNER/REPO/FILE\.gguf"):
        embedded.start(f"local:{name}", 1_024, lambda event: None)


def test_a_file_that_is_no_model_gets_a_message_and_leaves_no_process(tmp_path):
    (path := tmp_path / "broken.gguf").write_text("<html>")
    events = []
    with pytest.raises(ProviderError, match="whole GGUF model"):
        embedded.start(f"local:{path}", 1_024, events.append)
    assert events[-1] == Preparing("")
    assert not serving()
