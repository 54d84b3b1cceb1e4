"""The `economy` rule: the size at which a summary pays for itself."""

import math
from dataclasses import dataclass

from dline_jupyter.context.sent import Context

SUMMARY_TOKENS = 2_500
# What returns after a compaction besides the summary: the brief, the latest round, and files read again.
RETURNING_TOKENS = 12_000
# Until a conversation shows its own pace, it is taken to have made a few requests of this size.
PRIOR_GROWTH_TOKENS = 1_000
PRIOR_REQUESTS = 5


@dataclass(frozen=True)
class Rates:
    """The price of a token that is read from the cache, written to it, or generated."""

    read: float
    write: float
    output: float


def break_even(context: Context, rates: Rates | None) -> float:
    """The trigger with the lowest cost per request.

    From a base B, a context that grows g per request and is compacted at B + d rereads B + d/2 on
    average, and pays a compaction's cost C once in d/g requests. The sum is least at d = √(2gC / read).
    """
    if not rates or not rates.read:
        return math.inf
    added = context.meter.ratio * context.added + PRIOR_GROWTH_TOKENS * PRIOR_REQUESTS
    growth = added / (len(context.samples) + PRIOR_REQUESTS)
    fresh = SUMMARY_TOKENS + RETURNING_TOKENS
    base = context.meter.setup + fresh
    cost = rates.read * base + rates.output * SUMMARY_TOKENS + rates.write * fresh
    return base + math.sqrt(2 * growth * cost / rates.read)
