"""The `read` tool."""

import io
import os
from collections.abc import Callable
from typing import Annotated, BinaryIO

import msgspec

from dline_jupyter import keys
from dline_jupyter.context import tokens
from dline_jupyter.messages import Outcome
from dline_jupyter.tools import images
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.cutting import clip, size
from dline_jupyter.tools.files import Area, Place, access_to_read, explained, locate, open_regular
from dline_jupyter.tools.text import MAX_CHECKED_BYTES, diagnostics, opened_as_text, seen

DEFAULT_LINES = 2_000
PAGE_BYTES = 56_000
LINE_CHARACTERS = 2_000
BLOCK_BYTES = 1024 * 1024
MAX_SCANNED_BYTES = 4 * 1024**3  # to reach an offset, or the end of a line
MAX_COUNTED_BYTES = 16 * 1024**2  # how far ahead lines are counted for the hint
HINT_TOKENS = 120
MAX_ENTRIES = 500


class Arguments(msgspec.Struct):
    path: str
    offset: Annotated[int, msgspec.Meta(description="First line, from 1. Negative: from the end.")] = 1
    limit: Annotated[int, msgspec.Meta(ge=1, description="Most lines to return.")] = DEFAULT_LINES


def _prepare(arguments: Arguments, scope: Scope) -> Action:
    place = locate(arguments.path, scope.directory)

    def run() -> Outcome:
        with explained(place.name):
            if place.path.is_dir():
                return Outcome(listing(place, MAX_ENTRIES))
            with open_regular(place.path, place.name) as file:
                if place.path.suffix.lower() in images.SUFFIXES:
                    return _picture(file, place.name)
                problem = diagnostics(file.read(MAX_CHECKED_BYTES + 1), place.name)
                file.seek(0)
                lines = opened_as_text(file, place.name)
                text = page(lines, arguments.offset, arguments.limit, scope.share(), scope.cancel.check)
        return Outcome(f"{text}\n{problem}" if problem else text)

    title = "List the working directory" if place.path == scope.directory else f"Read {place.name}"
    return Action(access_to_read(place, scope), title, run, place.name)


def listing(place: Place, most: int) -> str:
    area = Area(place.path)
    with os.scandir(place.path) as entries:
        names = sorted(
            entry.name + "/" * entry.is_dir(follow_symlinks=False)
            for entry in entries
            if not entry.name.startswith(".") and not area.is_dlines(entry.path)
        )
    more = [f"[{len(names) - most:,} more. Use search to find one.]"] if len(names) > most else []
    return "\n".join(
        [f"{place.name} is a directory, which holds:" if names else "(empty directory)", *names[:most], *more]
    )


def _picture(file: BinaryIO, name: str) -> Outcome:
    if os.fstat(file.fileno()).st_size > images.MAX_FILE_BYTES:
        raise ToolError(f"{name} is over {images.MAX_FILE_BYTES:,} bytes. Make a smaller copy with python.")
    image = images.load(file.read())
    return Outcome(f"{name}, shown at {image.width}×{image.height} pixels", images=(image,))


def page(
    file: BinaryIO, offset: int, limit: int, room: int | None, check: Callable[[], None] = lambda: None
) -> str:
    """Numbered lines within `room` tokens, and a hint for the rest. `check` is called during long scans."""
    if offset < 0:
        start = file.tell()
        offset += _skip(file, None, check) + 1
        file.seek(start)
    offset = max(offset, 1)
    passed = _skip(file, offset - 1, check)
    # One line asked for alone may fill the page.
    width = PAGE_BYTES if limit == 1 else LINE_CHARACTERS
    longest_key = max(map(len, keys.known()), default=0)
    rows: list[str] = []
    used_bytes = used_tokens = 0
    clipped = more = False
    while data := file.readline(4 * (width + longest_key + 1)):
        line = seen(data).removesuffix("\n")
        row = f"{offset + len(rows)}\t{clip(line, width) if len(line) > width else line}"
        used_bytes += size(row) + 1
        if room is not None and room < PAGE_BYTES + HINT_TOKENS:
            used_tokens += tokens.count(f"{row}\n")
        full = used_bytes > PAGE_BYTES or (room is not None and used_tokens > room - HINT_TOKENS)
        if not data.endswith(b"\n"):
            _skip(file, 1, check)
        if more := bool(rows) and (full or len(rows) == limit):
            break
        rows.append(row)
        clipped |= len(line) > width
    if not rows and passed:
        raise ToolError(f"The file has only {passed:,} lines. Use a smaller offset.")
    last = offset + len(rows) - 1
    if clipped:
        cure = "Use python for the rest" if limit == 1 else "Read one with limit=1 to see more of it"
        rows.append(f"[Lines that end in … were cut at {width:,} characters. {cure}.]")
    if more:
        rest = file.read(MAX_COUNTED_BYTES)
        left = rest.count(b"\n") + (rest[-1:] not in b"\n")
        total = f"{'over ' * (len(rest) == MAX_COUNTED_BYTES)}{last + 1 + left}"
        rows.append(f"[Lines {offset}-{last} of {total}. Use offset={last + 1} for more.]")
    return "\n".join(rows) or "(empty file)"


def _skip(file: BinaryIO, lines: int | None, check: Callable[[], None]) -> int:
    """Move past this many lines, or all, in bounded memory. Returns how many there were."""
    passed = scanned = 0
    unfinished = False
    while passed != lines and (block := file.read(BLOCK_BYTES)):
        check()
        if (scanned := scanned + len(block)) > MAX_SCANNED_BYTES:
            raise ToolError(f"That is over {MAX_SCANNED_BYTES:,} bytes into the file. Use python or bash.")
        ends = block.count(b"\n")
        if lines is not None and passed + ends >= lines:
            file.seek(-len(block.split(b"\n", lines - passed)[-1]), io.SEEK_CUR)
            return lines
        passed += ends
        unfinished = not block.endswith(b"\n")
    return passed + unfinished


TOOL = typed_tool(
    "read",
    "Read a text file as numbered lines (number, tab, text), with any syntax error. A notebook reads as "
    "cells, an image as an image, a directory as a list. Paths are relative to the working directory. "
    "Glance at data files with a small limit, and load them with python.",
    Arguments,
    _prepare,
    previewed=False,
)
