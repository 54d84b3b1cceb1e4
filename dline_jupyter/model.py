"""The one door to the model: every request is retried, priced and recorded here."""

import functools
import itertools
import random
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.ledger import Charge, Ledger, Purpose
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context.economy import Rates
from dline_jupyter.errors import ContextOverflow, ProviderError, TransientError
from dline_jupyter.events import Retrying, Spend
from dline_jupyter.messages import Completion, Request, Usage
from dline_jupyter.providers.base import LOCAL, Draft, Endpoint, Limits
from dline_jupyter.providers.catalogue import listed_prices
from dline_jupyter.providers.connection import Provider
from dline_jupyter.usage.pricing import price

ATTEMPTS = 5
FIRST_BACKOFF_SECONDS = 0.5
MAX_RETRY_AFTER_SECONDS = 120
DEFAULT_OUTPUT_TOKENS = 8_192
RATE_SAMPLE_TOKENS = 10_000


def ignore(_: object) -> None:
    pass


def _price(endpoint: Endpoint, usage: Usage, reported: float | None = None) -> float | None:
    now = datetime.now(UTC)
    return price(
        usage,
        model=endpoint.model,
        vendor=endpoint.vendor,
        prices=endpoint.prices,
        listed=listed_prices(endpoint.model, now),
        reported=reported,
        at=now,
    )


def _cost(endpoint: Endpoint, usage: Usage | None, reported: float | None) -> float | None:
    known = usage is not None or reported is not None or endpoint.vendor == LOCAL
    return _price(endpoint, usage or Usage(), reported) if known else None


@functools.lru_cache(maxsize=1)
def rates(endpoint: Endpoint) -> Rates | None:
    """This model's prices per token, or None if it has none."""

    def rate(**kind: int) -> float | None:
        cost = _price(endpoint, Usage(**kind))
        return None if cost is None else cost / RATE_SAMPLE_TOKENS

    plain, output = rate(input_tokens=RATE_SAMPLE_TOKENS), rate(output_tokens=RATE_SAMPLE_TOKENS)
    if plain is None or output is None:
        return None
    read, write = rate(cache_read_tokens=RATE_SAMPLE_TOKENS), rate(cache_write_tokens=RATE_SAMPLE_TOKENS)
    return Rates(plain if read is None else read, write or plain, output)


class Model:
    """A provider as one turn uses it. Its summaries and subagents share it, so `spend` holds them too."""

    def __init__(self, provider: Provider, database: Database, conversation: str) -> None:
        self.provider = provider
        self.endpoint = provider.endpoint
        self.conversation = conversation
        self.spend = Spend()
        self._database = database
        self._ledger = Ledger(database)
        self._lock = threading.Lock()

    @property
    def limits(self) -> Limits:
        return self.provider.limits

    @property
    def max_output(self) -> int:
        return self.provider.limits.max_output or DEFAULT_OUTPUT_TOKENS

    @property
    def has_no_price(self) -> bool:
        """Whether it is already certain that a request could not be priced."""
        return not self.provider.may_report_cost and rates(self.endpoint) is None

    def can_price(self, completion: Completion) -> bool:
        self.provider.may_report_cost = completion.cost_usd is not None
        return _cost(self.endpoint, completion.usage, completion.cost_usd) is not None

    def send(
        self,
        request: Request,
        purpose: Purpose,
        cancel: Cancel,
        *,
        start: Callable[[], Draft] = lambda: Draft(ignore, ignore),
        on_retry: Callable[[Retrying], None] = ignore,
        keep: Callable[[Completion], None] = ignore,
        native: bool = False,
    ) -> Completion:
        """`start` makes each attempt's draft. `keep` runs in the transaction that records the charge."""
        for attempt in itertools.count(1):
            cancel.check()
            try:
                return self._attempt(request, purpose, cancel, start(), keep, native)
            except ContextOverflow as error:
                self._learn_window(error.window)
                raise
            except TransientError as error:
                seconds = _backoff(error, attempt)
                on_retry(Retrying(str(error), seconds))
            cancel.sleep(seconds)
        raise AssertionError

    def _attempt(
        self,
        request: Request,
        purpose: Purpose,
        cancel: Cancel,
        draft: Draft,
        keep: Callable[[Completion], None],
        native: bool,
    ) -> Completion:
        began = time.time()
        try:
            completion = (
                self.provider.compact(request, cancel)
                if native
                else self.provider.stream(request, draft, cancel)
            )
        except BaseException as error:
            # An error that comes before any output is not billed, unless the provider says otherwise.
            if draft.usage or draft.text or (draft.started and not isinstance(error, ProviderError)):
                self._ledger.record(self._charge(purpose, began, draft.usage, draft.cost_usd, failed=True))
            raise
        charge = self._charge(purpose, began, completion.usage, completion.cost_usd)
        with self._database.transaction():
            self._ledger.record(charge)
            keep(completion)
        return completion

    def _charge(
        self,
        purpose: Purpose,
        began: float,
        usage: Usage | None,
        reported: float | None,
        failed: bool = False,
    ) -> Charge:
        endpoint, seconds = self.endpoint, time.time() - began
        cost = _cost(endpoint, usage, reported)
        usage = usage or Usage()
        with self._lock:
            self.spend += Spend(usage, cost or 0.0, 1, cost is None)
        return Charge(
            began, self.conversation, purpose, endpoint.provider, endpoint.model, usage, cost, seconds, failed
        )

    def _learn_window(self, window: int | None) -> None:
        limits = self.provider.limits
        if window and window < (limits.window or window + 1):
            self.provider.limits = replace(limits, window=window)


def _backoff(error: TransientError, attempt: int) -> float:
    """How long to wait before the next attempt. Raises if there is to be none."""
    if attempt == ATTEMPTS:
        raise ProviderError(f"{error} It failed {ATTEMPTS} times in a row.", status=error.status) from None
    if error.retry_after is None:
        return FIRST_BACKOFF_SECONDS * 2.0 ** (attempt - 1) * random.uniform(0.75, 1)
    if error.retry_after > MAX_RETRY_AFTER_SECONDS:
        wait = f"The provider asks you to wait {error.retry_after:.0f} s."
        raise ProviderError(f"{error} {wait}", status=error.status) from None
    return error.retry_after
