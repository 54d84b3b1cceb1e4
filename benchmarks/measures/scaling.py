"""Every command, view and tool on a small input and on one ten times as large."""

import json
import statistics
import sys
from pathlib import Path

from benchmarks import histories
from benchmarks.figures import Figures, Target, duration
from benchmarks.kernels import Kernel, archived, home
from benchmarks.measures.views import fill_ledger
from benchmarks.peers import ROOT
from dline_jupyter.commands.table import COMMANDS as TABLE
from tests.scripted import Provider, call, say

MESSAGES = 1_000
REQUESTS = 10_000
ROWS = 100
MAX_GROWTH = 15
NOTICEABLE_SECONDS = 0.05
# Run in this order, so that each finds what it needs.
COMMANDS = (
    *("/resume {id}", "/resume", "/context", "/context json", "/autocompact", "/autocompact default"),
    *("/usage", "/usage local", "/status", "/config", "/config effort=medium", "/stats", "/model"),
    *("/resume Question", "/stats sample"),
    *("/effort", "/history", "/todo", "/code", "/export out.md --yes", "/help", "chat"),
    "/remember Prices are in cents.",
    "/doctor --yes",
    "/freeze out.ipynb --yes",
    *(
        "/compact",
        "/restore",
        "/restore 1",
        "/rewind",
        "/undo",
        "/rewind 2 --summarize",
        "/clear",
        "/delete {id} --yes",
    ),
)
SETUP = """
import numpy as np, pandas as pd
from dline_jupyter import ask, ask_each, tool

@tool
def echo(text: str) -> str:
    return text
"""


def lines(count):
    return "".join(f"row {number}: the quick brown fox\n" for number in range(count))


