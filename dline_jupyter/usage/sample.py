"""A made-up year of requests, for showing the statistics to somebody who has none yet."""

import random
import time
from collections.abc import Iterator
from datetime import date

from dline_jupyter.archive.ledger import Charge
from dline_jupyter.messages import Usage

DAY_SECONDS = 86_400
STEP_SECONDS = 90
DOLLARS_PER_MILLION = {"sample-large": 2.0, "sample-medium": 0.9, "sample-small": 0.2}


def sample_year() -> Iterator[Charge]:
    """Mostly on weekdays, and more of late."""
    dice = random.Random(7)
    for days_ago in range(365):
        ended = time.time() - DAY_SECONDS * days_ago
        is_weekend = date.fromtimestamp(ended).weekday() >= 5
        if dice.random() > (0.15 if is_weekend else 0.95 - days_ago / 600):
            continue
        model = dice.choice(list(DOLLARS_PER_MILLION))
        for step in range(dice.randint(3, 70 - days_ago // 8)):
            usage = Usage(
                dice.randint(200, 4_000), 900 * step, dice.randint(500, 3_000), dice.randint(100, 1_500)
            )
            cost = usage.total_tokens * DOLLARS_PER_MILLION[model] / 1e6
            yield Charge(
                ended - STEP_SECONDS * step, f"sample-{days_ago}", "turn", "sample", model, usage, cost, 6.0
            )
