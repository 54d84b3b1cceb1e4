"""Slowing down when the provider says that requests come too fast."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from dline_jupyter.concurrency import POLL_SECONDS, Cancel


class Throttle:
    """How many requests may be on their way. A rate limit halves that, and replies raise it again."""

    def __init__(self, most: int, cancel: Cancel) -> None:
        self._most = most
        self._width = float(most)
        self._busy = 0
        self._resumes_at = 0.0
        self._cancel = cancel
        self._changed = threading.Condition()

    @property
    def width(self) -> int:
        return int(self._width)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Wait for a turn to send. A block that ends without an error counts as a reply."""
        with self._changed:
            while (pause := self._resumes_at - time.monotonic()) > 0 or self._busy >= self.width:
                self._cancel.check()
                self._changed.wait(min(pause, POLL_SECONDS) if pause > 0 else POLL_SECONDS)
            self._busy += 1
        growth = 0.0
        try:
            yield
            growth = 1 / self._width
        finally:
            with self._changed:
                self._busy -= 1
                self._width = min(self._most, self._width + growth)
                self._changed.notify()

    def slow_down(self, seconds: float) -> None:
        with self._changed:
            now = time.monotonic()
            if now >= self._resumes_at:  # requests that were refused together count once
                self._width = max(1, self._width / 2)
            self._resumes_at = max(self._resumes_at, now + seconds)
