"""Turning a text into a new one: the diff, and the line ends that each line keeps."""

import difflib
import io
from collections.abc import Iterator
from dataclasses import dataclass

CONTEXT_LINES = 3
MAX_ALIGNMENT_STEPS = 5_000_000  # past this, a changed stretch is shown as replaced whole


@dataclass(frozen=True)
class Version:
    """A text, and the same lines as they may be shown."""

    text: str
    masked: str


@dataclass(frozen=True)
class Revision:
    text: str  # with the line ends of the original
    hunks: str
    added: int
    removed: int


class _Alignment(difflib.SequenceMatcher[str]):
    """Takes common starts and ends as they are, and bounds the search for the rest, which can be cubic."""

    b2j: dict[str, list[int]]

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new
        self._steps = 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        assert ahi is not None and bhi is not None
        old = self._old
        new = self._new
        most = min(ahi - alo, bhi - blo)
        if size := next((at for at in range(most) if old[alo + at] != new[blo + at]), most):
            return difflib.Match(alo, blo, size)
        if size := next((at for at in range(most) if old[ahi - at - 1] != new[bhi - at - 1]), most):
            return difflib.Match(ahi - size, bhi - size, size)
        self._steps += sum(1 + len(self.b2j.get(line, ())) for line in old[alo:ahi])
        if self._steps > MAX_ALIGNMENT_STEPS:
            return difflib.Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def with_plain_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def revise(original: str, old: Version, new: Version) -> Revision:
    """`old` is `original` with plain line ends. Every line that stays keeps its own end."""
    old_lines, new_lines = _lines(old.text), _lines(new.text)
    original_lines = old_lines if original == old.text else _lines(original)
    alignment = _Alignment(old_lines, new_lines)
    lines: list[str] = []
    added = removed = 0
    for tag, old_start, old_end, new_start, new_end in alignment.get_opcodes():
        if tag == "equal":
            lines += original_lines[old_start:old_end]
            continue
        added += new_end - new_start
        removed += old_end - old_start
        for at, line in enumerate(new_lines[new_start:new_end], old_start):
            end = _line_end(original_lines, max(0, min(at, old_end - 1)))
            lines.append(line if "\r" in line else line.replace("\n", end))
    shown_old = old_lines if old.masked == old.text else _lines(old.masked)
    shown_new = new_lines if new.masked == new.text else _lines(new.masked)
    hunks = "".join(_hunks(alignment, shown_old, shown_new))
    return Revision("".join(lines), hunks, added, removed)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()  # splitlines would also break at U+2028 and form feeds


def _line_end(lines: list[str], at: int) -> str:
    """That of the line at this index, or else of the one before it."""
    for line in reversed(lines[max(0, at - 1) : at + 1]):
        if end := line[len(line.rstrip("\r\n")) :]:
            return end
    return "\n"


def _hunks(alignment: _Alignment, old: list[str], new: list[str]) -> Iterator[str]:
    for group in alignment.get_grouped_opcodes(CONTEXT_LINES):
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            sides = [(" " if tag == "equal" else "-", old[old_start:old_end])]
            for sign, lines in sides if tag == "equal" else [*sides, ("+", new[new_start:new_end])]:
                for line in lines:
                    yield sign + (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
