"""A text stream that can be written to without end: it keeps the head and the tail, and no key."""

import io
import threading
from collections.abc import Callable

from dline_jupyter import keys
from dline_jupyter.tools.cutting import joined

STREAM_BYTES = 1024 * 1024
BATCH_CHARACTERS = 64 * 1024
LIVE_SECONDS = 0.1
LIVE_BYTES = 4_000  # the most that one live update carries


class Capture(io.TextIOBase):
    """Safe on any thread. `on_output` gets the newest text from a timer thread, and the rest on `finish`."""

    encoding = "utf-8"
    errors = "replace"

    def __init__(self, on_output: Callable[[str], None] | None = None, limit: int = STREAM_BYTES) -> None:
        self._on_output = on_output
        self._half = limit // 2
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._pending = io.StringIO(newline="")  # not yet redacted
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0
        self._live = b""
        self._shown = 0

    @property
    def truncated(self) -> bool:
        return self._total > 2 * self._half

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        with self._lock:
            for start in range(0, len(text), BATCH_CHARACTERS):
                self._pending.write(text[start : start + BATCH_CHARACTERS])
                if self._pending.tell() >= BATCH_CHARACTERS:
                    self._settle()
            if self._on_output and not self._timer:
                self._timer = threading.Timer(LIVE_SECONDS, self._show)
                self._timer.daemon = True
                self._timer.start()
        return len(text)

    def finish(self) -> str:
        """End the live updates, and return what was kept."""
        with self._lock:
            on_output, self._on_output = self._on_output, None
            timer = self._timer
        if timer:
            timer.cancel()
            if timer.is_alive():
                timer.join()
        with self._lock:
            self._settle(final=True)
            news = self._news()
            if self.truncated:
                text = joined(self._head, self._tail, self._total)
            else:
                text = (self._head + self._tail).decode()
        if on_output and news:
            on_output(news)
        return text

    def _settle(self, *, final: bool = False) -> None:
        text = keys.redact(self._pending.getvalue())
        end = len(text) if final else _start_of_unfinished_key(text)
        self._pending = io.StringIO(newline="")
        self._pending.write(text[end:])
        data = text[:end].encode(errors="replace")
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._half]
        self._total += len(data)
        self._live = (self._live + data)[-LIVE_BYTES:]

    def _news(self) -> str:
        skipped = self._total - self._shown > len(self._live)
        news, self._live, self._shown = self._live, b"", self._total
        return ("\n…\n" if skipped else "") + news.decode(errors="ignore")

    def _show(self) -> None:
        while True:
            with self._lock:
                self._settle()
                on_output = self._on_output
                if not (on_output and self._live):
                    self._timer = None
                    return
                news, timer = self._news(), self._timer
            # Outside the lock, so that a slow listener doesn't hold up the code that prints.
            on_output(news)
            if timer:
                timer.finished.wait(LIVE_SECONDS)


def _start_of_unfinished_key(text: str) -> int:
    """Where the text ends in what the next write might complete to a key."""
    start = len(text)
    for key in keys.known():
        for at in range(max(0, len(text) - len(key) + 1), start):
            if key.startswith(text[at:]):
                start = at
                break
    return start
