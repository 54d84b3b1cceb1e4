"""What a measure returns, and how it is written."""

import statistics
import time
from collections import defaultdict

import msgspec


class Target(msgspec.Struct):
    measure: str
    result: str
    goal: str
    met: bool


class Figures(msgspec.Struct):
    rows: list[list[str]]  # the first is the heading
    targets: list[Target]
    series: dict[str, list[tuple[float, float]]] = {}  # for the plot
    versions: dict[str, str] = {}
    conditions: str = ""


def in_turns(rounds, contenders, measure):
    """The median of each figure that `measure` returns, for each contender. A round runs each once."""
    samples = defaultdict(list)
    for _ in range(rounds):
        for contender in contenders:
            samples[contender].append(measure(contender))
    return {name: [*map(statistics.median, zip(*taken, strict=True))] for name, taken in samples.items()}


def timed(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def duration(seconds):
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1000:.1f} ms" if seconds < 0.01 else f"{seconds * 1000:.0f} ms"


def under(measure, seconds, limit):
    return Target(measure, duration(seconds), f"under {duration(limit)}", seconds < limit)


def faster(measure, ours, theirs, than, times):
    result = f"{duration(ours)}, {theirs / ours:.1f}× faster than {than}"
    return Target(measure, result, f"{times}× faster", theirs / ours >= times)


def table(rows, figures=True):
    rule = ["---"] + ["---:" if figures else "---"] * (len(rows[0]) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def targets_table(targets):
    rows = [[each.measure, each.result, each.goal, "yes" if each.met else "**no**"] for each in targets]
    return table([["Measure", "Result", "Target", "Met"], *rows], figures=False)