def put(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return str(path)


def notebook(cells):
    cell = {
        "cell_type": "code",
        "source": lines(5),
        "outputs": [{"output_type": "stream", "text": lines(20)}],
    }
    return json.dumps({"nbformat": 4, "cells": [cell] * cells})


def tree(folder, files):
    for number in range(files):
        put(folder / "tree" / f"{number}.txt", lines(50))
    return str(folder / "tree")


def frame(rows, columns):
    return f"wide = pd.DataFrame(np.zeros(({rows}, {columns})))"


# What grows, its small size, and for a size and a folder: the first reply, the prompt, code to run first.
TURNS = {
    "A prompt, words": (10_000, lambda n, _: (say("Done."), histories.prose(n))),
    "An answer, words": (2_000, lambda n, _: (say(histories.prose(n)),)),
    "`@name`, rows": (100_000, lambda n, _: (say("Done."), "@wide", frame(n, 10))),
    "`@name`, columns": (2_000, lambda n, _: (say("Done."), "@wide", frame(10, n))),
    "`python`, lines printed": (
        20_000,
        lambda n, _: (call("python", code=f"for n in range({n}): print(n)"),),
    ),
    "`bash`, lines printed": (200_000, lambda n, _: (call("bash", command=f"seq {n}"),)),
    "`read`, lines": (20_000, lambda n, at: (call("read", path=put(at / "a.txt", lines(n)), offset=n - 50),)),
    "`read`, notebook cells": (300, lambda n, at: (call("read", path=put(at / "a.ipynb", notebook(n))),)),
    "`search`, files": (500, lambda n, at: (call("search", pattern="z[e]bra", path=tree(at, n)),)),
    "`write`, lines": (500, lambda n, at: (call("write", path=put(at / "b.txt", "old"), content=lines(n)),)),
    "`edit`, lines": (
        10_000,
        lambda n, at: (call("edit", path=put(at / "c.txt", lines(n)), old="row 7:", new=""),),
    ),
    "`todo`, items": (10, lambda n, _: (call("todo", items=[{"text": "Check", "status": "done"}] * n),)),
    "`subagent`, calls": (2, lambda n, _: (sum([call("subagent", task="Look.")] * n, say()),)),
    "`@tool`, lines": (500, lambda n, _: (call("echo", text=lines(n)),)),
    "MCP, calls": (2, lambda n, _: (sum([call("test__add", a=1, b=2)] * n, say()),)),
    "Variables": (
        1_000,
        lambda n, _: (say("Done."), "Go.", f"globals().update({{f'v{{n}}': [n] for n in range({n})}})"),
    ),
}


def own_seconds(kernel, provider, code):
    """The kernel's time, less the time for which it waited on the provider."""
    provider.requests.clear()
    seconds, waited, until = kernel.seconds(code), 0, 0
    for request in sorted(provider.requests, key=lambda request: request.arrived):
        waited += max(0, request.answered - max(until, request.arrived))
        until = max(until, request.answered)
    assert not provider.refusals, provider.refusals
    failed = [each.text for request in provider.requests[-1:] for each in request.messages if each.is_error]
    assert not failed, failed
    return seconds - waited


def ways(prompt):
    return {"%%dline": f"%%dline\n{prompt}", "ask()": f"answer = ask({prompt!r})"}


def time_commands(kernel, provider, scale):
    id, times = archived(MESSAGES * scale), {}
    for command in COMMANDS:
        if command == "/code":
            provider.call("python", code="1")
            kernel.ok("%dline Run some code.")
        if command.startswith("/freeze"):  # it grows with the notebook: a cell for each message
            cells = [{"cell_type": "code", "source": f"x = {n}"} for n in range(MESSAGES * scale)]
            cells.append({"cell_type": "code", "source": "%dline Run some code."})
            Path(kernel.folder, "notebook.ipynb").write_text(json.dumps({"cells": cells}))
        if command == "/compact":
            for way, code in ways("Go.").items():
                provider.script(call("recall", query="Question 7:"))
                code = code.replace("'Go.'", f"'Go.', conversation={id!r}")
                times["`recall`, messages", MESSAGES, way] = own_seconds(kernel, provider, code)
        name = f"`{command.replace('{id}', 'ID')}`, messages"
        times[name, MESSAGES, "%dline"] = own_seconds(kernel, provider, f"%dline {command.format(id=id)}")
    return times


def time_turns(kernel, provider, scale):
    times = {}
    for name, (size, make) in TURNS.items():
        for way in ways(""):
            made = make(size * scale, Path(kernel.folder))
            reply, prompt, code = (*made, *("Go.", "")[len(made) - 1 :])
            kernel.ok(f"%reset -f\n{SETUP}\n{code}\n%dline /clear")
            provider.script(reply)
            times[name, size, way] = own_seconds(kernel, provider, ways(prompt)[way])
    return times


def time_rows(kernel, provider, scale):
    """A first run, a second in which all is stored, and one large typed answer."""
    times, count = {}, ROWS * scale
    kernel.ok(f"{frame(count, 5)}\nwide['id'] = range({count})\n%dline /delete rows --yes")
    for name in ("New rows", "Stored rows"):
        times[name, ROWS, "ask_each()"] = own_seconds(kernel, provider, "answers = ask_each('Go.', wide)")
    provider.say(json.dumps({"value": list(range(count))}))
    times["`schema`, items", ROWS, "ask()"] = own_seconds(kernel, provider, "ask('Go.', schema=list[int])")
    return times


def measure(scale, rounds):
    with (
        Provider(protocol="anthropic", window=4_000_000, factor=1) as provider,
        home(provider) as environment,
    ):
        server = json.dumps([str(ROOT / "tests/tools/mcp_server.py")])
        config = (
            f"max_output_tokens = 200000\n[mcp.test]\ncommand = {json.dumps(sys.executable)}\nargs = {server}"
        )
        fill_ledger(REQUESTS * scale)
        with Kernel(environment) as kernel:
            kernel.ok(f"%load_ext dline_jupyter\n{SETUP}")
            commands = [time_commands(kernel, provider, size) for size in (1, *[scale] * rounds)]
            put(Path(environment["DLINE_HOME"], "config.toml"), config)
            turns = [
                time_turns(kernel, provider, size) | time_rows(kernel, provider, size)
                for size in (1, *[scale] * rounds)
            ]
    # The first of each loads the code.
    samples = [first | second for first, second in zip(commands[1:], turns[1:], strict=True)]
    return {key: statistics.median(sample[key] for sample in samples) for key in samples[0]}


def run(rounds):
    untimed = {f"/{command.name}" for command in TABLE} - {command.split()[0] for command in COMMANDS}
    assert not untimed, f"add {untimed} to COMMANDS"
    small, large = measure(1, rounds), measure(10, rounds)
    rows, steep = [["What grows", "Through", "Small size", "Time", "At ten times", "Growth"]], []
    for (name, size, way), seconds in large.items():
        growth = seconds / (before := small[name, size, way])
        rows.append([name, f"`{way}`", f"{size:,}", duration(before), duration(seconds), f"{growth:.1f}×"])
        if growth > MAX_GROWTH and seconds > NOTICEABLE_SECONDS:
            steep.append(f"{name} ({growth:.0f}×)")
    result = "; ".join(steep) or f"none of {len(large)}"
    return Figures(rows, [Target("What grows faster than its input", result, "none", not steep)])
