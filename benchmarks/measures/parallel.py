"""Work that waits on a slow provider: chunks of a compaction, and subagents."""

from benchmarks import histories
from benchmarks.figures import Figures, duration, faster, in_turns, timed, under
from benchmarks.kernels import home
from tests.scripted import Provider, call, say

DELAY_SECONDS = 2
WINDOW = 128_000
WINDOWS = 10
TURN_TOKENS = 320  # of a made-up turn, roughly
SUBAGENTS = 4


def compacting(strategy):
    summary = say(histories.prose(2_000), delay=DELAY_SECONDS)
    with Provider(window=WINDOW, factor=1, summarize=lambda request: summary) as provider, home(provider):
        history = histories.made_up(4 * WINDOWS * WINDOW // TURN_TOKENS)
        with histories.session(history, summary_strategy=strategy) as session:
            assert session.report.reading().used >= WINDOWS * WINDOW
            seconds = timed(session.compact().result)
            assert session.report.reading().used < WINDOW
        assert not provider.refusals
        return seconds, len(provider.requests)


def delegating(count):
    def respond(request):
        if "subagent" not in request.tools:
            return say("Found it.", delay=DELAY_SECONDS)
        if request.last.role == "tool":
            return "Done."
        return sum((call("subagent", task=f"Find {number}.") for number in range(count)), say())

    with Provider(respond=respond) as provider, home(provider), histories.session() as session:
        session.start("Warm up.").result()
        provider.requests.clear()
        seconds = timed(session.start("Delegate.").result)
        assert len(provider.requests) == count + 2
        return seconds, len(provider.requests)


def run(rounds):
    # Both are nearly all waiting, so one round of the long one is enough.
    compacted = in_turns(1, ("auto", "rolling"), compacting)
    delegated = in_turns(rounds, (1, SUBAGENTS), delegating)
    named = {f"Ten windows, `{strategy}`": each for strategy, each in compacted.items()}
    named |= {f"A turn with {count} subagent{'s' * (count > 1)}": each for count, each in delegated.items()}
    rows = [[name, duration(seconds), f"{requests:.0f}"] for name, (seconds, requests) in named.items()]
    targets = [
        faster("Compacting ten windows", compacted["auto"][0], compacted["rolling"][0], "rolling passes", 2),
        under(f"Four subagents that each wait {DELAY_SECONDS} s", delegated[SUBAGENTS][0], 3),
    ]
    return Figures([["", "Time", "Requests"], *rows], targets)
