"""Work side by side, directed by the thread that runs a turn: the only one that may ask the user."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from dline_jupyter.cancel import Cancel

POLL_SECONDS = 0.1  # a wait with no timeout can't be interrupted on Windows
WIND_DOWN_SECONDS = 0.7

T = TypeVar("T")


class Inbox:
    """Belongs to the thread that made it, which serves it while it waits for its workers."""

    def __init__(self) -> None:
        self._owner = threading.current_thread()
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def call(self, function: Callable[[], T], cancel: Cancel) -> T:
        """Have the owner call `function`, and wait for the result."""
        if threading.current_thread() is self._owner:
            return function()
        results: queue.SimpleQueue[list[T]] = queue.SimpleQueue()
        with cancel.calling(lambda: results.put([])):
            self._jobs.put(lambda: results.put([function()]))
            result = results.get()
        cancel.check()
        return result[0]

    def side_by_side(
        self, work: Sequence[Callable[[], T]], collect: Callable[[int, T], None], limit: int, cancel: Cancel
    ) -> None:
        """Run `work`, `limit` at a time, and `collect` each result here with its index, as it comes.

        A failure or an interrupt sets `cancel`, and what has finished by then is still collected.
        """
        waiting, results, errors = deque(enumerate(work)), deque[tuple[int, T]](), list[BaseException]()

        def worker() -> None:
            while True:
                try:
                    index, function = waiting.popleft()
                except IndexError:
                    return
                try:
                    cancel.check()
                    results.append((index, function()))
                except BaseException as error:
                    errors.append(error)
                self._jobs.put(lambda: None)  # wakes the owner

        count = min(limit, len(work))
        threads = [threading.Thread(target=worker, name="dline-worker", daemon=True) for _ in range(count)]
        try:
            for thread in threads:
                thread.start()
            for _ in work:
                while not (results or errors):
                    self._serve_one(cancel)
                if errors:
                    raise errors[0]
                collect(*results.popleft())
        except BaseException:
            cancel.set()
            deadline = time.monotonic() + WIND_DOWN_SECONDS
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(0, deadline - time.monotonic()))
            while results:
                collect(*results.popleft())
            raise
        for thread in threads:
            thread.join()

    def _serve_one(self, cancel: Cancel) -> None:
        cancel.check()
        with suppress(queue.Empty):
            self._jobs.get(timeout=POLL_SECONDS)()
