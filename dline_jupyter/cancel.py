"""Stopping work on other threads. The main thread is stopped by KeyboardInterrupt."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dline_jupyter.errors import Stopped


class Cancel:
    """A one-way switch that workers check, sleep on, or hang their clean-up on."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []

    def set(self) -> None:
        with self._lock:
            self._event.set()
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            callback()

    def check(self) -> None:
        self.sleep(0)

    def sleep(self, seconds: float) -> None:
        """Wait, or raise Stopped as soon as the switch is set."""
        if self._event.wait(seconds):
            raise Stopped("Stopped.")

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
