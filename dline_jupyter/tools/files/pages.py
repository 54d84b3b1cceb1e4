"""A page of numbered lines from a text of any size, in bounded memory."""

from collections.abc import Callable, Iterator
from typing import TextIO

from dline_jupyter.context import tokens
from dline_jupyter.masking import CONTEXT_CHARACTERS, mask
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.cutting import size

PAGE_BYTES = 56_000
LINE_CHARACTERS = 2_000
HINT_TOKENS = 120
LEAD_LINES = 200  # masked with the page, which may begin in the middle of a private key
BLOCK_CHARACTERS = 1024 * 1024
MAX_SCANNED_CHARACTERS = 4 * 1024**3  # to reach an offset, or the end of a line
MAX_COUNTED_CHARACTERS = 16 * 1024**2  # how far ahead lines are counted for the hint
UNDECODED = "\ufffd"

type Check = Callable[[], None]


def page(text: TextIO, offset: int, limit: int, room: int | None, check: Check = lambda: None) -> str:
    """Numbered lines within `room` tokens, and a hint for the rest. `check` is called during long scans."""
    if offset < 0:
        offset += _skip(text, None, check) + 1
        text.seek(0)
    offset = max(offset, 1)
    # One line asked for alone may fill the page.
    width = PAGE_BYTES if limit == 1 else LINE_CHARACTERS
    lines = _masked_lines(text, offset, limit, width, check)
    rows = list(_rows(lines, offset, width, room))
    shown = lines[: len(rows)]
    last = offset + len(rows) - 1
    if any(len(line) > width for line in shown):
        cure = "Use python for the rest" if limit == 1 else "Read one with limit=1 to see more of it"
        rows.append(f"[Lines that end in … were cut at {width:,} characters. {cure}.]")
    if any(UNDECODED in line for line in shown):
        rows.append(f"[{UNDECODED} stands for bytes that are not valid in the file's encoding.]")
    rest = text.read(MAX_COUNTED_CHARACTERS)
    if rest or len(shown) < len(lines):
        total = offset - 1 + len(lines) + _count(rest)
        about = f"over {total}" if len(rest) == MAX_COUNTED_CHARACTERS else total
        rows.append(f"[Lines {offset}-{last} of {about}. Use offset={last + 1} for more.]")
    return "\n".join(rows) or "(empty file)"


def _masked_lines(text: TextIO, offset: int, limit: int, width: int, check: Check) -> list[str]:
    """The lines from `offset` on that a page might hold."""
    passed = _skip(text, max(0, offset - 1 - LEAD_LINES), check)
    lead: list[str] = []
    while passed + len(lead) < offset - 1 and (line := _line(text, LINE_CHARACTERS, check)) is not None:
        lead.append(line)
    lines: list[str] = []
    characters = 0
    while len(lines) < limit and characters <= PAGE_BYTES and (line := _line(text, width, check)) is not None:
        lines.append(line)
        characters += min(len(line), width) + 1
    if not lines and (passed or lead):
        raise ToolError(f"The file has only {passed + len(lead):,} lines. Use a smaller offset.")
    return mask("\n".join([*lead, *lines])).split("\n")[len(lead) :] if lines else []


def _line(text: TextIO, width: int, check: Check) -> str | None:
    """The next line, or enough of its start to mask `width` characters. None at the end."""
    line = text.readline(width + CONTEXT_CHARACTERS)
    if line and not line.endswith("\n"):
        _skip(text, 1, check)
    return line.removesuffix("\n") if line else None


def _rows(lines: list[str], offset: int, width: int, room: int | None) -> Iterator[str]:
    """As many of the lines as fit, and the first in any case."""
    used_bytes = used_tokens = 0
    for number, line in enumerate(lines, offset):
        row = f"{number}\t{line[:width]}…" if len(line) > width else f"{number}\t{line}"
        used_bytes += size(row) + 1
        if room is not None and room < PAGE_BYTES + HINT_TOKENS:
            used_tokens += tokens.count(f"{row}\n")
        is_full = used_bytes > PAGE_BYTES or (room is not None and used_tokens > room - HINT_TOKENS)
        if is_full and number > offset:
            return
        yield row


def _count(text: str) -> int:
    is_unfinished = bool(text) and not text.endswith("\n")
    return text.count("\n") + is_unfinished


def _skip(text: TextIO, lines: int | None, check: Check) -> int:
    """Move past this many lines, or all. Returns how many there were."""
    passed = scanned = 0
    block = ""
    while passed != lines:
        check()
        if scanned > MAX_SCANNED_CHARACTERS:
            raise ToolError(f"That is over {MAX_SCANNED_CHARACTERS:,} characters into the file. Use python.")
        # No more characters than there are lines to go, so that it can't overshoot.
        left = BLOCK_CHARACTERS if lines is None else min(lines - passed - 1, BLOCK_CHARACTERS)
        if not (more := text.read(left) + text.readline(BLOCK_CHARACTERS)):
            return passed + _count(block[-1:].strip("\n"))
        block = more
        scanned += len(block)
        passed += block.count("\n")
    return passed
