"""Bytes that are not UTF-8, and other oddities, in names and errors."""

import os

import pytest

from tests.kernels import Kernel
from tests.scripted import call

COMMANDS = ["/status", "/context", "/history", "/resume", "/usage", "/config", "/export out.md"]


def test_folder_notebook_and_file_may_have_a_latin_1_byte_in_their_names(provider, tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / os.fsdecode(b"r\xe9sum\xe9.txt")).write_text("needle")
    provider.script(
        call("read", path=".")
        + call("search", pattern="needle")
        + call("write", path="../out.txt", content="x")
        + call("python", code="import os; print(os.getcwd(), 'x' * 20_000); open(os.listdir()[0] + 'no')")
    )
    environment = provider.environment | {"DLINE_PERMISSION_MODE": "auto", "DLINE_HOME": str(folder / "home")}
    with Kernel(folder, environment) as kernel:
        assert "Done." in kernel.ok("%dline Look at @.").text
        for command in COMMANDS:
            assert kernel.ok(command).text
    assert "needle" in provider.turns[-1].text and not provider.refusals


@pytest.mark.parametrize(
    "code",
    [
        "globals()[1] = globals()[None] = globals()[b'x'] = 2",
        "globals()['caf\\udce9'] = 1",
        "import pandas as pd; df = pd.DataFrame([[1]], columns=pd.Index(['caf\\udce9'], dtype=object))",
        "raise OSError('caf\\udce9')",
    ],
)
def test_odd_variable_or_error_does_not_stop_a_prompt(code, kernel):
    kernel.ok("%config Dline.kernel_context = 'full'")
    kernel.run(code)
    kernel.settle()
    try:
        assert "Done." in kernel.ok("%dline Why, @df?").text
        assert kernel.complete("%dline @d") is not None
    finally:
        kernel.ok("for odd in (1, None, b'x'): globals().pop(odd, None)")


@pytest.mark.parametrize(
    "command", ["/model", "/resume", "/delete --yes", "/export", "/config model", "/effort"]
)
def test_lone_surrogate_in_an_argument_gives_no_traceback(command, kernel):
    kernel.ok("%dline Hello")
    run = kernel.run(f"get_ipython().run_line_magic('dline', '{command} a\\ud800')")
    assert (run.text or run.error) and "Traceback" not in run.error


def test_relative_home_is_resolved_once(provider, tmp_path):
    (tmp_path / "sub").mkdir()
    with Kernel(tmp_path, provider.environment | {"DLINE_HOME": "data"}) as kernel:
        kernel.ok("%cd sub")
        kernel.ok("%dline One")
        kernel.ok("%cd ..")
        kernel.ok("%dline Two")
    assert "One" in provider.turns[-1].text
    assert list(tmp_path.rglob("archive.db")) == [tmp_path / "data/archive.db"]
