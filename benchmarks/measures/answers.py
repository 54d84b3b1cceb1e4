"""Whether the answers are right: the real embedded model on public questions about tables."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figures, Target, duration, under
from benchmarks.histories import Unavailable
from benchmarks.peers import DLINE, ROOT, SMOLAGENTS
from dline_jupyter.providers import embedded

ANALYSTS = {DLINE: "with_dline", SMOLAGENTS: "with_smolagents"}
LOGS = ROOT / ".venv-peers"
NUMBER = re.compile(r"(?<![\w.])[-−]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?")
DEADLINE_SECONDS = 60
MAX_NUMBERS = 12  # an answer that pastes a whole table would hold any figure by chance


def questions():
    folder = Path(os.environ.get("DLINE_FIXTURES", "")) / "questions"
    if not (folder / "questions.jsonl").exists():
        raise Unavailable("DLINE_FIXTURES has no questions/")
    found = map(json.loads, (folder / "questions.jsonl").read_text("utf-8").splitlines())
    return [
        each
        | {
            "table": str(folder / "tables" / each["table"]),
            "prompt": f"The data is in df. {each['question']} {each['constraints']}",
        }
        for each in found
    ]


def is_right(text, expected):
    """Whether the text has, for each expected figure, a number that rounds to it."""
    numbers = [float(each.replace(",", "").replace("−", "-")) for each in NUMBER.findall(text)]

    def is_there(figure):
        slack = 0.5 * 10 ** -len(figure.partition(".")[2]) * (1 + 1e-6)
        return any(abs(number - float(figure)) <= slack for number in numbers)

    return len(set(numbers)) <= MAX_NUMBERS and all(map(is_there, expected))


def examine(contender, server, asked):
    """For each question, whether the answer was right and how long it took."""
    order = {"base_url": server.base_url, "key": server.key, "questions": asked, "seconds": DEADLINE_SECONDS}
    command = [contender.python, "-u", "-m", f"benchmarks.analysts.{ANALYSTS[contender]}"]
    LOGS.mkdir(exist_ok=True)
    results = []
    with tempfile.TemporaryDirectory() as folder, (LOGS / f"answers-{contender.name}.log").open("w") as log:
        own = {"DLINE_HOME": folder, "IPYTHONDIR": folder, "PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen(command, env=os.environ | own, cwd=folder, text=True, **pipes) as process:
            json.dump(order, process.stdin)
            process.stdin.close()
            for question, line in zip(asked, process.stdout, strict=True):
                answer = json.loads(line)
                results.append((is_right(answer["text"], question["answers"].values()), answer["seconds"]))
                verdict = "right" if results[-1][0] else f"wrong: {answer['text'][:150]!r}"
                print(
                    f"{contender.name}, {question['id']}: {answer['seconds']:.0f} s, {verdict}",
                    file=sys.stderr,
                )
    return results


def run(rounds):
    """One round only: the server's sampling has a fixed seed."""
    asked = questions()
    os.environ.pop("HF_HUB_OFFLINE")  # the model may have to be downloaded
    SMOLAGENTS.versions()  # installs it, before anything is timed
    server = embedded.start(embedded.DEFAULT_MODEL, embedded.DEFAULT_WINDOW, lambda event: None)
    try:
        results = {contender: examine(contender, server, asked) for contender in ANALYSTS}
    finally:
        embedded.stop()
    rows = [["", "Right", "Easy", "Medium", "Out of time", "Median time"]]
    for contender, marks in results.items():
        shares = [_share(asked, marks, levels) for levels in (("easy", "medium"), ("easy",), ("medium",))]
        late = sum(seconds >= DEADLINE_SECONDS and not right for right, seconds in marks)
        rows.append([contender.name, *shares, str(late), duration(_median_seconds(marks))])
    ours, theirs = (sum(not right for right, _ in results[each]) for each in (DLINE, SMOLAGENTS))
    targets = [
        Target("Right answers", rows[1][1], "two thirds", 3 * ours <= len(asked)),
        under("An answer from the embedded model", _median_seconds(results[DLINE]), 30),
        Target("Wrong answers", f"{ours}, against {theirs}", "half of smolagents'", 2 * ours <= theirs),
    ]
    return Figures(rows, targets, versions=SMOLAGENTS.versions())


def _share(asked, marks, levels):
    rights = [right for each, (right, _) in zip(asked, marks, strict=True) if each["level"] in levels]
    return f"{sum(rights)} of {len(rights)}"


def _median_seconds(marks):
    return statistics.median(seconds for _, seconds in marks)
