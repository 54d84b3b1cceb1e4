"""Output without end, of which the head and the tail are kept, with secrets masked."""

import re
import threading
from collections.abc import Callable

from dline_jupyter import masking
from dline_jupyter.tools.cutting import MARK, size
from dline_jupyter.tools.results.screen import Screen

STREAM_BYTES = 1024 * 1024
BATCH_CHARACTERS = 64 * 1024
LIVE_SECONDS = 0.1
LIVE_BYTES = 4_000  # the most that one live update carries
MARGIN_BYTES = LIVE_BYTES + masking.CONTEXT_CHARACTERS  # kept beyond each cut, so as to mask across it
MAX_WORD_CHARACTERS = 200


class Capture:
    """One stream of a running call. Any thread may write. `on_output` gets what `show` finds new."""

    def __init__(
        self, on_output: Callable[[str], None], limit: int = STREAM_BYTES, *, bars_only: bool = False
    ) -> None:
        """`bars_only` is as for `Screen`."""
        self.truncated = False
        self._on_output = on_output
        self._half = limit // 2
        self._lock = threading.RLock()
        self._screen = Screen(bars_only=bars_only)
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0
        self._recent = bytearray()  # as it was written, for a view that redraws its own bars
        self._unseen = 0

    def write(self, text: str) -> int:
        with self._lock:
            for start in range(0, len(text), BATCH_CHARACTERS):
                batch = text[start : start + BATCH_CHARACTERS]
                self._keep(self._screen.feed(batch))
                data = batch.encode(errors="replace")
                self._unseen += len(data)
                self._recent += data
                del self._recent[:-MARGIN_BYTES]
        return len(text)

    def show(self, *, final: bool = False) -> None:
        """Pass on the newest output. A last word waits, since the next write may make a secret of it."""
        with self._lock:
            if not (unseen := self._unseen):
                return
            before, new = _split(self._recent, max(0, len(self._recent) - min(unseen, LIVE_BYTES)))
            waiting = "" if final else _last_word(new)
            self._unseen = size(waiting)
        if news := _masked(before, new.removesuffix(waiting), waiting):
            self._on_output(f"\n…\n{news}" if unseen > LIVE_BYTES else news)

    def take(self) -> str:
        """What was kept so far. The stream then starts afresh."""
        self.show(final=True)
        with self._lock:
            self._keep(self._screen.flush())
            data = self._head + self._tail
            total = self._total
            self._head.clear()
            self._tail.clear()
            self._total = 0
        if total <= 2 * self._half:
            return masking.mask(data.decode(errors="ignore"))
        head, after = _split(data[: self._half + MARGIN_BYTES], self._half)
        before, tail = _split(data[-self._half - MARGIN_BYTES :], -self._half)
        return (
            _masked("", head, after)
            + MARK.format(total - size(head) - size(tail))
            + _masked(before, tail, "")
        )

    def _keep(self, text: str) -> None:
        kept = self._half + MARGIN_BYTES
        data = text.encode(errors="replace")
        room = kept - len(self._head)
        self._total += len(data)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-kept]
        self.truncated = self.truncated or self._total > 2 * self._half


def _split(data: bytearray, at: int) -> tuple[str, str]:
    return data[:at].decode(errors="ignore"), data[at:].decode(errors="ignore")


def _last_word(text: str) -> str:
    word = re.split(r"\s", text[-MAX_WORD_CHARACTERS:])[-1]
    return word if re.search("[A-Za-z]", word) else ""


def _masked(before: str, text: str, after: str) -> str:
    whole = before + text + after
    return masking.covered(whole, masking.find(whole), len(before), len(before) + len(text))
