"""Work on other threads: running it side by side, and stopping it.

The main thread is stopped by KeyboardInterrupt. That can arrive inside `threading.Event` or a `Future` and
leave its lock held for good. So this module uses only locks and queues that are written in C.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from dline_jupyter.errors import Stopped

POLL_SECONDS = 0.1  # a wait with no timeout can't be interrupted on Windows
WIND_DOWN_SECONDS = 0.7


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


class Inbox:
    """Where workers hand jobs to the thread that made it, which alone may ask the user."""

    def __init__(self) -> None:
        self._owner = threading.current_thread()
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def call[T](self, function: Callable[[], T], cancel: Cancel) -> T:
        """Have the owner call `function`, and wait for the result."""
        if threading.current_thread() is self._owner:
            return function()
        results: queue.SimpleQueue[list[T]] = queue.SimpleQueue()
        with cancel.calling(lambda: results.put([])):
            self._jobs.put(lambda: results.put([function()]))
            result = results.get()
        cancel.check()
        return result[0]

    def side_by_side[T](
        self,
        work: Sequence[Callable[[], T]],
        collect: Callable[[int, T], None],
        limit: int,
        cancel: Cancel,
        idle: Callable[[], None] = lambda: None,
    ) -> None:
        """Run `work`, `limit` at a time, and `collect` each result here with its index, as it comes.

        A failure or an interrupt sets `cancel`, and what has finished by then is still collected.
        `idle` is called here, now and then, while nothing comes.
        """
        waiting = deque(enumerate(work))
        results = deque[tuple[int, T]]()
        errors = list[BaseException]()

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
                    idle()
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
