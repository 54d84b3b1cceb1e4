"""The two views that read the most: `/stats` over a large ledger, and `/context` on a long conversation."""

import random
import time

from benchmarks import histories
from benchmarks.figures import Figures, duration, in_turns, under
from benchmarks.kernels import Kernel, archived, home
from dline_jupyter.archive.ledger import Charge
from dline_jupyter.messages import Usage
from tests.scripted import Provider

REQUESTS = 1_000_000
REQUESTS_PER_CONVERSATION = 50
MESSAGES = 10_000
YEAR_SECONDS = 365 * 86_400
MODELS = ("claude-sonnet-4-6", "claude-haiku-4-5", "gpt-6-astra", "deepseek-flash")
COMMANDS = {"/stats": f"`/stats`, {REQUESTS:,} requests", "/context": f"`/context`, {MESSAGES:,} messages"}


def fill_ledger(requests):
    """Spread over the last year, within `home`."""
    chance, now, usage = random.Random(0), time.time(), Usage(200, 30_000, 900, 400)
    with histories.session() as session, session.runtime.database.transaction():
        record = session.report.ledger.record
        for number in range(requests):
            at, conversation = (
                now - YEAR_SECONDS * (1 - number / requests),
                number // REQUESTS_PER_CONVERSATION,
            )
            record(
                Charge(at, f"{conversation:08x}", "turn", "made-up", chance.choice(MODELS), usage, 0.02, 3)
            )


def run(rounds):
    with Provider(window=4_000_000) as provider, home(provider) as environment:
        fill_ledger(REQUESTS)
        id = archived(MESSAGES)

        def measure(command):
            with Kernel(environment) as kernel:
                kernel.ok("%load_ext dline_jupyter")
                kernel.ok(f"%dline /resume {id}")
                return [kernel.seconds(f"%dline {command}", "text/html") for _ in range(2)]

        in_turns(1, COMMANDS, measure)  # fills the caches of files and bytecode
        medians = in_turns(rounds, COMMANDS, measure)

    rows = [[COMMANDS[command], *map(duration, seconds)] for command, seconds in medians.items()]
    targets = [
        under(COMMANDS[name], medians[name][1], limit) for name, limit in (("/stats", 0.5), ("/context", 0.1))
    ]
    return Figures([["", "First, loading matplotlib", "Again"], *rows], targets)
