"""From a new kernel to the first answer, beside both `%%ai` magics."""

from benchmarks.figures import Figures, Target, duration, faster, in_turns, under
from benchmarks.kernels import Kernel
from benchmarks.peers import DLINE, MAGIC_COMMANDS, MAGICS
from tests.scripted import Provider

ANSWER = "Forty-two rows"
CELLS = {
    DLINE: ("dline_jupyter", "%%dline"),
    MAGIC_COMMANDS: ("jupyter_ai_magic_commands", "%%ai openai/gpt-4o"),
    MAGICS: ("jupyter_ai_magics", "%%ai openai-chat:gpt-4o"),
}
MAX_MEGABYTES = 10


def run(rounds):
    with Provider(model="gpt-4o", respond=lambda request: ANSWER) as provider:
        environment = provider.environment | {"OPENAI_API_BASE": provider.base_url, "OPENAI_API_KEY": "none"}

        def measure(contender):
            extension, magic = CELLS[contender]
            with Kernel(environment, contender) as kernel:
                before = kernel.megabytes()
                load = kernel.seconds(f"%load_ext {extension}")
                loaded = kernel.megabytes() - before
                answer = load + kernel.seconds(f"{magic}\nHow many rows?", ANSWER)
                return load, answer, kernel.start_seconds + answer, loaded, kernel.megabytes() - before

        in_turns(1, CELLS, measure)  # fills the caches of files and bytecode
        medians = in_turns(rounds, CELLS, measure)

    rows = [
        [
            "",
            "`%load_ext`",
            "Load and answer",
            "With the kernel's start",
            "Memory, loaded",
            "Memory, answered",
        ]
    ]
    for contender, (*seconds, loaded, answered) in medians.items():
        rows.append([contender.name, *map(duration, seconds), f"{loaded:.1f} MB", f"{answered:.0f} MB"])
    load, answer, whole, megabytes, _ = medians.pop(DLINE)
    best, than = [*map(min, zip(*medians.values(), strict=True))], "the faster `%%ai`"
    targets = [
        faster("`%load_ext`", load, best[0], than, 20),
        under("`%load_ext`, time", load, 0.05),
        Target(
            "`%load_ext`, memory",
            f"{megabytes:.1f} MB",
            f"under {MAX_MEGABYTES} MB",
            megabytes < MAX_MEGABYTES,
        ),
        faster("First answer in a new kernel", answer, best[1], than, 2),
        faster("The same, with the kernel's own start", whole, best[2], than, 2),
    ]
    # The two `%%ai` environments hold older copies of packages that the other measures name.
    versions = {name: each.versions()[name] for each in medians for name in (each.name, "ipykernel")}
    return Figures(rows, targets, versions=versions | DLINE.versions())
