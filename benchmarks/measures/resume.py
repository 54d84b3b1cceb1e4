"""Taking up a long conversation in a new kernel."""

from benchmarks.figures import Figures, Target, duration, in_turns, under
from benchmarks.kernels import Kernel, archived, home
from tests.scripted import Provider

SIZES = (1_000, 10_000)
MAX_MEGABYTES = 150


def run(rounds):
    with Provider(window=4_000_000) as provider, home(provider) as environment:
        ids = {messages: archived(messages) for messages in SIZES}

        def measure(messages):
            with Kernel(environment) as kernel:
                before = kernel.megabytes()
                kernel.ok("%load_ext dline_jupyter")
                resuming = kernel.seconds(f"%dline /resume {ids[messages]}", "Resumed")
                resumed = kernel.megabytes() - before
                answering = kernel.seconds("%dline Go on.", "Done.")
                request = provider.requests[-1]
                assert len(request.messages) > messages
                return (
                    resuming,
                    answering - (request.answered - request.arrived),
                    resumed,
                    kernel.megabytes() - before,
                )

        measure(SIZES[0])  # fills the caches of files and bytecode
        medians = in_turns(rounds, SIZES, measure)

    rows = [["Messages", "`/resume`", "The next answer", "Memory, resumed", "Memory, answered"]]
    for messages, (*seconds, resumed, answered) in medians.items():
        rows.append([f"{messages:,}", *map(duration, seconds), f"{resumed:.0f} MB", f"{answered:.0f} MB"])
    seconds, _, megabytes, _ = medians[SIZES[-1]]
    name = f"Resuming {SIZES[-1]:,} messages"
    memory = Target(
        f"{name}, memory", f"{megabytes:.0f} MB", f"under {MAX_MEGABYTES} MB", megabytes < MAX_MEGABYTES
    )
    return Figures(rows, [under(name, seconds, 0.5), memory])
