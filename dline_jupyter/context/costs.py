"""What a request costs, now and in the long run.

Clearing, the cache's lifetime, the `economy` rule and the forecast all decide by this one model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dline_jupyter.messages import Rates

LONG_LIFETIME_SECONDS = 3_600
SUMMARY_TOKENS = 2_500
# What returns after a compaction besides the summary: the brief, the latest round, and files read again.
RETURNING_TOKENS = 12_000
# Until a conversation shows its own pace, it is taken to have made a few requests of this size.
PRIOR_GROWTH_TOKENS = 1_000
PRIOR_REQUESTS = 5


@dataclass(frozen=True)
class Pace:
    """The shares of the user's requests that follow a pause which the cache does not outlive."""

    middling: float = 0.0  # a cache of an hour would have
    long: float = 0.0

    @classmethod
    def of(cls, gaps: Sequence[float], lifetime: float) -> "Pace":
        """From the seconds between requests."""
        lapsed = [gap for gap in gaps if gap > lifetime]
        long = sum(gap > LONG_LIFETIME_SECONDS for gap in lapsed)
        requests = len(gaps) + PRIOR_REQUESTS
        return cls((len(lapsed) - long) / requests, long / requests)


@dataclass(frozen=True)
class Outlook:
    """A conversation's costs, if it goes on as it has. Sizes are in the model's tokens."""

    rates: Rates
    setup: int  # the system prompt and tools
    added: float  # by all its messages so far
    requests: int
    pace: Pace = Pace()
    is_long: bool = False  # the longer lifetime is bought

    @property
    def growth(self) -> float:
        """Of the context, from one request to the next."""
        return (self.added + PRIOR_GROWTH_TOKENS * PRIOR_REQUESTS) / (self.requests + PRIOR_REQUESTS)

    @property
    def write(self) -> float:
        return self.rates.long_write if self.is_long and self.rates.long_write else self.rates.write

    @property
    def holding(self) -> float:
        """What a token of context costs in each request: it is read, or after a pause written again."""
        lapsed = self.pace.long + (0 if self.is_long else self.pace.middling)
        return self.rates.read + lapsed * (self.write - self.rates.read)

    @property
    def base(self) -> int:
        """The size of the context just after a compaction."""
        return self.setup + SUMMARY_TOKENS + RETURNING_TOKENS

    @property
    def compaction(self) -> float:
        return (
            self.rates.read * self.base
            + self.rates.output * SUMMARY_TOKENS
            + self.write * (self.base - self.setup)
        )

    def break_even(self) -> float:
        """The trigger with the lowest cost per request.

        From a base B, a context that grows g per request and is compacted at B + d holds B + d/2 on
        average, and pays a compaction's cost C once in d/g requests. The sum is least at
        d = √(2gC / holding).
        """
        if not self.holding:
            return math.inf
        return self.base + math.sqrt(2 * self.growth * self.compaction / self.holding)

    def long_lifetime_pays(self, size: int) -> bool:
        """At this size of context: whether the rewrites that it spares cost more than its dearer writes."""
        rates = self.rates
        pace = self.pace
        if not rates.long_write:
            return False
        spared = pace.middling * size * (rates.write - rates.read)
        return spared > (self.growth + pace.long * size) * (rates.long_write - rates.write)

    def clearing_pays(self, size: int, freed: int, rewritten: int, trigger: int | None) -> bool:
        """Whether freeing this much is worth writing `rewritten` tokens to the cache again.

        It must be so after half as many requests again as there have been. It must also be so on average,
        for a conversation that is as likely as not to double its length. One that ends before the trigger
        saves in each request. For one that goes on, clearing puts off the compaction, and gains only if the
        requests that it fits in before that cost less than the average one.
        """
        price = rewritten * (self.write - self.rates.read)
        saving = freed * self.holding
        if price > saving * self.requests / 2:
            return False
        if trigger is None or trigger <= self.base:
            return True
        requests_a_cycle = (trigger - self.base) / self.growth
        average = self.holding * (trigger + self.base) / 2 + self.compaction / requests_a_cycle
        gain_if_long = freed / self.growth * (average - self.holding * (size - freed / 2))
        # The chance of more than n further requests is taken to be requests / (requests + n).
        left = max(0, trigger - size) / self.growth
        lasts = self.requests / (self.requests + left) if left else 1
        saved_if_short = saving * (-self.requests * math.log(lasts) - left * lasts) if lasts else 0
        return saved_if_short + lasts * gain_if_long >= price
