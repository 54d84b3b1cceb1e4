"""The agent's own time per step: from the provider's last byte to the last byte of the next request."""

import statistics
from itertools import pairwise

from benchmarks import histories
from benchmarks.agents.job import Job
from benchmarks.figures import Figures, Target, duration, faster, in_turns
from benchmarks.peers import DLINE, FLOOR, LANGCHAIN, PYDANTIC_AI
from tests.scripted import Provider, call, say

# Messages, steps to time, and how many times faster than the best peer Dline should be.
SIZES = ((100, 15, 2), (1_000, 9, 2), (10_000, 5, 5))
WINDOW = 4_000_000  # so that nobody clears or summarises
MAX_FLOORS = 3
CONTENDERS = (DLINE, LANGCHAIN, PYDANTIC_AI, FLOOR)


def own_seconds(contender, history, steps):
    with Provider(window=WINDOW) as provider:
        provider.script(*(say("Next.") + call("read", step=step) for step in range(steps)))
        results = [histories.prose(160, step) for step in range(steps)]
        contender.do(Job(["Go on."], results, history, trigger=WINDOW), provider)
        requests = provider.requests
    assert len(requests) == steps + 1
    assert len(requests[-1].messages) > len(history)
    return [statistics.median(after.arrived - before.answered for before, after in pairwise(requests))]


def run(rounds):
    rows = [["Messages", *(contender.name for contender in CONTENDERS)]]
    targets, series = [], {contender.name: [] for contender in CONTENDERS}
    for messages, steps, times in SIZES:
        history = histories.made_up(messages)
        medians = in_turns(rounds, CONTENDERS, lambda each, given=(history, steps): own_seconds(each, *given))
        ours, *peers, floor = seconds = [medians[contender][0] for contender in CONTENDERS]
        rows.append([f"{messages:,}", *map(duration, seconds)])
        for points, each in zip(series.values(), seconds, strict=True):
            points.append((messages, round(each * 1000, 2)))
        name, floors = f"A step at {messages:,} messages", ours / floor
        targets += [
            faster(name, ours, min(peers), "the best peer", times),
            Target(
                "The same, against the floor", f"{floors:.1f}×", f"within {MAX_FLOORS}×", floors <= MAX_FLOORS
            ),
        ]
    return Figures(rows, targets, series, LANGCHAIN.versions() | PYDANTIC_AI.versions())
