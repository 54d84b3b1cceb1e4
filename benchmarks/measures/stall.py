"""How long a task stands still at the trigger, when a summary takes 40 s and a step 5 s."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from benchmarks import histories
from benchmarks.agents.job import Job
from benchmarks.figures import Figures, duration, faster, under
from benchmarks.measures.bill import SUMMARY_WORDS, is_summary
from benchmarks.peers import DLINE, LANGCHAIN, PYDANTIC_AI
from tests.scripted import Provider, call, say

SUMMARY_SECONDS = 40
STEP_SECONDS = 5
STEPS = 16
STEP_WORDS = 1_000
TRIGGER = 167_000
# The first result brings the context to about three steps short of the trigger.
OPENING_RESULTS, OPENING_WORDS = 17, 8_650


def longest_stall(contender):
    """The most seconds from a reply to the task's next request."""
    results = [histories.prose(OPENING_WORDS, n) for n in range(OPENING_RESULTS)]
    results += [histories.prose(STEP_WORDS, n) for n in range(STEPS)]
    steps = (
        call("read", step=n).but(delay=STEP_SECONDS if n >= OPENING_RESULTS else 0)
        for n in range(len(results))
    )

    def respond(request):
        return (
            say(histories.prose(SUMMARY_WORDS), delay=SUMMARY_SECONDS)
            if is_summary(request)
            else next(steps, "Done.")
        )

    with Provider(respond=respond, summarize=respond, protocol="anthropic", factor=1) as provider:
        contender.do(Job(["Go."], results, trigger=TRIGGER, clears=False), provider)
    # LangChain goes by characters, so it finds the trigger earlier in this text.
    assert any(map(is_summary, provider.requests)), f"{contender.name} did not summarise"
    task = [request for request in provider.requests if not is_summary(request)]
    return max(later.arrived - earlier.answered for earlier, later in itertools.pairwise(task))


def run(rounds):
    """It is nearly all waiting, so the agents run side by side, once."""
    contenders = [each for each in (DLINE, LANGCHAIN, PYDANTIC_AI) if each.python]
    with ThreadPoolExecutor(len(contenders)) as pool:
        times = dict(zip(contenders, pool.map(longest_stall, contenders), strict=True))
    rows = [[each.name, duration(seconds)] for each, seconds in times.items()]
    ours, best = times.pop(DLINE), min(times.values())
    return Figures(
        [["", "Longest stall"], *rows],
        [
            under("The longest stall at the trigger", ours, 2),
            faster("The same", ours, best, "the best peer", 2),
        ],
    )
