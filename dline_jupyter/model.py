"""The one door to the model: every request is retried, priced and recorded here."""

import itertools
import random
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from msgspec.structs import replace as amend

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.ledger import Charge, Ledger, Purpose
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.errors import ContextOverflow, ProviderError, SettingError, TransientError
from dline_jupyter.events import Retrying, Spend
from dline_jupyter.messages import Completion, Message, Request, Usage
from dline_jupyter.providers import tariff
from dline_jupyter.providers.base import Draft, Limits
from dline_jupyter.providers.connection import Provider
from dline_jupyter.providers.failures import MalformedCall

ATTEMPTS = 5
FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 16
MAX_RETRY_AFTER_SECONDS = 120
DEFAULT_OUTPUT_TOKENS = 8_192
# Not kept in the conversation, like the attempt that it corrects.
CALL_AGAIN = Message(
    "user",
    "[Your tool call could not be read, so it did not run. Make it again as a real call, not as text, "
    "with arguments that fit the tool's schema.]",
)


def ignore(_: object) -> None:
    pass


def unwatched() -> Draft:
    return Draft(ignore, ignore)


class Model:
    """A provider as one turn uses it. Its summaries and subagents share it, so `spend` holds them too."""

    def __init__(
        self,
        provider: Provider,
        database: Database,
        conversation: str,
        on_spend: Callable[[Spend], None] = ignore,
        commit: Callable[[Callable[[], None]], None] | None = None,
    ) -> None:
        """`commit` runs a write in a transaction. By default each write has its own."""
        self.provider = provider
        self.endpoint = provider.endpoint
        self.conversation = conversation
        self.spend = Spend()
        self._database = database
        self._ledger = Ledger(database)
        self._lock = threading.Lock()
        self._on_spend = on_spend
        self._commit = commit or database.write

    def branch(self) -> "Model":
        """One whose `spend` is its own alone, and counts toward this one's too."""
        return Model(self.provider, self._database, self.conversation, self.add_spend)

    def add_spend(self, spend: Spend) -> None:
        with self._lock:
            self.spend += spend
        self._on_spend(spend)

    @property
    def limits(self) -> Limits:
        return self.provider.limits

    @property
    def max_output(self) -> int:
        return self.provider.limits.max_output or DEFAULT_OUTPUT_TOKENS

    @property
    def has_no_price(self) -> bool:
        """Whether it is already certain that a request could not be priced."""
        return not self.provider.may_report_cost and tariff.rates(self.endpoint) is None

    def can_price(self, completion: Completion) -> bool:
        self.provider.may_report_cost = completion.cost_usd is not None
        return tariff.cost(self.endpoint, completion.usage, completion.cost_usd) is not None

    def unpriced(self, limit: str, other_cure: str) -> SettingError:
        """The error for a limit on cost that can't be kept."""
        model = self.endpoint.model
        return SettingError(
            f"{limit} can't apply, because the requests to {model} have no price. "
            f'Give them, with cache_read, under [providers.{self.endpoint.provider}.prices."{model}"] '
            f"in config.toml, or {other_cure}."
        )

    def send(
        self,
        request: Request,
        purpose: Purpose,
        cancel: Cancel,
        *,
        start: Callable[[], Draft] = unwatched,
        on_retry: Callable[[Retrying], None] = ignore,
        keep: Callable[[Completion], None] = ignore,
        native: bool = False,
        attempts: int = ATTEMPTS,
    ) -> Completion:
        """`start` makes each attempt's draft. `keep` runs in the transaction that records the charge."""
        for attempt in itertools.count(1):
            cancel.check()
            try:
                return self.attempt(request, purpose, cancel, start(), keep, native=native)
            except TransientError as error:
                seconds = backoff(error, attempt, attempts)
                on_retry(Retrying(str(error), seconds))
                wants_call = isinstance(error, MalformedCall) and purpose != "summary"
                if wants_call and request.messages[-1] is not CALL_AGAIN:
                    request = amend(request, messages=[*request.messages, CALL_AGAIN])
            cancel.sleep(seconds)
        raise AssertionError

    def attempt(
        self,
        request: Request,
        purpose: Purpose,
        cancel: Cancel,
        draft: Draft,
        keep: Callable[[Completion], None],
        *,
        native: bool = False,
    ) -> Completion:
        """One try, priced and recorded, for a caller that paces its own retries."""

        def long(usage: Usage | None) -> int:
            """The tokens that were cached for an hour: as the provider says, or else as was asked."""
            asked = usage.cache_write_tokens if usage and request.cache_long else 0
            return (
                asked
                if draft.long_writes is None or not usage
                else min(draft.long_writes, usage.cache_write_tokens)
            )

        began = time.time()
        try:
            completion = (
                self.provider.compact(request, cancel)
                if native
                else self.provider.stream(request, draft, cancel)
            )
        except BaseException as error:
            if isinstance(error, ContextOverflow):
                self._learn_window(error.window)
            # An error that comes before any output is not billed, unless the provider says otherwise.
            if draft.usage or draft.text or (draft.started and not isinstance(error, ProviderError)):
                usage = _estimated(request, draft)
                self._ledger.record(
                    self._charge(purpose, began, usage, draft.cost_usd, long(usage), failed=True)
                )
            raise
        charge = self._charge(purpose, began, completion.usage, completion.cost_usd, long(completion.usage))

        def write() -> None:
            self._ledger.record(charge)
            keep(completion)

        self._commit(write)
        return completion

    def _charge(
        self,
        purpose: Purpose,
        began: float,
        usage: Usage | None,
        reported: float | None,
        long_writes: int,
        failed: bool = False,
    ) -> Charge:
        endpoint = self.endpoint
        seconds = time.time() - began
        cost = tariff.cost(endpoint, usage, reported, long_writes)
        usage = usage or Usage()
        self.add_spend(Spend(usage, cost or 0.0, 1, cost is None))
        return Charge(
            began, self.conversation, purpose, endpoint.provider, endpoint.model, usage, cost, seconds, failed
        )

    def _learn_window(self, window: int | None) -> None:
        limits = self.provider.limits
        if window and window < (limits.window or window + 1):
            self.provider.limits = replace(limits, window=window)


def _estimated(request: Request, draft: Draft) -> Usage:
    """What a request that was cut short has used. Most servers tell only at the end."""
    usage = draft.usage or request.expected
    written = tokens.rough(draft.thinking + draft.text)
    return amend(usage, output_tokens=max(usage.output_tokens, written))


def backoff(error: TransientError, attempt: int, attempts: int = ATTEMPTS) -> float:
    """How long to wait before the next attempt. Raises if there is to be none."""
    if attempt >= attempts:
        raise ProviderError(f"{error} It failed {attempts} times in a row.", status=error.status) from None
    if error.retry_after is None:
        longest = min(FIRST_BACKOFF_SECONDS * 2.0 ** (attempt - 1), MAX_BACKOFF_SECONDS)
        return longest * random.uniform(0.75, 1)
    if error.retry_after > MAX_RETRY_AFTER_SECONDS:
        wait = f"The provider asks you to wait {error.retry_after:.0f} s."
        raise ProviderError(f"{error} {wait}", status=error.status) from None
    return error.retry_after
