"""Getting work done on the thread that runs a turn, the only one that may ask the user."""

import queue
import threading
from collections.abc import Callable
from typing import TypeVar

from dline_jupyter.cancel import Cancel

POLL_SECONDS = 0.1

T = TypeVar("T")


class Inbox:
    def __init__(self) -> None:
        self._owner = threading.current_thread()
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def post(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)

    def call(self, function: Callable[[], T], cancel: Cancel) -> T:
        """Have the owner call `function`, and wait for the result."""
        if threading.current_thread() is self._owner:
            return function()
        results: list[T] = []
        done = threading.Event()

        def job() -> None:
            results.append(function())
            done.set()

        with cancel.calling(done.set):
            self.post(job)
            done.wait()
        cancel.check()
        return results[0]

    def serve(self, until: Callable[[], bool], cancel: Cancel) -> None:
        while not until():
            cancel.check()
            try:
                # A wait with no timeout can't be interrupted on Windows.
                job = self._jobs.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            job()
