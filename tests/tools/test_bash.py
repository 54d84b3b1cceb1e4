import concurrent.futures
import os
import signal
import sys

import pytest

from dline_jupyter.settings import keys
from dline_jupyter.tools.base import Interrupted, ToolError
from tests.tools.watching import gone, growth_in_megabytes, until

# A child that ignores the polite signal.
STUBBORN = "(trap '' TERM; exec sleep 600) & echo $!; wait"


def test_command_gives_exit_code_and_both_streams(bench):
    action = bench.prepare("bash", command="pwd; echo oops >&2; exit 3")
    outcome = action.run()
    assert (outcome.status, outcome.text, outcome.stderr) == ("Exit code 3", f"{bench.directory}\n", "oops\n")
    assert outcome.is_error and action.access == "run" and bench.tools["bash"].replay == "ask"
    assert "oops\n" in bench.output


def test_command_that_reads_stdin_ends(bench):
    assert bench.run("bash", command="cat").status == "Exit code 0"


def test_bytes_that_are_not_text_are_replaced(bench):
    assert bench.run("bash", command=r"printf 'a\377\0\344\270'; printf '\255'").text == "a\ufffd\0中"


def test_death_by_signal_is_named(bench):
    assert bench.run("bash", command="kill -9 $$").status.startswith("Ended by signal 9")


def test_environment_holds_no_key(bench, key, monkeypatch):
    monkeypatch.setenv("COPY", f"Bearer {key}")
    monkeypatch.setenv("OTHER", "kept")
    assert bench.run("bash", command='echo "$OPENAI_API_KEY|$COPY|$OTHER"').text == "||kept\n"


@pytest.mark.parametrize("variable", ["ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_API_KEY", "GROQ_API_KEY"])
def test_key_of_a_provider_with_no_preset_is_guarded_too(bench, key, monkeypatch, variable):
    monkeypatch.setenv(variable, other := key[::-1])
    assert bench.run("bash", command=f'echo "${variable}|{other}"').text == f"|{keys.MASK}\n"


def test_python_is_the_kernels_own_even_if_its_environment_was_not_activated(bench, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    assert bench.run("bash", command="python3 -c 'import sys; print(sys.prefix)'").text == f"{sys.prefix}\n"


def test_key_printed_in_two_parts_is_hidden(bench, key):
    outcome = bench.run("bash", command=f"printf {key[:15]}; sleep 0.3; printf {key[15:]}")
    assert outcome.text == "".join(bench.output) == keys.MASK


def test_timeout_keeps_the_output_and_leaves_no_process(bench):
    outcome = bench.run("bash", command=STUBBORN, timeout=2)
    assert outcome.is_error and outcome.status.startswith("Timed out after 2 s")
    until(lambda: gone(outcome.text))


@pytest.mark.parametrize("command", ["yes", "exec >&- 2>&-; sleep 600"])
def test_timeout_holds_for_a_flood_and_for_closed_streams(bench, command):
    assert bench.run("bash", command=command, timeout=0.3).status.startswith("Timed out")


def test_cancel_leaves_no_process(bench):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        future = pool.submit(bench.run, "bash", command=STUBBORN)
        [pid] = until(lambda: bench.output)
        bench.scope.cancel.set()
        assert isinstance(future.exception(30), Interrupted)
    until(lambda: gone(pid))


def test_interrupt_leaves_no_process(bench):
    def interrupt(text):
        bench.output.append(text)
        os.kill(os.getpid(), signal.SIGINT)

    bench.change(on_output=interrupt)
    with pytest.raises(KeyboardInterrupt):
        bench.run("bash", command=STUBBORN)
    until(lambda: gone(bench.output[0]))


def test_background_job_does_not_hold_up_the_call(bench):
    outcome = bench.run("bash", command="sleep 600 & echo $!")
    try:
        assert outcome.status == "Exit code 0" and not gone(outcome.text)
    finally:
        os.kill(int(outcome.text), signal.SIGKILL)


def test_command_that_cannot_start_is_an_error_for_the_model(bench):
    with pytest.raises(ToolError, match="could not start"):
        bench.run("bash", command="echo \0")


def test_gigabyte_of_output_takes_under_50_megabytes():
    code = """
outcome = bash.TOOL.prepare('{"command": "echo head; yes | head -c 1000000000; echo tail"}', scope).run()
assert outcome.truncated and outcome.text.startswith("head") and outcome.text.endswith("tail\\n")
"""
    assert growth_in_megabytes(code) < 50
