import pytest

SETUP = """
import socket, threading, time
from dline_jupyter.kernel import comms
from dline_jupyter.kernel.output import publisher
from dline_jupyter.interrupts import interrupt
from dline_jupyter.kernel.tap import on_main, tap
heard, ordinary, clicked = [], [], threading.Event()
for name in "ab":
    comms.create("test", name).on_msg(lambda m: ordinary.append(m["content"]["data"]))
def click(data):
    heard.append(data)
    clicked.set()
"""


@pytest.fixture
def start(kernel):
    """Start a cell, and wait until it has said that it is ready."""
    kernel.ok(SETUP)

    def start(code):
        run = kernel.start(code.replace("READY", "print('ready', flush=True)"))
        kernel.until(lambda: "ready" in run.stdout or run.reply)
        return run

    return start


def test_click_reaches_a_blocked_cell_and_queued_cells_follow_in_order(kernel, start):
    run = start("order = []\nwith tap('a', click):\n    READY; clicked.wait(60)")
    first = kernel.start("order.append(1)")
    kernel.send("b", {"other": 1})
    kernel.send("a", {"allow": True})
    second = kernel.start("order.append(2)")
    assert [kernel.finish(each).status for each in (run, first, second)] == ["ok"] * 3
    assert kernel.value("[heard, order, ordinary]") == [
        [{"allow": True}],
        [1, 2],
        [{"other": 1}, {"allow": True}],
    ]


def test_taps_nest(kernel, start):
    run = start("with tap('a', click):\n    with tap('b', click): pass\n    READY; clicked.wait(60)")
    kernel.send("b", {"to": "b"})
    kernel.send("a", {"to": "a"})
    kernel.finish(run)
    assert kernel.value("heard") == [{"to": "a"}]


def test_closed_comm_is_heard_as_empty_data(kernel, start):
    run = start("with tap('a', click):\n    READY; clicked.wait(60)")
    kernel.send("a", {}, "comm_close")
    kernel.finish(run)
    assert kernel.value("heard") == [{}]


def test_failing_handler_loses_no_message(kernel, start):
    run = start("with tap('a', lambda data: click(1 / data['n'])):\n    READY; clicked.wait(60)")
    kernel.send("a", {"n": 0})
    kernel.send("a", {"n": 1})
    kernel.finish(run)
    assert kernel.value("[heard, ordinary]") == [[1], [{"n": 0}, {"n": 1}]]


@pytest.mark.parametrize(
    "block", ["ends[0].recv(1)", "threading.Event().wait()", "time.sleep(600)", "while True: pass"]
)
def test_stop_breaks_any_block_and_cancels_the_queued_cells(kernel, start, block):
    run = start(f"ends = socket.socketpair()\nwith tap('a', lambda _: interrupt()):\n    READY\n    {block}")
    queued = kernel.start("ran = True")
    kernel.send("a", {})
    assert kernel.finish(run).reply["ename"] == "KeyboardInterrupt"
    assert kernel.finish(queued).status == "aborted"


def test_publisher_reaches_the_cell_from_a_thread_while_code_is_captured(kernel):
    run = kernel.ok(
        SETUP + "from dline_jupyter.commands.extension import current\n"
        "publish = publisher(get_ipython())\n"
        "publish({'text/plain': 'first'}, 'id', False)\n"
        "painter = threading.Thread(target=publish, args=({'text/plain': 'second'}, 'id', True))\n"
        "outcome = current().host.run_python('painter.start(); painter.join()', len)"
    )
    assert run.text == "second"
    assert kernel.value("outcome.text") == ""


def test_work_from_another_thread_runs_on_the_main_one_and_can_be_interrupted(kernel):
    kernel.ok(
        SETUP + "def work():\n"
        "    heard.append(threading.current_thread() is threading.main_thread())\n"
        "    open('started', 'w').close(); time.sleep(600)\n"
        "comms.create('test', 'go').on_msg(lambda _: threading.Thread(target=on_main, args=[work]).start())"
    )
    kernel.send("go", {})
    kernel.until((kernel.directory / "started").exists)
    kernel.interrupt()
    assert kernel.value("heard") == [True]
