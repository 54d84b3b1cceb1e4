import argparse
import importlib
import os
import platform
import sys
import time
from datetime import date

import psutil

from benchmarks import peers, report
from benchmarks.figures import table, targets_table
from benchmarks.histories import Unavailable

MEASURES = (
    "startup",
    "steps",
    "resume",
    "stream",
    "compaction",
    "bill",
    "stall",
    "parallel",
    "rows",
    "views",
    "masking",
    "record",
    "undo",
    "size",
    "answers",
    "scaling",
)
QUIET_SAMPLE_SECONDS = 1


def main():
    parser = argparse.ArgumentParser("scripts/benchmark", description="Measure Dline beside its peers.")
    parser.add_argument("measures", nargs="*", help=f"by default, all of: {', '.join(MEASURES)}")
    parser.add_argument("--rounds", type=int, default=3, help="how many samples each median has (3)")
    parser.add_argument("--save", action="store_true", help="write the figures into docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"there is no measure named {min(unknown)}; choose from {', '.join(MEASURES)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    prepare_environment()
    for name in options.measures or MEASURES:
        conditions, began = describe_machine(), time.monotonic()
        try:
            figures = importlib.import_module(f"benchmarks.measures.{name}").run(options.rounds)
        except Unavailable as reason:
            print(f"\n## {name}: skipped, {reason}")
            continue
        figures.conditions = f"`scripts/benchmark {name} --rounds {options.rounds}`, {conditions}"
        print(f"\n## {name} ({time.monotonic() - began:.0f} s)\n\n{table(figures.rows)}\n")
        print(targets_table(figures.targets), flush=True)
        if options.save:
            report.save({name: figures}, MEASURES)


def prepare_environment():
    """No key and no setting of the user's, and bytecode kept as in an ordinary installation."""
    for name in list(os.environ):
        if name.endswith("_API_KEY") or (name.startswith("DLINE_") and name != "DLINE_FIXTURES"):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    os.environ.update(peers.OFFLINE)


def describe_machine():
    busy = psutil.cpu_percent(QUIET_SAMPLE_SECONDS)
    machine = (
        f"{os.cpu_count()} cores ({platform.machine()}), {psutil.virtual_memory().total / 2**30:.0f} GiB"
    )
    return (
        f"{date.today()}: {machine}, {platform.system()}, Python {platform.python_version()}; "
        f"{busy:.0f}% busy beforehand."
    )


main()
