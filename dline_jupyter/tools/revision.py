"""Turning a file's bytes into a new text, while every line that stays keeps its exact bytes."""

import codecs
import difflib
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.text import REPLACEMENT, UNDECODED, seen

CONTEXT_LINES = 3
MAX_ALIGNMENT_STEPS = 5_000_000  # past this, a changed stretch is shown as replaced whole
USE_PYTHON = "Make the change with python, opening the file in its own encoding."


@dataclass(frozen=True)
class Revision:
    data: bytes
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
        old, new, most = self._old, self._new, min(ahi - alo, bhi - blo)
        if size := next((at for at in range(most) if old[alo + at] != new[blo + at]), most):
            return difflib.Match(alo, blo, size)
        if size := next((at for at in range(most) if old[ahi - at - 1] != new[bhi - at - 1]), most):
            return difflib.Match(ahi - size, bhi - size, size)
        self._steps += sum(1 + len(self.b2j.get(line, ())) for line in old[alo:ahi])
        if self._steps > MAX_ALIGNMENT_STEPS:
            return difflib.Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def current_text(data: bytes) -> str:
    return seen(data.removeprefix(codecs.BOM_UTF8))


def revise(data: bytes, text: str) -> Revision:
    """The file that reads as `text`, with the byte order mark, line ends and other encoding of `data`."""
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    raw = _lines(data.removeprefix(mark).decode(errors="surrogateescape"))
    old, new = _lines(current_text(data)), _lines(text.removeprefix("\ufeff") if mark else text)
    foreign = any(not line.isascii() and UNDECODED.search(line) for line in raw)
    lookalikes = _lookalikes(raw, old) if foreign else set()
    alignment = _Alignment(old, new)
    lines: list[str] = []
    added = removed = 0
    for tag, old_start, old_end, new_start, new_end in alignment.get_opcodes():
        if tag == "equal":
            lines += raw[old_start:old_end]
            continue
        added, removed = added + new_end - new_start, removed + old_end - old_start
        fresh = new[new_start:new_end]
        if foreign:
            if not lookalikes.isdisjoint(old[old_start:old_end]):
                raise ToolError(
                    f"The file is not UTF-8, and different lines in it read the same. {USE_PYTHON}"
                )
            fresh = _with_undecoded_bytes(fresh, "".join(raw[old_start:old_end]))
        for at, line in enumerate(fresh, old_start):
            # The line end of the line that it replaces, or else of the one before it.
            nearest = max(0, min(at, old_end - 1))
            ended = [line for line in raw[max(0, nearest - 1) : nearest + 1] if line.endswith("\n")]
            crlf = ended and ended[-1].endswith("\r\n") and not line.endswith("\r\n")
            lines.append(line.replace("\n", "\r\n") if crlf else line)
    hunks = "".join(_hunks(alignment, old, new))
    return Revision(mark + "".join(lines).encode(errors="surrogateescape"), hunks, added, removed)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="\n").readlines()  # splitlines would also break at U+2028 and form feeds


def _lookalikes(raw: list[str], read: list[str]) -> set[str]:
    """The lines that stand for more than one string of bytes, so that a change might hit the wrong one."""
    counts = Counter(dict(zip(raw, read, strict=True)).values())
    return {line for line, count in counts.items() if count > 1 and REPLACEMENT in line}


def _with_undecoded_bytes(lines: list[str], replaced: str) -> list[str]:
    """Put the bytes that read as replacement characters back, in order."""
    text = "".join(lines)
    first, *rest = text.split(REPLACEMENT)
    undecoded = UNDECODED.findall(replaced)
    new_characters = {character for character in text if not character.isascii()} - {REPLACEMENT, *replaced}
    if new_characters or len(rest) not in (0, len(undecoded)):
        raise ToolError(f"The file is not UTF-8, and this change would mix encodings in it. {USE_PYTHON}")
    return _lines(first + "".join(byte + part for byte, part in zip(undecoded, rest, strict=False)))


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
