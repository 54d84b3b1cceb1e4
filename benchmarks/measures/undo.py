"""What it costs to be able to undo, beside Kishu."""

import statistics
import tracemalloc
from pathlib import Path

import nbformat

from benchmarks.figures import Figures, Target, duration, faster, timed, under
from benchmarks.kernels import Kernel, home
from benchmarks.peers import KISHU
from dline_jupyter.session.runtime import Runtime
from dline_jupyter.session.script_host import ScriptHost
from dline_jupyter.session.session import Session
from dline_jupyter.settings import Dline
from tests.scripted import Provider, call

FRAME = "df = pd.DataFrame(np.random.default_rng(0).random((12_500_000, 10)), columns=list('abcdefghij'))"
ARRAY = "grid = np.ones((125_000, 1_000)); rows = grid[::2]"
VARIABLES = "globals().update({f'v{n}': [n] for n in range(1000)})"
READ, CHANGE, CHANGE_ARRAY, SMALL = "df['a'].mean()", "df['a'] *= 2", "rows[0] += 1; grid[1] += 1", "len(v7)"
# By name: what the kernel holds, and the code of the call.
CASES = {
    "Reading a 1 GB frame": (FRAME, READ),
    "Changing one of its columns": (FRAME, CHANGE),
    "Changing one of its values": (FRAME, "df.loc[5, 'b'] += 1"),
    "Changing a 1 GB array and a view of it": (ARRAY, CHANGE_ARRAY),
    "Reading one of 1,000 small variables": (VARIABLES, SMALL),
}
IMPORTS = "import numpy as np, pandas as pd"
REPEATS = 5  # of each round, since a few milliseconds are lost in the noise of a turn


def with_dline(setup, code, rounds):
    """The seconds that a call takes more, the most bytes that it takes more, and the seconds of undoing."""
    with Provider() as provider, home(provider):
        host, settings = ScriptHost(), Dline()
        host.namespace = {"__name__": "__main__"}
        exec(f"{IMPORTS}\n{setup}", host.namespace)
        settings.permission_mode = "auto"
        runtime = Runtime(settings, host)
        runtime.refresh()

        def turn(undoable, measure=timed):
            session = Session(runtime, undoable=undoable)
            provider.script(call("python", code=code), "Done.")
            return measure(session.start("Go.").result), timed(session.undo, bool) if undoable else 0

        turn(True)
        pairs = [(turn(False), turn(True)) for _ in range(rounds * REPEATS)]
        peaks = [turn(undoable, peak_bytes)[0] for undoable in (False, True)]
        runtime.close()
    more = statistics.median(kept[0] - plain[0] for plain, kept in pairs)
    return max(more, 0), max(peaks[1] - peaks[0], 0), statistics.median(kept[1] for _, kept in pairs)


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def with_kishu(setup, code, rounds):
    """The seconds that a cell takes more, and those of checking out the state before it."""
    with Kernel({"TEST_NOTEBOOK_PATH": "notebook.ipynb", "HOME": "."}, KISHU) as kernel:
        nbformat.write(nbformat.v4.new_notebook(), Path(kernel.folder, "notebook.ipynb"))
        kernel.ok(f"{IMPORTS}\n{setup}")
        plain = statistics.median(kernel.seconds(code) for _ in range(rounds))
        # Its test mode leaves out saving the notebook and reloading the page, since there is no page.
        kernel.ok(
            "%reset -f\nfrom kishu.storage.config import Config\n"
            "Config.set('JUPYTERINT', 'test_mode', True)\n"
            "from kishu import init_kishu\ninit_kishu()"
        )
        kernel.ok(f"{IMPORTS}\n{setup}")
        calls, undoings = [], []
        for _ in range(rounds):
            before = kernel.value("_kishu._kishu_graph.head()")
            calls.append(kernel.seconds(code) - plain)
            undoings.append(kernel.seconds(f"_kishu.checkout({before!r}, skip_notebook=True)"))
    return statistics.median(calls), statistics.median(undoings)


def run(rounds):
    ours = {name: with_dline(*case, rounds) for name, case in CASES.items()}
    theirs = {name: with_kishu(*case, rounds) for name, case in CASES.items()}
    rows = [["A call", "Dline: more time", "More memory", "Undoing", "Kishu: more time", "Undoing"]]
    for name, (more, memory, undoing) in ours.items():
        times = map(duration, (undoing, *theirs[name]))
        rows.append([name, duration(more), f"{memory / 1e6:,.0f} MB", *times])
    read, column, _, array, small = ours.values()
    kishu = theirs["Changing one of its columns"]
    return Figures(
        rows,
        [
            under("Undo's cost to a call that reads a 1 GB frame", read[0], 0.02),
            Target("The same, memory", f"{read[1] / 1e6:.0f} MB", "no copy", read[1] < 10e6),
            under("To one that changes a column", column[0], 0.2),
            faster("Undoing that", column[2], kishu[1], "Kishu", 2),
            Target(
                "To one that changes a 1 GB array", f"{array[1] / 1e6:,.0f} MB", "one copy", array[1] < 1.05e9
            ),
            under("To one among 1,000 variables", small[0], 0.002),
        ],
        versions=KISHU.versions(),
    )
