"""One prompt over a table: what is stored is reused, and the rest is asked side by side."""

import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from dline_jupyter.archive import rows as store
from dline_jupyter.archive.database import Database
from dline_jupyter.archive.group_commit import GroupCommit
from dline_jupyter.concurrency import Cancel, Inbox
from dline_jupyter.errors import AuthenticationError, ContextOverflow, InvalidReply, ProviderError
from dline_jupyter.events import Listener, Spend
from dline_jupyter.masking import mask
from dline_jupyter.model import Model
from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.providers.failures import OVERFLOW_CURE, OutOfCredit, Unreachable
from dline_jupyter.providers.provider import TRY_COMPACTING, Provider
from dline_jupyter.rows.asker import RowAsker
from dline_jupyter.rows.order import Order
from dline_jupyter.rows.purse import OutOfMoney, Purse
from dline_jupyter.rows.question import key_of
from dline_jupyter.rows.sheet import Sheet
from dline_jupyter.rows.table import text_of
from dline_jupyter.rows.throttle import Throttle
from dline_jupyter.settings import Dline, keys

MAX_ROW_CHARACTERS = 10_000_000
REPORT_SECONDS = 0.25
HOPELESS_FAILURES = 50  # rows in a row
DOUBTFUL_FAILURES = HOPELESS_FAILURES // 2


class RowsJob:
    """One run of an order. It owns the rows that are still to be asked."""

    def __init__(
        self, order: Order, database: Database, settings: Dline, emit: Listener, cancel: Cancel
    ) -> None:
        self._order = order
        self._database = database
        self._settings = settings
        self._emit = emit
        self._cancel = cancel
        self._sheet = Sheet(len(order.table))
        self._waiting: dict[bytes, list[int]] = {}  # by key, the positions of rows that are alike
        self._spend = Spend()
        self._throttle = Throttle(order.concurrency, cancel)
        self._stopped_by = ""
        self._failures = 0  # since the last answer
        self._reported_at = time.monotonic()
        self._lock = threading.Lock()

    def run(self, endpoint: Endpoint, connect: Callable[[], Provider]) -> Any:
        """Nothing connects if every row is stored."""
        try:
            self._sort(self._order.question.fingerprint(endpoint, self._settings.effort))
            if self._order.reuse:
                self._take_stored()
            if self._waiting:
                self._ask_the_rest(connect())
        except BaseException:
            self._stopped_by = "Stopped." + (" Finished rows are stored." if self._sheet.answered else "")
            raise
        finally:
            self._emit(self._sheet.progress(self._spend, self._stopped_by, is_over=True))
        return self._order.table.answers(self._sheet.values, self._sheet.errors, self._spend)

    def _sort(self, fingerprint: bytes) -> None:
        for position, row in enumerate(self._order.table):
            try:
                text = text_of(row)
            except (TypeError, ValueError, RecursionError) as error:
                self._sheet.fail([position], mask(f"The row can't be written as JSON: {error}."))
                continue
            if len(text) > MAX_ROW_CHARACTERS:
                self._sheet.fail(
                    [position], f"The row is past the limit of {MAX_ROW_CHARACTERS:,} characters."
                )
            elif text:
                self._waiting.setdefault(key_of(fingerprint, text), []).append(position)
            else:
                self._sheet.skip_empty(position)

    def _take_stored(self) -> None:
        for key, reply in store.find(self._database, list(self._waiting)):
            with suppress(InvalidReply):  # it is asked again
                values = [self._order.question.read(reply) for _ in self._waiting[key]]
                for position, value in zip(self._waiting.pop(key), values, strict=True):
                    self._sheet.answer(position, value, is_stored=True)

    def _ask_the_rest(self, provider: Provider) -> None:
        order = self._order
        cancel = self._cancel

        def on_spend(spend: Spend) -> None:
            purse.note(spend)
            self._spend = model.spend

        # The embedded model's requests would share one window.
        threads = 1 if provider.endpoint.vendor == LOCAL else min(order.concurrency, len(self._waiting))
        account = f"rows-{secrets.token_hex(4)}"
        model = Model(provider, self._database, account, on_spend, GroupCommit(self._database))
        purse = Purse(model, order.max_cost, threads, cancel)
        asker = RowAsker(order.question, model, self._settings, self._throttle, purse, cancel)
        self._report(at_once=True)
        work = partial(self._work, asker, self._unasked(), keys.known())
        try:
            Inbox().side_by_side([work] * threads, lambda *_: None, threads, cancel, idle=self._report)
        finally:
            self._spend = model.spend
        for positions in self._waiting.values():
            self._sheet.leave(positions, self._stopped_by)

    def _unasked(self) -> Iterator[tuple[bytes, object]]:
        """In order. But while rows only fail, from all over the table: it may be sorted, the worst first."""
        table = self._order.table
        keys_by_position = {positions[0]: key for key, positions in self._waiting.items()}
        stride = math.ceil(len(table) / DOUBTFUL_FAILURES)
        for may_skip in (True, False):
            for position, row in enumerate(table if keys_by_position else ()):
                is_skipped = may_skip and self._failures >= DOUBTFUL_FAILURES and position % stride
                if position in keys_by_position and not is_skipped:
                    yield keys_by_position.pop(position), row

    def _work(self, asker: RowAsker, unasked: Iterator[tuple[bytes, object]], known_keys: list[str]) -> None:
        while not self._stopped_by:
            with self._lock:
                key, row = next(unasked, (b"", None))
            if not key:
                return
            try:
                value, reply = asker.answer(
                    mask(text_of(row), known_keys), partial(store.save, self._database, key)
                )
            except OutOfMoney as error:
                self._stopped_by = str(error)
            except (ProviderError, InvalidReply) as error:
                self._fail(key, error)
            else:
                self._failures = 0
                first, *alike = self._waiting.pop(key)
                self._sheet.answer(first, value)
                for position in alike:  # each gets an object of its own
                    self._sheet.answer(position, self._order.question.read(reply))

    def _fail(self, key: bytes, error: ProviderError | InvalidReply) -> None:
        """An error that every row would meet ends the job."""
        status = error.status if isinstance(error, ProviderError) else 400
        if isinstance(error, AuthenticationError | OutOfCredit | Unreachable) or status == 404:
            raise error
        self._sheet.fail(self._waiting.pop(key), _cause(error))
        is_outage = status is not None and (status == 429 or status >= 500)
        could_be_any_row = is_outage or not (self._sheet.answered or isinstance(error, ContextOverflow))
        if could_be_any_row:
            with self._lock:
                self._failures += 1
        if self._failures >= HOPELESS_FAILURES:
            self._stopped_by = f"It stopped because {HOPELESS_FAILURES} rows in a row had failed."

    def _report(self, *, at_once: bool = False) -> None:
        if at_once or time.monotonic() - self._reported_at >= REPORT_SECONDS:
            self._reported_at = time.monotonic()
            width = self._throttle.width
            note = f"Rate-limited, so {width} at a time." if width < self._order.concurrency else ""
            self._emit(self._sheet.progress(self._spend, note, is_over=False))


def _cause(error: Exception) -> str:
    """Without the cures that only a conversation has."""
    return str(error).removesuffix(OVERFLOW_CURE).removesuffix(TRY_COMPACTING).strip()
