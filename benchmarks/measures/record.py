"""What the record adds to a notebook's file, and how long it takes to find in a large one."""

import base64
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from benchmarks.figures import Figures, Target, duration, in_turns, timed, under
from benchmarks.kernels import Kernel
from dline_jupyter.archive.database import Database
from dline_jupyter.host import Cell
from dline_jupyter.messages import RECORD_TYPE
from dline_jupyter.replay import finding
from tests.scripted import Provider, call

FILE_BYTES = 50_000_000
LIMIT_BYTES = 2_000
LIMIT_SECONDS = 0.2
PROMPT, ANSWER, CODE = "Describe it.", "It is as printed.", "print(v0.describe())"
TURNS = {
    "1 call, 5 variables": (1, 5),
    "3 calls, 20 variables": (3, 20),
    "1 call, 100 variables": (1, 100),
    "1 call, 200 variables": (1, 200),
}


def answered(calls, variables):
    """A prompt's cell with its output."""
    with Provider() as provider, Kernel(provider.environment) as kernel:
        kernel.ok("%load_ext dline_jupyter")
        kernel.ok(
            f"import pandas\nfor n in range({variables}): vars()[f'v{{n}}'] = pandas.Series(range(n + 9))"
        )
        provider.script(*[call("python", code=f"{CODE} # {n}") for n in range(calls)], ANSWER)
        [output] = kernel.ok(f"%dline {PROMPT}").outputs
    outputs = [nbformat.v4.new_output("display_data", output["data"])]
    return nbformat.v4.new_code_cell(f"%dline {PROMPT}", outputs=outputs)


def added_bytes(cell, calls):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.from_dict(cell)])
    whole = len(nbformat.writes(notebook))
    del notebook.cells[0].outputs[0].data[RECORD_TYPE]
    return whole - len(nbformat.writes(notebook)) - len(PROMPT + ANSWER + CODE * calls)


def fillers():
    """Outputs that make up the rest of the file."""
    picture = base64.b64encode(random.Random(0).randbytes(75_000)).decode()
    lines = [f"epoch {n}: loss 0.{n * 7919 % 10_000:04}\n" for n in range(3_000)]
    return {
        "plots": {"output_type": "display_data", "metadata": {}, "data": {"image/png": picture}},
        "printed lines": {"output_type": "stream", "name": "stdout", "text": lines},
    }


def finding_seconds(cell, filler, rounds):
    """From the file to a conversation in an empty archive: by its path, and by its prompt for papermill."""
    count = FILE_BYTES // len(json.dumps(filler, indent=1))
    cells = [{"id": f"c{n}", "cell_type": "code", "source": "", "outputs": [filler]} for n in range(count)]
    with TemporaryDirectory() as folder:
        (path := Path(folder, "large.ipynb")).write_text(json.dumps({"cells": [*cells, cell]}, indent=1))
        assert path.stat().st_size >= FILE_BYTES * 0.99
        ways = {
            "path": lambda database: finding.of_cell(database, Cell(cell.id, "run", str(path))),
            "prompt": lambda database: finding.by_prompt(database, path.parent, PROMPT),
        }

        def find(way):
            with TemporaryDirectory() as home:
                seconds = timed(ways[way], database := Database(Path(home)))
                assert database.query("SELECT count(*) FROM records") == [(1,)]
                database.close()
            return [seconds]

        return {way: seconds for way, (seconds,) in in_turns(rounds, ways, find).items()}


def run(rounds):
    cells = {name: answered(*shape) for name, shape in TURNS.items()}
    sizes = {name: added_bytes(cell, TURNS[name][0]) for name, cell in cells.items()}
    times = {
        f"Finding it by {way} in 50 MB of {name}": seconds
        for name, filler in fillers().items()
        for way, seconds in finding_seconds(next(iter(cells.values())), filler, rounds).items()
    }
    rows = [[f"Its size for {name}", f"{size:,} bytes"] for name, size in sizes.items()]
    rows += [[name, duration(seconds)] for name, seconds in times.items()]
    largest = max(sizes.values())
    return Figures(
        [["The record", "Result"], *rows],
        [
            Target(
                "A turn's record, beyond its text and code",
                f"{largest:,} bytes",
                "under 2 KB",
                largest < LIMIT_BYTES,
            ),
            under("Finding a record in 50 MB", max(times.values()), LIMIT_SECONDS),
        ],
    )
