"""Stopping work on other threads. The main thread is stopped by KeyboardInterrupt.

That can arrive inside `threading.Event` or a `Future` and leave its lock held for good. So this module and
`threads` use only locks and queues that are written in C.
"""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dline_jupyter.errors import Stopped


class Cancel:
    """A one-way switch that workers check, sleep on, or hang their clean-up on."""

    def __init__(self) -> None:
        self._is_set = False
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []

    def set(self) -> None:
        with self._lock:
            self._is_set = True
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            callback()

    def check(self) -> None:
        if self._is_set:
            raise Stopped("Stopped.")

    def sleep(self, seconds: float) -> None:
        """Wait, or raise Stopped as soon as the switch is set."""
        alarm: queue.SimpleQueue[None] = queue.SimpleQueue()
        with self.calling(lambda: alarm.put(None)), suppress(queue.Empty):
            alarm.get(timeout=max(0, seconds))
        self.check()

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Call `callback`, on the cancelling thread, if the switch is set while the block runs."""
        with self._lock:
            self.check()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                if callback in self._callbacks:
                    self._callbacks.remove(callback)
