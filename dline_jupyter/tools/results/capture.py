"""Output without end, of which the head and the tail are kept, with secrets masked."""

import re
import threading
from collections.abc import Callable

from dline_jupyter import masking
from dline_jupyter.tools.cutting import MARK, size

STREAM_BYTES = 1024 * 1024
BATCH_CHARACTERS = 64 * 1024
LIVE_SECONDS = 0.1
LIVE_BYTES = 4_000  # the most that one live update carries
MARGIN_BYTES = LIVE_BYTES + masking.CONTEXT_CHARACTERS  # kept beyond each cut, so as to mask across it
MAX_WORD_CHARACTERS = 200


class Capture:
    """One stream of a running call. Any thread may write. `on_output` gets what `show` finds new."""

    def __init__(self, on_output: Callable[[str], None], limit: int = STREAM_BYTES) -> None:
        self._on_output = on_output
        self._half = limit // 2
        self._lock = threading.RLock()
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0
        self._shown = 0

    @property
    def truncated(self) -> bool:
        return self._total > 2 * self._half

    def write(self, text: str) -> int:
        kept = self._half + MARGIN_BYTES
        with self._lock:
            for start in range(0, len(text), BATCH_CHARACTERS):
                data = text[start : start + BATCH_CHARACTERS].encode(errors="replace")
                room = kept - len(self._head)
                self._total += len(data)
                self._head += data[:room]
                self._tail += data[room:]
                del self._tail[:-kept]
        return len(text)

    def show(self, *, final: bool = False) -> None:
        """Pass on the newest output. A last word waits, since the next write may make a secret of it."""
        with self._lock:
            total = self._total
            recent = (self._head[-MARGIN_BYTES:] + self._tail[-MARGIN_BYTES:])[-MARGIN_BYTES:]
        if not (unseen := total - self._shown):
            return
        before, new = _split(recent, max(0, len(recent) - min(unseen, LIVE_BYTES)))
        waiting = "" if final else _last_word(new)
        self._shown = total - size(waiting)
        if news := _masked(before, new.removesuffix(waiting), waiting):
            self._on_output(f"\n…\n{news}" if unseen > LIVE_BYTES else news)

    def finish(self) -> str:
        """Show the rest, and return what was kept."""
        self.show(final=True)
        with self._lock:
            data, total = self._head + self._tail, self._total
        if not self.truncated:
            return masking.mask(data.decode(errors="ignore"))
        head, after = _split(data[: self._half + MARGIN_BYTES], self._half)
        before, tail = _split(data[-self._half - MARGIN_BYTES :], -self._half)
        return (
            _masked("", head, after)
            + MARK.format(total - size(head) - size(tail))
            + _masked(before, tail, "")
        )


def _split(data: bytearray, at: int) -> tuple[str, str]:
    return data[:at].decode(errors="ignore"), data[at:].decode(errors="ignore")


def _last_word(text: str) -> str:
    word = re.split(r"\s", text[-MAX_WORD_CHARACTERS:])[-1]
    return word if re.search("[A-Za-z]", word) else ""


def _masked(before: str, text: str, after: str) -> str:
    whole = before + text + after
    return masking.covered(whole, masking.find(whole), len(before), len(before) + len(text))
