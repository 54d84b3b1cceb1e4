"""What the recorded coding session costs at Claude's prices, through the simulated prompt cache."""

from itertools import accumulate

from benchmarks import histories
from benchmarks.agents.job import AFTER_COMPACTION, Job
from benchmarks.figures import Figures, Target
from benchmarks.peers import DLINE, LANGCHAIN, PYDANTIC_AI
from tests.scripted import Provider

MODEL = "claude-sonnet-4-6"
# US dollars per million tokens, in the order of the scripted provider's `Usage`.
PRICES = {"input": 3.0, "cache_read": 0.3, "cache_write": 3.75, "output": 15.0}
CLAUDE_TOKENS_PER_TIKTOKEN = 1.2
SUMMARY_WORDS = 1_920  # 2,500 of the provider's tokens
TRIGGER = 167_000  # Dline's default in this window
EARLY_TRIGGER = 60_000
RUNS = {
    "Dline, default": (DLINE, {}),
    "Dline, economy": (DLINE, {"rule": "economy"}),
    "LangChain, whole history": (LANGCHAIN, {}),
    f"LangChain, whole history, trigger {EARLY_TRIGGER:,}": (LANGCHAIN, {"trigger": EARLY_TRIGGER}),
    "LangChain, default trim": (LANGCHAIN, {"trim": True}),
    "Pydantic AI, no trim": (PYDANTIC_AI, {}),
    "Pydantic AI, default trim": (PYDANTIC_AI, {"trim": True}),
}
PLOTTED = ("Dline, default", "Dline, economy", "LangChain, whole history", "Pydantic AI, no trim")
PLOTTED_EVERY = 8


def dollars(usage):
    return sum(count * price for count, price in zip(usage, PRICES.values(), strict=True)) / 1e6


def is_summary(request):
    """A peer asks for its summary with no tools."""
    return request.is_summary or not request.tools


def replay(contender, transcript, **options):
    """The requests that this agent makes to get through the transcript."""
    replies = iter(transcript.replies)

    def respond(request):
        if is_summary(request):
            return histories.prose(SUMMARY_WORDS, request.number)
        return "Done." if request.last.text.endswith(AFTER_COMPACTION) else next(replies)

    served = {"protocol": "anthropic", "model": MODEL, "factor": CLAUDE_TOKENS_PER_TIKTOKEN}
    with Provider(respond=respond, summarize=respond, **served) as provider:
        prices = "".join(f"{name} = {price / 1000}\n" for name, price in PRICES.items())
        config = f'provider = "priced"\n[providers.priced]\nbase_url = "{provider.base_url}"\n'
        config += f'[providers.priced.prices."{MODEL}"]\n{prices}'
        job = Job(transcript.prompts, transcript.results, config=config, **{"trigger": TRIGGER} | options)
        contender.do(job, provider)
    assert next(replies, None) is None, f"{contender.name} did not finish the transcript"
    return provider.requests


def run(rounds):
    """Nothing here depends on timing, so one round is all."""
    transcript = histories.Transcript.read()
    rows = [["", "Bill", "Summaries", "Their cost", "Context that they read", "Largest request"]]
    bills, series = {}, {}
    for label, (contender, options) in RUNS.items():
        requests = replay(contender, transcript, **options)
        running = list(accumulate(dollars(request.usage) for request in requests))
        bills[label] = running[-1]
        summaries = [at for at, request in enumerate(requests) if is_summary(request)]
        cost = sum(dollars(requests[at].usage) for at in summaries)
        read, held = (sum(requests[at - back].tokens for at in summaries) for back in (0, 1))
        share, largest = f"{read / held:.0%}" if held else "", max(request.tokens for request in requests)
        rows.append(
            [label, f"${running[-1]:.2f}", str(len(summaries)), f"${cost:.2f}", share, f"{largest:,}"]
        )
        if label in PLOTTED:
            series[label] = [
                (at, round(running[at], 3)) for at in range(len(running) - 1, -1, -PLOTTED_EVERY)
            ]

    def target(rule, goal, limit):
        ours = bills[f"Dline, {rule}"]
        share = ours / bills["LangChain, whole history"]
        return Target(
            f"A session's bill, `{rule}`", f"${ours:.2f}, {share:.2f} of LangChain's", goal, share <= limit
        )

    return Figures(rows, [target("default", "below it", 1), target("economy", "half", 0.5)], series)
