import os
import sys

import pexpect
import pytest

from tests.scripted import Gate

# pexpect forks only in order to start a program, which is safe beside the provider's threads.
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")

PROMPT = r"In \[\d+\]: "


@pytest.fixture
def terminal(provider, tmp_path):
    arguments = ["-m", "IPython", "--simple-prompt", "--no-banner", "--ext", "dline_jupyter"]
    environment = os.environ | {"IPYTHONDIR": str(tmp_path / ".ipython")}
    with pexpect.spawn(
        sys.executable, arguments, cwd=tmp_path, env=environment, encoding="utf-8", timeout=120, echo=False
    ) as child:
        child.expect(PROMPT)
        yield child


def enter(terminal, line, until=PROMPT):
    terminal.sendline(line)
    terminal.expect(until)
    return terminal.before


def test_approvals_and_commands(terminal, provider):
    provider.call("python", code="x = 6 * 7\n!echo from $((1 + 1)) shells")
    provider.call("python", code="del x")
    provider.say("It is done.")
    assert "x = 6 * 7" in enter(terminal, "%dline what is x?", until="type a reason: ")
    assert "del x" in enter(terminal, "y", until="type a reason: ")
    assert "It is done." in enter(terminal, "keep it")
    assert "what is x?" in provider.turns[0].last.text
    assert "from 2 shells" in provider.turns[1].last.text
    assert "keep it" in provider.turns[2].last.text
    assert "42" in enter(terminal, "x")
    assert "⛶" in enter(terminal, "/context")
    enter(terminal, "/config editor_mode=vi")
    assert "'vi'" in enter(terminal, "get_ipython().editing_mode")


def test_interrupt_stops_a_stream_an_approval_and_code(terminal, provider):
    def assert_stops():
        terminal.sendintr()
        terminal.expect(PROMPT)
        assert "Stopped" in terminal.before
        assert "Traceback" not in terminal.before

    provider.say("A long answer that is held half way.", gate=(gate := Gate()))
    terminal.sendline("%dline one")
    gate.wait()
    assert_stops()
    gate.open()

    provider.call("python", code="x = 1")
    enter(terminal, "%dline two", until="type a reason: ")
    assert_stops()

    provider.call(
        "python",
        code="import time\nprint('started', file=open('/dev/tty', 'w'), flush=True)\ntime.sleep(600)",
    )
    enter(terminal, "%dline three", until="type a reason: ")
    enter(terminal, "y", until="started")
    assert_stops()

    assert "Done." in enter(terminal, "%dline four")
    assert not provider.refusals
