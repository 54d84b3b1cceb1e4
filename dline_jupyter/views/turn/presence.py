"""Whether anybody can still see a running turn. Its cell may be re-run or deleted, or its page reloaded."""

import time
from collections.abc import Callable
from typing import Any

from dline_jupyter import compat
from dline_jupyter.kernel.tap import Queued

RESHOW_SECONDS = 0.8  # a view that is only being moved is back by then
ROLL_CALL_SECONDS = 0.5
LOST_SECONDS = 4.0
BATCH_SECONDS = 1.0  # the cells of one Run All arrive within this


class Presence:
    """Doubts the page when there is a reason to, and then asks it to answer.

    There is no steady heartbeat, so a laptop that sleeps or a tab in the background stops nothing.
    """

    def __init__(self, cell: str, client: str, stop: Callable[[], None]) -> None:
        self._cell = cell
        self._client = client
        self._stop = stop
        self._doubted_at: float | None = None
        self._reshow_at: float | None = None
        self._called_at = 0.0
        self._given_up = False
        self._queued: list[tuple[float, str]] = []  # cells that wait for the kernel: when each came, its id

    @property
    def in_doubt(self) -> bool:
        return self._doubted_at is not None

    def overhear(self, request: Queued) -> None:
        """Called for each request that reaches the busy kernel."""
        if request.kind == "execute_request":
            self._queued.append((time.monotonic(), request.id))
        if request.kind == "execute_request" and self._cell and request.cell == self._cell:
            self._doubted_at = time.monotonic()
            self.give_up()
        elif request.client != self._client or request.kind == "kernel_info_request":
            self._doubt()  # some page has just connected

    def view_closed(self) -> None:
        self._doubt()
        self._reshow_at = time.monotonic() + RESHOW_SECONDS

    def view_answered(self) -> None:
        if not self._given_up:
            self._doubted_at = self._reshow_at = None

    def check(self, call_roll: Callable[[], None], show_again: Callable[[], None], *, asking: bool) -> None:
        """Called often. Work goes on unseen, as any cell's does. Only a question can't do without a page."""
        now = time.monotonic()
        doubted_at = self._doubted_at
        if doubted_at is None or self._given_up:
            return
        if self._reshow_at and now >= self._reshow_at:
            self._reshow_at = None
            show_again()
        if now - self._called_at >= ROLL_CALL_SECONDS:
            self._called_at = now
            call_roll()
        if asking and now - doubted_at >= LOST_SECONDS:
            self.give_up()

    def give_up(self) -> None:
        if not self._given_up:
            self._given_up = True
            self._stop()

    def spare_later_cells(self, kernel: Any) -> None:
        """The stopped turn fails its cell, which drops all that are queued. Later ones must still run."""
        if self._given_up and self._doubted_at is not None and compat.can_stop_aborting(kernel):
            since = self._doubted_at - BATCH_SECONDS
            if first := next((id for at, id in self._queued if at >= since), None):
                compat.stop_aborting_at(kernel, first)

    def _doubt(self) -> None:
        if self._doubted_at is None:
            self._doubted_at = time.monotonic()
