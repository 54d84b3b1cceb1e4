"""The input cost of summarising one history, right after the request that last sent it."""

from dataclasses import replace

from benchmarks import histories
from benchmarks.figures import Figures, Target
from benchmarks.measures.bill import CLAUDE, is_summary, replay
from benchmarks.peers import DLINE, LANGCHAIN, PYDANTIC_AI

HISTORY_CHARACTERS = 200_000  # under half the window, so that Dline has cleared nothing


def run(rounds):
    transcript = histories.Transcript.read(HISTORY_CHARACTERS)
    rows, costs = [["", "Context", "Summary request", "From the cache", "Input cost"]], {}
    for contender in (DLINE, LANGCHAIN, PYDANTIC_AI):
        *_, before, summary, _ = replay(contender, transcript, compact=True)
        assert is_summary(summary)
        assert not is_summary(before)
        costs[contender] = CLAUDE.dollars(replace(summary, usage=summary.usage._replace(output_tokens=0)))
        cached = summary.usage.cache_read_tokens / summary.tokens
        rows.append(
            [
                contender.name,
                f"{before.tokens:,}",
                f"{summary.tokens:,}",
                f"{cached:.0%}",
                f"${costs[contender]:.3f}",
            ]
        )
    share = costs[DLINE] / costs[LANGCHAIN]
    result = f"${costs[DLINE]:.3f}, {share:.2f} of LangChain's"
    return Figures(rows, [Target("Input cost of a compaction", result, "a fifth", share <= 0.2)])
