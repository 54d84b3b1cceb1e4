import json

import IPython
import pytest

KEY = "sk-test-0123456789abcdefghij"
SETUP = """
import json as _json, msgspec as _msgspec
from dline_jupyter.commands.extension import current as _current
_host, _live = _current().host, []
def _run(code):
    global _outcome
    _outcome = _msgspec.to_builtins(_host.run_python(code, _live.append))
"""


@pytest.fixture
def python(kernel):
    """Run code as the agent does, and check that none of it reaches the cell."""
    kernel.ok(SETUP)

    def run(code):
        cell = kernel.ok(f"_run({code!r})")
        assert cell.outputs == []
        assert cell.reply["payload"] == []
        return {"text": "", "stderr": "", "is_error": False} | kernel.value("_outcome")

    return run


def test_code_shares_the_users_namespace(kernel, python):
    kernel.ok("x = 20")
    assert python("y = x + 1\nprint('made')\ny * 2")["text"] == "made\n42\n"
    assert kernel.value("y") == 21


def test_last_value_history_and_count_are_untouched(kernel, python):
    count = kernel.ok("'mine'").reply["execution_count"]
    kernel.ok("_run('1 + 1')")
    run = kernel.ok("print(_, '1 + 1' in In)")
    assert (run.stdout, run.reply["execution_count"]) == ("mine False\n", count + 2)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("!echo shell", "shell"),
        ("lines = !echo a\nlines[0]", "'a'"),
        ("%time z = 5\nz", "Wall time"),
        ("%%capture c\nprint('hidden')", ""),
        ("len?", "Return the number of items"),
        ("import os; os.system('echo child');", "child"),
        ("import sys; print('raw', file=sys.__stdout__)", "raw"),
        ("import asyncio\nawait asyncio.sleep(0, 'awaited')", "'awaited'"),
        (
            "import threading\nt = threading.Thread(target=print, args=['thread']); t.start(); t.join()",
            "thread",
        ),
        (
            "import multiprocessing as m\n"
            "p = m.get_context('fork').Process(target=print, args=['fork']); p.start(); p.join()",
            "fork",
        ),
        ("get_ipython().set_next_input('next')", "next"),
        ("from IPython.display import clear_output; clear_output(); 7", "7"),
    ],
)
def test_every_way_of_showing_something_is_captured(python, code, expected):
    if "= !" in code and IPython.version_info < (8,):
        pytest.skip("IPython 7 can't read this line on a newer Python, in the user's own cell either")
    outcome = python(code)
    assert expected in outcome["text"]
    assert not outcome["is_error"]


def test_traceback_is_plain_and_the_same_each_time(python):
    code = "def f():\n    return 1 / 0\nprint('before')\nf()"
    first = python(code)
    assert first == python(code)
    assert first["is_error"]
    assert first["text"] == "before\n"
    assert "return 1 / 0" in first["stderr"]
    assert first["stderr"].endswith("ZeroDivisionError: division by zero\n")
    assert not any(noise in first["stderr"] for noise in ("\x1b", "In[", "dline_jupyter"))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = (", "SyntaxError"),
        ("%nonesuch", "not found"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("exit()", "SystemExit"),
        ("quit", "SystemExit"),
        ("%dline ask yourself", "can't use Dline's own magics"),
        ("open('bad.py', 'w').write('1 / 0')\n%run bad.py", "ZeroDivisionError"),
    ],
)
def test_failure_is_an_outcome_and_the_kernel_lives(python, code, expected):
    outcome = python(code)
    assert outcome["is_error"]
    assert expected in outcome["stderr"]
    assert python("1")["text"] == "1\n"


def test_rich_output_is_kept_for_the_user(python):
    outcome = python("import pandas as pd\npd.DataFrame({'price': [3]})")
    assert "price" in outcome["text"]
    assert "<table" in outcome["displays"][0]["text/html"]


def test_updated_display_counts_once(python):
    code = "from IPython.display import HTML\nh = display(HTML('0'), display_id=True)\nh.update(HTML('9'))"
    assert [bundle["text/html"] for bundle in python(code)["displays"]] == ["9"]


@pytest.mark.parametrize("ending", ["", "plt.show()", "plt.gcf()", "1 / 0"])
def test_figure_becomes_one_image(python, ending):
    outcome = python(f"import matplotlib.pyplot as plt\nplt.plot([1, 2]);\n{ending}")
    assert len(outcome["images"]) == len(outcome["displays"]) == 1


def test_logging_follows_whoever_is_running(kernel, python):
    python("import logging\nlog = logging.Logger('mine')\nlog.addHandler(logging.StreamHandler())")
    assert "user" in kernel.ok("log.error('user'); log.addHandler(logging.StreamHandler())").text
    assert python("log.error('agent')")["stderr"] == "agent\nagent\n"


@pytest.mark.parametrize(
    "code", ["print(os.environ)", "os.system('env');", "!env", "raise OSError(os.environ)"]
)
def test_key_is_masked(kernel, python, code):
    kernel.ok(f"import os; os.environ['OPENAI_API_KEY'] = {KEY!r}")
    everything = json.dumps([python(code), kernel.value("_live")])
    assert "[redacted key]" in everything
    assert KEY not in everything


def test_child_left_in_the_background_does_not_hold_the_call(kernel, python):
    assert python("import subprocess\nchild = subprocess.Popen(['sleep', '600'])\n1")["text"] == "1\n"
    assert kernel.value("child.poll()") is None
    kernel.ok("child.kill(); child.wait()")


@pytest.mark.parametrize(
    "code",
    [
        "time.sleep(600)",
        "try:\n    time.sleep(600)\nexcept BaseException:\n    pass",
        "await asyncio.sleep(600)",
    ],
)
def test_interrupt_passes_through(kernel, python, code):
    code = code.replace("time.sleep(600)", "started(); time.sleep(600)").replace("await", "started(); await")
    kernel.ok("import asyncio, pathlib, time; started = pathlib.Path('started').touch")
    run = kernel.start(f"try:\n    _run({code!r})\nexcept KeyboardInterrupt:\n    print('passed')")
    kernel.until((kernel.directory / "started").exists)
    kernel.interrupt()
    assert kernel.finish(run).text.strip() == "passed"


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    ["for _n in range(10_000): print('x' * 99_999)", "import os; os.system('head -c 1000000000 /dev/zero');"],
)
def test_a_gigabyte_of_output_costs_little_memory(kernel, python, code):
    import psutil

    python("1")
    process = psutil.Process(kernel.manager.provisioner.pid)
    sizes = [process.memory_info().rss]
    run = kernel.start(f"import time; began = time.time(); _run({code!r}); took = time.time() - began")
    kernel.until(lambda: sizes.append(process.memory_info().rss) or (run.reply and run.idle))
    assert max(sizes) - sizes[0] < 50_000_000
    assert kernel.value("_outcome['truncated']")
    assert kernel.value("len(_live) <= 10 * took + 5 and max(map(len, _live)) < 5_000")


def test_calls_leave_no_thread_or_descriptor(kernel, python):
    count = "(__import__('threading').active_count(), __import__('psutil').Process().num_fds())"
    python("1")
    threads, descriptors = kernel.value(count)
    kernel.ok("for _n in range(50): _run('print(1)')")
    after = kernel.value(count)
    assert after[0] <= threads
    assert after[1] <= descriptors + 2
