"""Kernels that are killed, and kernels that share a data folder."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from dline_jupyter.archive.entries import Reply
from tests.scripted import Gate, call, say
from tests.sessions import prose

pytestmark = pytest.mark.slow


@contextmanager
def workers():
    command = [sys.executable, "-m", "tests.faults.worker"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, bufsize=1, **pipes) as process:

        def run(on_line=lambda pid, line: None, **order):
            print(json.dumps(order), file=process.stdin)
            lines = []
            while (line := json.loads(process.stdout.readline())) != ["end"]:
                assert line[0] != "error", line
                lines.append(line)
                on_line(lines[0][1], line)
            print(file=process.stdin)
            return lines

        yield run


def busy(request):
    """Two rounds of calls, and then an answer. Each reply is unique."""
    text = prose(250, f"<reply {request.number}>")
    return (
        say(text)
        if request.number % 3 == 0
        else say(text) + call("dump", tokens=300) + call("dump", tokens=20)
    )


def test_kernel_killed_at_200_random_moments_keeps_every_finished_step(provider, start):
    provider.use(protocol="anthropic", window=8_000, keep=5)
    provider.respond, chance, told = busy, random.Random(2027), []
    with workers() as run:
        for life in range(200):
            countdown, pause = iter(range(chance.randint(0, 4), -99, -1)), chance.uniform(0, 0.02)

            def kill(pid, line, countdown=countdown, pause=pause):
                if next(countdown) == 0:
                    time.sleep(pause)
                    os.kill(pid, signal.SIGKILL)

            told += run(kill, notebook="a.ipynb", prompts=[f"Life {life} prompt {n}" for n in range(4)])
        assert run(notebook="a.ipynb", prompts=["Last"])[-2] == ["turn", ""]

    desk = start("a.ipynb")
    desk.run("new")
    saved = {node.entry.message.text for node in desk.conversation.path if isinstance(node.entry, Reply)}
    kinds = Counter(line[0] for line in told)
    assert kinds["reply"] > 200 and kinds["progress"] > kinds["checkpoint"] > 20
    assert {line[1] for line in told if line[0] == "reply"} <= saved
    assert len(desk.conversation.checkpoints()) >= kinds["checkpoint"]
    assert desk.session.runtime.database.query("PRAGMA integrity_check") == [("ok",)]
    assert not provider.refusals


def test_ten_windows_with_a_giant_message_killed_half_way_repeat_no_finished_request(provider, start):
    provider.use(window=1_000_000)
    desk = start("a.ipynb")
    for number in range(40):
        provider.say(prose(4_000, f"<answer {number}>"))
        desk.ask(prose(30_000 if number == 20 else 10, f"<prompt {number}>"), f"cell {number}")
    provider.use(window=20_000).reset()
    answered, lock = [], threading.Lock()

    def summarize(request):
        with lock:
            if len(answered) == 7:
                return say("Never finished.", gate=Gate())
            answered.append(request.text)
            return f"Notes {len(answered)}."

    finished = []

    def kill_after_seven(pid, line):
        finished.append(line[:2] == ["progress", "chunk"])
        if sum(finished) == 1 + 7:
            os.kill(pid, signal.SIGKILL)

    provider.summarize = summarize
    with workers() as run:
        run(kill_after_seven, notebook="a.ipynb", prompts=["Go on"])
        provider.reset()
        lines = run(notebook="a.ipynb", prompts=["Go on, please"])
    later = [request.text for request in provider.summaries]
    assert lines.count(["progress", "chunk", True]) == 7 and not set(later) & set(answered)
    assert ["turn", ""] in lines and not provider.refusals
    given = "".join(answered + later)
    assert all(f"<answer {number}>" in given for number in range(39)) and given.count("<prompt 20>") == 2


def test_eight_kernels_share_a_folder_and_two_share_a_notebook(provider, start):
    provider.use(window=8_000, keep=5)
    provider.respond = lambda r: say(prose(400)) if r.last.call_id else call("dump", tokens=300)
    notebooks = [f"{name}.ipynb" for name in "aabcdefg"]
    start("a.ipynb").ask("Shared", "first")
    prompts = [[f"Kernel {kernel} prompt {n}" for n in range(12)] for kernel in range(8)]
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        runs = [stack.enter_context(workers()) for _ in notebooks]
        told = list(pool.map(lambda run, n, p: run(notebook=n, prompts=p), runs, notebooks, prompts))
    assert [lines[-1][1][-12:] for lines in told] == prompts
    assert [lines[-1][1][0] == "Shared" for lines in told] == [True] * 2 + [False] * 6
    database = start().session.runtime.database
    assert len(start().session.report.ledger.rows()) == provider.count and not provider.refusals
    assert database.query("PRAGMA integrity_check") == [("ok",)]
