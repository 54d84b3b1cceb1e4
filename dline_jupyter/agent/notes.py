"""What the user types while a turn runs."""

from collections import deque

from dline_jupyter.errors import LimitReached
from dline_jupyter.masking import mask

MAX_NOTE_CHARACTERS = 100_000


class Notes:
    """A queue that any thread adds to, and the turn's loop takes from before each request."""

    def __init__(self) -> None:
        self._waiting: deque[str] = deque()

    @property
    def waiting(self) -> list[str]:
        return list(self._waiting)

    def add(self, text: str) -> None:
        if len(text) > MAX_NOTE_CHARACTERS:
            raise LimitReached(f"A note is at most {MAX_NOTE_CHARACTERS:,} characters. Put it in a file.")
        if text.strip():
            self._waiting.append(mask(text.strip()))

    def take(self) -> list[str]:
        return [self._waiting.popleft() for _ in range(len(self._waiting))]
