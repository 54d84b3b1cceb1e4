"""Writes from many threads that share transactions, since each commit waits for the disk."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from dline_jupyter.archive.database import Database


@dataclass
class _Write:
    run: Callable[[], None]
    is_over: bool = False
    error: Exception | None = None


class GroupCommit:
    """A function that returns once its write is committed, along with any others that were waiting."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[_Write] = deque()
        self._lock = threading.Lock()

    def __call__(self, run: Callable[[], None]) -> None:
        self._waiting.append(write := _Write(run))
        with self._lock:
            if not write.is_over:
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        if write.error:
            raise write.error

    def _commit(self, writes: list[_Write]) -> None:
        failure = None
        try:
            with self._database.transaction():
                for write in writes:
                    write.run()
        except Exception as error:
            failure = error
        for write in writes:
            write.error = failure
            write.is_over = True
