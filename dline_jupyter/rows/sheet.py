"""The answers of a job so far."""

import threading
import time
from collections import Counter
from typing import Any

from dline_jupyter.events import RowsProgress, Spend

MAX_SHOWN_CAUSES = 3


class Sheet:
    """Owns each row's value or error, and the counts that progress shows. Any thread may write to it."""

    def __init__(self, size: int) -> None:
        self.values: list[Any] = [None] * size
        self.errors: dict[int, str] = {}
        self.answered = 0
        self.stored = 0  # of the answered, those that an earlier run had finished
        self._empty = 0
        self._unsent = 0
        self._causes: Counter[str] = Counter()
        self._began = time.monotonic()
        self._lock = threading.Lock()

    def answer(self, position: int, value: Any, *, is_stored: bool = False) -> None:
        with self._lock:
            self.values[position] = value
            self.answered += 1
            self.stored += is_stored

    def fail(self, positions: list[int], cause: str) -> None:
        with self._lock:
            self.errors.update(dict.fromkeys(positions, cause))
            self._causes[cause] += len(positions)

    def skip_empty(self, position: int) -> None:
        self.errors[position] = "The row is empty, so it was not sent."
        self._empty += 1

    def leave(self, positions: list[int], reason: str) -> None:
        self.errors.update(dict.fromkeys(positions, f"Not asked. {reason}"))
        self._unsent += len(positions)

    def progress(self, spend: Spend, note: str, *, is_over: bool) -> RowsProgress:
        with self._lock:
            return RowsProgress(
                total=len(self.values),
                answered=self.answered,
                stored=self.stored,
                empty=self._empty,
                failed=len(self.errors) - self._empty - self._unsent,
                spend=spend,
                seconds=time.monotonic() - self._began,
                causes=tuple(self._causes.most_common(MAX_SHOWN_CAUSES)),
                note=note,
                is_over=is_over,
            )
