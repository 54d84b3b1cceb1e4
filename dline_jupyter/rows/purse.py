"""Keeping requests that run side by side within `max_cost`."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dline_jupyter.concurrency import POLL_SECONDS, Cancel
from dline_jupyter.errors import LimitReached
from dline_jupyter.events import Spend
from dline_jupyter.model import Model
from dline_jupyter.providers import tariff

LEAST_OUTPUT_TOKENS = 32
GROWTH = 2  # a reply may be this many times as long as the longest so far
ROUNDING_DOLLARS = 1e-12


class OutOfMoney(LimitReached):
    """The next request might cost more than `max_cost` has left."""


class Purse:
    """Sets aside the most that each request can cost, and shortens its reply's limit to what is left."""

    def __init__(self, model: Model, max_cost: float | None, concurrency: int, cancel: Cancel) -> None:
        self._model = model
        self._max_cost = max_cost
        self._concurrency = concurrency
        self._cancel = cancel
        self._rates = tariff.rates(model.endpoint)
        self._set_aside: list[float] = []
        self._dearest: float | None = None  # of the requests so far
        self._longest = 0  # of their replies
        self._changed = threading.Condition()
        if max_cost is not None and model.has_no_price:
            raise model.unpriced("max_cost", "leave it out")

    def note(self, spend: Spend) -> None:
        """Learn from a request's charge."""
        with self._changed:
            self._dearest = max(self._dearest or 0, spend.total_cost_usd)
            self._longest = max(self._longest, spend.usage.output_tokens)

    @contextmanager
    def covering(self, input_tokens: int, output_tokens: int) -> Iterator[int]:
        """Wait until a request is covered. Gives its output limit, which is at most `output_tokens`."""
        if self._max_cost is None:
            yield output_tokens
            return
        with self._changed:
            while not (cover := self._cover(self._max_cost, input_tokens, output_tokens)):
                if not self._set_aside:
                    raise OutOfMoney(f"The next row might have passed max_cost of ${self._max_cost:g}.")
                self._cancel.check()
                self._changed.wait(POLL_SECONDS)
            limit, dollars = cover
            self._set_aside.append(dollars)
        try:
            yield limit
        finally:
            with self._changed:
                self._set_aside.remove(dollars)
                self._changed.notify_all()

    def _cover(self, max_cost: float, input_tokens: int, output_tokens: int) -> tuple[int, float] | None:
        """The output limit that can be paid for now, and the dollars to set aside."""
        spend = self._model.spend
        rates = self._rates
        if spend.unpriced_requests:
            raise self._model.unpriced("max_cost", "leave it out")
        if self._dearest is None and self._set_aside:
            return None  # only the first reply shows what a server really charges
        left = max_cost - spend.total_cost_usd - math.fsum(self._set_aside)
        limit = output_tokens
        most = 0.0
        if rates and rates.output:
            for_input = input_tokens * rates.write
            sharing = 1 if self._dearest is None else self._concurrency
            share = int((left / sharing - for_input) / rates.output)
            limit = min(output_tokens, max(share, GROWTH * self._longest, LEAST_OUTPUT_TOKENS))
            most = for_input + limit * rates.output
        dollars = max(most, self._dearest or 0)
        is_covered = dollars <= left + ROUNDING_DOLLARS and (left > 0 or rates is not None)
        return (limit, dollars) if is_covered else None
