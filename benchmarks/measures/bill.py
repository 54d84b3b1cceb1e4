"""What two sessions cost at today's prices, through a simulated prompt cache that expires."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import histories
from benchmarks.agents.job import AFTER_COMPACTION, Job
from benchmarks.figures import Figures, Target
from benchmarks.peers import DLINE, LANGCHAIN, PYDANTIC_AI
from tests.scripted import Provider

SUMMARY_WORDS = 1_920  # 2,500 of Claude's tokens
TRIGGER = 167_000  # Dline's default in this window
EARLY_TRIGGER = 60_000
READING_SECONDS = 30
PAUSES = (
    (0.28, 12 * 60),
    (0.04, 90 * 60),
)  # an assumption: a share of the prompts, and the pause before each
PLOTTED_EVERY = 8


@dataclass(frozen=True)
class Tariff:
    """Prices are in US dollars per million tokens, in the order of the scripted provider's `Usage`."""

    name: str
    model: str
    protocol: str
    prices: tuple[float, float, float, float]
    long_write: float = 0
    lifetime: float = math.inf  # of a cache that needs no marks
    factor: float = 1  # its tokens for each of tiktoken's

    def dollars(self, request):
        prices = [
            *self.prices[:2],
            self.long_write if request.caches_long else self.prices[2],
            self.prices[3],
        ]
        return sum(count * price for count, price in zip(request.usage, prices, strict=True)) / 1e6


CLAUDE = Tariff("Claude", "claude-sonnet-5-6", "anthropic", (2, 0.1, 2.5, 10), long_write=4, factor=1.2)
# All input that it has not cached is written, at 1.25 times the plain price.
GPT = Tariff("GPT", "gpt-6.2-sol", "openai-chat", (2.5, 0.1, 2.5, 10), lifetime=1_800)
# Under its own name, the scripted provider would demand reasoning that LangChain doesn't send back.
DEEPSEEK = Tariff("DeepSeek", "flash", "openai-chat", (0.3, 0.006, 0.3, 1.2))
RUNS = {
    "Dline": (DLINE, {}),
    "Without clearing": (DLINE, {"clears": False}),
    "LangChain": (LANGCHAIN, {}),
}
CLAUDE_RUNS = {
    "Pydantic AI": (PYDANTIC_AI, {}),
    "Dline, economy": (DLINE, {"rule": "economy"}),
    "LangChain, 60K": (LANGCHAIN, {"trigger": EARLY_TRIGGER}),
}


def is_summary(request):
    """A peer asks for its summary with no tools."""
    return request.is_summary or not request.tools


def pauses(count, seed=0):
    """The seconds before each prompt."""
    lengths = [seconds for share, seconds in PAUSES for _ in range(round(share * count))]
    lengths += [READING_SECONDS] * (count - len(lengths))
    return random.Random(seed).sample(lengths, count)


def replay(contender, transcript, tariff=CLAUDE, **options):
    """The requests that this agent makes to get through the transcript."""
    replies = iter(transcript.replies)

    def respond(request):
        if is_summary(request):
            return histories.prose(SUMMARY_WORDS, request.number)
        return "Done." if request.last.text.endswith(AFTER_COMPACTION) else next(replies)

    served = {
        "protocol": tariff.protocol,
        "model": tariff.model,
        "factor": tariff.factor,
        "output_counts": False,
    }
    with Provider(respond=respond, summarize=respond, **served) as provider, TemporaryDirectory() as folder:
        (clock := Path(folder, "clock")).touch()
        provider.cache.clock = lambda: clock.stat().st_size
        provider.cache.automatic_seconds = tariff.lifetime
        kinds = zip(("input", "cache_read", "cache_write", "output"), tariff.prices, strict=True)
        config = f'provider = "priced"\n[providers.priced]\nbase_url = "{provider.base_url}"\n'
        config += f'[providers.priced.prices."{tariff.model}"]\n'
        config += "".join(f"{name} = {price / 1000}\n" for name, price in kinds)
        options = {"trigger": TRIGGER, "pauses": [READING_SECONDS] * len(transcript.prompts)} | options
        contender.do(
            Job(transcript.prompts, transcript.results, config=config, clock=str(clock), **options), provider
        )
    assert next(replies, None) is None, f"{contender.name} did not finish the transcript"
    return provider.requests


def bills(transcript, tariff, paused):
    """By run, the running total after each request."""
    waits = {"pauses": pauses(len(transcript.prompts))} if paused else {}

    def bill(run):
        return list(accumulate(map(tariff.dollars, replay(run[0], transcript, tariff, **run[1], **waits))))

    runs = RUNS | (CLAUDE_RUNS if tariff is CLAUDE else {})
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(runs, pool.map(bill, runs.values()), strict=True))


def run(rounds):
    """Nothing here depends on timing, so one round is all."""
    assert LANGCHAIN.python and PYDANTIC_AI.python  # installed before any threads start
    sessions = {"Coding": histories.Transcript.read(), "Analysis": histories.Transcript.generated()}
    rows, totals, series = [["Session", "Pace", "Model", *RUNS, *CLAUDE_RUNS]], {}, {}
    for name, transcript in sessions.items():
        for pace in ("steady", "pauses"):
            for tariff in (CLAUDE, GPT, DEEPSEEK):
                found = bills(transcript, tariff, pace == "pauses")
                totals[name, pace, tariff.name] = total = {
                    label: running[-1] for label, running in found.items()
                }
                rows.append(
                    [
                        name,
                        pace,
                        tariff.name,
                        *(f"${total[label]:.2f}" if label in total else "" for label in rows[0][3:]),
                    ]
                )
                if (name, pace, tariff) == ("Coding", "pauses", CLAUDE):
                    plotted = ("Dline", "Dline, economy", "LangChain", "Pydantic AI")
                    series = {label: _thinned(found[label]) for label in plotted}
    return Figures(rows, list(_targets(totals)), series)


def _thinned(running):
    return [(at, round(running[at], 3)) for at in range(len(running) - 1, -1, -PLOTTED_EVERY)]


def _targets(totals):
    goals = [
        ("Coding", "steady", "Dline", "LangChain", 0.75),
        ("Coding", "pauses", "Dline", "LangChain", 0.5),
        ("Coding", "pauses", "Dline, economy", "LangChain, 60K", 0.6),
        ("Analysis", "steady", "Dline", "LangChain", 0.85),
        ("Analysis", "pauses", "Dline", "LangChain", 0.7),
    ]
    for session, pace, ours, theirs, limit in goals:
        total = totals[session, pace, "Claude"]
        share, rule = total[ours] / total[theirs], "economy" if "economy" in ours else "default"
        result = f"${total[ours]:.2f}, {share:.2f} of {theirs.replace(', ', ' at ')}"
        yield Target(
            f"The {session.lower()} session's bill, {pace}, `{rule}`", result, str(limit), share <= limit
        )
    worst = max(total["Dline"] / total["Without clearing"] for total in totals.values())
    yield Target("The bill with clearing against that without, at worst", f"{worst:.2f}", "1", worst <= 1.005)
