"""One prompt for many rows: its time, processor time, tokens and memory."""

import json
import math
import os
import subprocess
import tempfile

from benchmarks.figures import Figures, Target, duration, in_turns
from benchmarks.peers import DLINE, PYDANTIC_AI, ROOT
from dline_jupyter.context.tokens import count
from dline_jupyter.rows.question import RowQuestion
from dline_jupyter.structured.answer_type import AnswerType
from tests.scripted import Provider, say

ROWS = 2_000
MANY_ROWS = 100_000
DELAY_SECONDS = 0.2
CONCURRENCIES = (8, 64)
MODEL = "gpt-4.1"
REPLY = '{"mood": "good", "stars": 4}'


def label(contender, rows, concurrency, delay):
    """Its seconds, its processor's seconds, and its peak memory."""
    with (
        Provider(model=MODEL, keep=1, respond=lambda request: say(REPLY, delay=delay)) as provider,
        tempfile.TemporaryDirectory() as folder,
    ):
        order = {"rows": rows, "concurrency": concurrency, "base_url": provider.base_url, "model": MODEL}
        done = subprocess.run(
            [contender.python, "-m", f"benchmarks.labellers.{contender.program}"],
            input=json.dumps(order).encode(),
            env=os.environ | provider.environment | {"DLINE_HOME": folder, "PYTHONPATH": str(ROOT)},
            stdout=subprocess.PIPE,
            check=True,
        )
        assert provider.count == rows + 1
    return json.loads(done.stdout)


def added_tokens():
    """All that a request says besides the prompt, the schema and the row."""
    question = RowQuestion("", AnswerType(int))
    return count(question.system.rpartition("\n")[0]) + count(question.message("").text)


def run(rounds):
    table = [["", "Rows", "At a time", "Time", "Floor", "Processor time"]]
    targets = [Target("Tokens added to a row", str(added_tokens()), "under 100", added_tokens() < 100)]

    def add(name, rows, concurrency, floor, figures):
        seconds, processor, _ = figures
        times = [duration(seconds), floor and duration(floor), duration(processor)]
        table.append([name, f"{rows:,}", str(concurrency), *times])

    for width in CONCURRENCIES:
        taken = in_turns(
            rounds, (DLINE, PYDANTIC_AI), lambda each, at=width: label(each, ROWS, at, DELAY_SECONDS)
        )
        floor = math.ceil(ROWS / width) * DELAY_SECONDS
        for contender, figures in taken.items():
            add(contender.name, ROWS, width, floor, figures)
        job = f"{ROWS:,} rows, {width} at a time"
        over, share = taken[DLINE][0] / floor, taken[DLINE][1] / taken[PYDANTIC_AI][1]
        targets.append(Target(job, f"{over:.2f}× the floor", "1.2×", over <= 1.2))
        targets.append(
            Target("The same, processor time", f"{share:.2f} of Pydantic AI's", "0.5", share <= 0.5)
        )

    add(DLINE.name, MANY_ROWS, CONCURRENCIES[0], "", figures := label(DLINE, MANY_ROWS, CONCURRENCIES[0], 0))
    targets.append(
        Target(
            f"{MANY_ROWS:,} rows, memory", f"{figures[2] / 1e6:.0f} MB", "under 200 MB", figures[2] < 200e6
        )
    )
    return Figures(table, targets, versions=PYDANTIC_AI.versions())
