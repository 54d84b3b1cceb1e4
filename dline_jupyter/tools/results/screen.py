"""Printed text as it ends up on a screen: with no colour codes, and with each progress bar's last frame."""

import re

MAX_LINE_CHARACTERS = 64 * 1024
CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
UP = "\x1b[A"  # with which tqdm returns from an inner bar
REDRAW = re.compile(r"\r|\x08{2,}")


class Screen:
    """Holds back the line that is being written, since that may yet be drawn over.

    With `bars_only`, only a line with a percentage can be: a command may print a file whose lines end in CR.
    """

    def __init__(self, *, bars_only: bool = False) -> None:
        self._bars_only = bars_only
        self._line = ""

    def feed(self, text: str) -> str:
        """Returns the text that can no longer change."""
        done, newline, self._line = (self._line + text).rpartition("\n")
        done += newline
        if _has_controls(done):
            done = "".join(map(self._settled, done.split("\n")[:-1]))
        if len(self._line) > MAX_LINE_CHARACTERS:
            *earlier, last = self._line.rsplit("\r", 2)
            self._line = "\r".join([*earlier[-1:], last]) if self._is_redrawn(self._line) else self._line
        return done + self.flush() if len(self._line) > MAX_LINE_CHARACTERS else done

    def flush(self) -> str:
        line, self._line = self._line, ""
        return self._settled(line).removesuffix("\n") if _has_controls(line) else line

    def _is_redrawn(self, line: str) -> bool:
        return not self._bars_only or "%" in line

    def _settled(self, line: str) -> str:
        end = "\r\n" if line.endswith("\r") and not REDRAW.search(line[:-1]) else "\n"
        if not self._is_redrawn(line):
            return CODES.sub("", line) + "\n"
        frames = (CODES.sub("", frame.rpartition(UP)[2]) for frame in reversed(REDRAW.split(line)))
        last = next(filter(None, frames), "")
        return "" if UP in line and not last else last + end


def _has_controls(text: str) -> bool:
    return "\r" in text or "\x1b" in text or "\x08" in text
