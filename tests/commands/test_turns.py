import socket

import pytest

from tests.scripted import Gate, call

KEY = "sk-test-0123456789abcdefghij"


def test_turn_works_on_live_variables(kernel, provider):
    kernel.ok("prices = [1, 2, 3]")
    provider.call("python", code="total = sum(prices)\ntotal")
    provider.say("The total is 6.")
    run = kernel.ok("%dline add up @prices", answers=["y"])
    assert "total = sum(prices)" in run.stdout
    assert "The total is 6." in run.text
    assert provider.turns[1].last.text.strip() == "6"
    assert kernel.value("total") == 6


def test_denied_code_does_not_run_and_the_model_hears_why(kernel, provider):
    provider.call("python", code="ran = True")
    kernel.ok("%dline go", answers=["use a copy"])
    assert "use a copy" in provider.turns[1].last.text
    assert not kernel.value("'ran' in globals()")


def test_model_hears_of_the_cell_that_failed(kernel, provider):
    kernel.fails("{}['price']")
    kernel.ok("%dline fix it")
    assert "KeyError: 'price'" in provider.turns[0].last.text


def test_ask_uses_the_kernels_variables_and_settings(kernel, provider):
    provider.call("python", code="y = x + 1")
    provider.say("Two.")
    kernel.ok("%dline /config permission_mode=auto\nx = 1")
    run = kernel.ok("from dline_jupyter import ask\nanswer = ask('add one')")
    assert run.outputs == []
    assert kernel.value("[answer.text, y]") == ["Two.", 2]


def test_printed_key_reaches_no_output_request_or_file(kernel, provider, home):
    kernel.ok(f"import os; os.environ['OPENAI_API_KEY'] = {KEY!r}\n%dline /config permission_mode=auto")
    provider.call("python", code="print(os.environ); display({'k': os.environ['OPENAI_API_KEY']})\n!env")
    provider.call("python", code="print(dict(os.environ)); os.system('env')\nraise OSError(os.environ)")
    run = kernel.ok("%dline show the environment")
    assert "[redacted key]" in run.text
    assert KEY not in run.everything + kernel.ok("/history").everything + provider.turns[-1].text
    assert not any(KEY.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def assert_stops(kernel, provider, run):
    kernel.interrupt()
    assert kernel.finish(run).reply["ename"] == "Stopped"
    assert "\n" not in run.error
    kernel.settle()
    kernel.ok("%dline carry on")
    assert "carry on" in provider.turns[-1].last.text
    assert not provider.refusals


def test_interrupt_stops_a_stream(kernel, provider):
    provider.say("A long answer that is held half way.", gate=(gate := Gate()))
    run = kernel.start("%dline slow job")
    gate.wait()
    assert_stops(kernel, provider, run)
    gate.open()


@pytest.mark.parametrize(
    "wait", ["import time; open('started', 'w').close(); time.sleep(600)", "!touch started; sleep 600"]
)
def test_interrupt_stops_running_code(kernel, provider, wait):
    kernel.ok("/config permission_mode=auto")
    provider.call("python", code=wait)
    run = kernel.start("%dline slow job")
    kernel.until((kernel.directory / "started").exists)
    assert_stops(kernel, provider, run)


def test_interrupt_stops_a_typed_approval(kernel, provider):
    provider.call("python", code="ran = True")
    run = kernel.start("%dline slow job")
    kernel.until(lambda: run.prompts)
    assert_stops(kernel, provider, run)
    assert not kernel.value("'ran' in globals()")


def assert_short_and_recoverable(kernel, provider, fault, mend, *words):
    kernel.ok("%dline apples")
    kernel.ok("import os\n" + fault)
    error = kernel.fails("%dline pears")
    assert all(word in error for word in words), error
    assert "Traceback" not in error
    assert len(error) < 700
    kernel.ok(mend)
    kernel.ok("%dline plums")
    assert "apples" in provider.turns[-1].text
    assert not provider.refusals
    return error


def test_no_key_and_no_embedded_model_lists_the_ways_to_start(kernel, provider):
    fault = (
        "from dline_jupyter.providers import embedded\n"
        "available, embedded.available = embedded.available, lambda: False\n"
        "saved = {name: os.environ.pop(name) for name in ('DLINE_MODEL', 'DLINE_BASE_URL')}"
    )
    mend = "embedded.available = available; os.environ.update(saved)"
    assert_short_and_recoverable(kernel, provider, fault, mend, "ANTHROPIC_API_KEY", "dline-jupyter[local]")


def test_wrong_key_names_its_variable(kernel, provider):
    provider.say("Fine.")
    provider.fail(401)
    fault = f"os.environ['DLINE_API_KEY'] = {KEY!r}"
    error = assert_short_and_recoverable(kernel, provider, fault, "pass", "DLINE_API_KEY")
    assert KEY not in error


@pytest.mark.slow
def test_dead_server_is_named(kernel, provider):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        fault = f"url = os.environ['DLINE_BASE_URL']; os.environ['DLINE_BASE_URL'] = 'http://{address}/v1'"
        assert_short_and_recoverable(kernel, provider, fault, "os.environ['DLINE_BASE_URL'] = url", address)


def test_bad_setting_names_the_file_and_the_cure(kernel, provider, home):
    path = home / "config.toml"
    fault = f"import pathlib; path = pathlib.Path({str(path)!r}); path.write_text('efort = \"low\"')"
    assert_short_and_recoverable(kernel, provider, fault, "path.unlink()", str(path), "Did you mean effort?")


def test_deleted_working_directory_is_named_and_the_conversation_goes_on(kernel, provider):
    kernel.ok("import os; home = os.getcwd(); os.mkdir('gone'); os.chdir('gone')")
    provider.script(call("python", code="os.rmdir(os.getcwd())"), call("read", path="a"), "Gone.", "Back.")
    message = "The working directory has been deleted. Move to another with os.chdir."
    kernel.ok("%dline /config permission_mode=auto\n%dline tidy up")
    assert message in provider.turns[-1].last.text
    assert kernel.fails("%dline again") == message
    assert message in kernel.ok("/status").text
    assert "Back." in kernel.ok("os.chdir(home)\n%dline go on").text
