import asyncio
import os
import signal
import sys
import threading

import msgspec
import pytest

from dline_jupyter.tools.running.awaiting import wait
from dline_jupyter.tools.running.evaluation import execute
from dline_jupyter.tools.running.recording import Recording
from tests.tools.watching import growth_in_megabytes, picture


def run(code, namespace=None):
    return execute(code, {} if namespace is None else namespace, lambda text: None)


def test_prints_and_the_last_value_come_back_and_variables_stay():
    namespace = {"x": 2}
    outcome = run("import sys\ny = x * 3\nprint('hi')\nprint('warn', file=sys.stderr)\n[y, 'a']", namespace)
    assert (outcome.text, outcome.stderr, outcome.is_error) == ("hi\n[6, 'a']\n", "warn\n", False)
    assert namespace["y"] == 6


@pytest.mark.parametrize("code", ["x = 1", "None", "1;", "# nothing"])
def test_code_with_no_value_gives_no_text(code):
    assert run(code).text == ""


def test_traceback_shows_the_code_and_none_of_ours_and_is_the_same_each_time():
    run("def half(n):\n    return n / 0", namespace := {})
    outcome = run("print('before')\nhalf(4)", namespace)
    assert outcome.is_error and outcome.text == "before\n"
    assert "half(4)" in outcome.stderr and "return n / 0" in outcome.stderr
    assert "dline_jupyter" not in outcome.stderr
    assert run("print('before')\nhalf(4)", namespace) == outcome


@pytest.mark.parametrize(
    ("code", "error"),
    [("def", "SyntaxError"), ("raise SystemExit(2)", "SystemExit: 2"), ("x = '\0'", "null bytes")],
)
def test_bad_code_and_exit_are_results(code, error):
    assert (outcome := run(code)).is_error and error in outcome.stderr


def test_interrupt_passes_through_and_restores_the_streams():
    before = sys.stdout, sys.stderr
    with pytest.raises(KeyboardInterrupt):
        run("raise KeyboardInterrupt")
    assert (sys.stdout, sys.stderr) == before


def test_top_level_await_works_with_and_without_a_running_loop():
    code = "import asyncio\nx = await asyncio.sleep(0, 20)\nawait asyncio.sleep(0, x + 1)"

    async def in_a_kernel():
        return run(code)

    assert run(code).text == asyncio.run(in_a_kernel()).text == "21\n"


def test_interrupt_cancels_a_coroutine_on_a_running_loop():
    cancelled = threading.Event()

    async def slow():
        try:
            await asyncio.sleep(0.05)
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(600)
        finally:
            cancelled.set()

    async def in_a_kernel():
        with pytest.raises(KeyboardInterrupt):
            wait(slow())

    loop = asyncio.new_event_loop()
    loop.run_until_complete(in_a_kernel())
    loop.close()
    assert cancelled.wait(30)


def test_new_figures_are_images_and_the_users_figure_is_left_open():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    own = plt.figure()
    try:
        outcome = run("plt.figure(figsize=(2, 2)); plt.plot([1, 2]); plt.show()", {"plt": plt})
        assert not outcome.is_error, outcome.stderr
        assert [image.media_type for image in outcome.images] == ["image/png"] and len(outcome.displays) == 1
        assert plt.get_fignums() == [own.number]
    finally:
        plt.close(own)


def test_stream_that_the_code_keeps_still_prints_afterwards(capsys):
    run("import sys\nkept = sys.stdout", namespace := {})
    assert run("print('next call', file=kept)", namespace).text == "next call\n"
    print("next cell", file=namespace["kept"])
    assert capsys.readouterr().out == "next cell\n"


def test_displays_are_bounded_and_can_be_archived():
    recording = Recording(lambda text: None)
    recording.display({"application/json": {"x": float("nan")}, "text/plain": "a\ud800"})
    for _ in range(300):
        recording.display({"image/png": picture()})
    outcome = recording.outcome()
    assert (len(outcome.images), len(outcome.displays)) == (8, 200)
    assert outcome.text.startswith('{"x": null}\n') and "at most 8 images" in outcome.text
    assert "101 more outputs not shown" in outcome.text
    assert msgspec.json.encode(outcome.displays)


def test_gigabyte_of_prints_takes_under_50_megabytes():
    code = """
outcome = evaluation.execute("for _ in range(100_000): print('x' * 10_000)", {}, lambda text: None)
assert outcome.truncated and not outcome.is_error
"""
    assert growth_in_megabytes(code) < 50


def test_traceback_gives_a_library_one_line_even_in_a_cause():
    code = "import json\ntry:\n    json.loads('{')\nexcept ValueError as error:\n"
    code += "    raise KeyError(7) from error"
    error = run(code).stderr
    assert "[3 library frames, ending in decoder.py: raw_decode]" in error and "in loads" not in error
    assert all(text in error for text in ("json.loads('{')", "Expecting", "KeyError: 7"))


def test_error_that_a_library_only_raised_again_is_told_once():
    error = run("import pandas as pd\npd.DataFrame({'a': [1]})['b']").stderr
    assert error.count("KeyError: 'b'") == 1 and "site-packages" not in error
