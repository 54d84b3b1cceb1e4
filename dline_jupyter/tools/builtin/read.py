"""The `read` tool."""

import os
from typing import Annotated, BinaryIO

import msgspec

from dline_jupyter.messages import Outcome
from dline_jupyter.tools import images
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.files import ipynb, tables
from dline_jupyter.tools.files.pages import Check, page
from dline_jupyter.tools.files.places import Area, Place, access_to_read, explained, locate, open_regular
from dline_jupyter.tools.files.text import MAX_CHECKED_BYTES, diagnostics, encoding_note, opened_as_text

DEFAULT_LINES = 2_000
MAX_ENTRIES = 500


class _Arguments(msgspec.Struct):
    path: str
    offset: Annotated[int, msgspec.Meta(description="First line, from 1. Negative: from the end.")] = 1
    limit: Annotated[int, msgspec.Meta(ge=1, description="Most lines to return.")] = DEFAULT_LINES


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    place = locate(arguments.path, scope.directory, scope.host.starting_folder)

    def run() -> Outcome:
        with explained(place.name):
            if place.path.is_dir():
                return Outcome(listing(place, MAX_ENTRIES))
            with open_regular(place.path, place.name) as file:
                if place.path.suffix.lower() in images.SUFFIXES:
                    return _picture(file, place.name)
                if schema := tables.of_file(place.path, place.name):
                    return Outcome(schema)
                problem = diagnostics(file.read(MAX_CHECKED_BYTES + 1), place.name)
                file.seek(0)
                wanted = arguments.offset, arguments.limit
                text = lines(file, place.name, *wanted, scope.share(), scope.cancel.check)
        return Outcome(f"{text}\n{problem}" if problem else text)

    title = "List the working directory" if place.path == scope.directory else f"Read {place.name}"
    return Action(access_to_read(place, scope), title, run, place.name)


def listing(place: Place, most: int) -> str:
    area = Area(place.path)
    with os.scandir(place.path) as entries:
        names = sorted(
            f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name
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


def lines(
    file: BinaryIO, name: str, offset: int, limit: int, room: int | None, check: Check = lambda: None
) -> str:
    """A page of a text file or a notebook."""
    if ipynb.is_notebook(name):
        return page(ipynb.opened_as_cells(file, name, "short"), offset, limit, room, check)
    with opened_as_text(file, name) as text:
        parts = page(text, offset, limit, room, check), encoding_note(text.encoding)
    return "\n".join(filter(None, parts))


TOOL = typed_tool(
    "read",
    "Read a text file as numbered lines (number, tab, text), with any syntax error. A notebook reads as "
    "cells, an image as an image, a directory as a list, Parquet, Excel and SQLite as their columns. "
    "Paths are relative to the working directory. "
    "Glance at data files with a small limit, and load them with python.",
    _Arguments,
    _prepare,
    subject="path",
    replay="reread",
    previewed=False,
    for_subagents=True,
)
