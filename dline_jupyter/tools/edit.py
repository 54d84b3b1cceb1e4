"""The `write` and `edit` tools."""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec

from dline_jupyter import keys
from dline_jupyter.messages import Change, Outcome
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Access, Action, Scope, ToolError
from dline_jupyter.tools.cutting import clip
from dline_jupyter.tools.files import Place, explained, locate, open_regular, write_atomically
from dline_jupyter.tools.revision import current_text, revise
from dline_jupyter.tools.text import diagnostics, refuse_binary

MAX_FILE_BYTES = 20_000_000
MAX_LISTED_MATCHES = 10
HINT_CHARACTERS = 1_500
WRITE_BITS = 0o222  # root, as which many kernels run, has access even without them


class Write(msgspec.Struct):
    path: str
    content: str


class Edit(msgspec.Struct):
    path: str
    old: str
    new: str


def _write(arguments: Write, scope: Scope) -> Action:
    return _action("Write", arguments.path, lambda text, name: arguments.content, arguments.content, scope)


def _edit(arguments: Edit, scope: Scope) -> Action:
    old, new = (text.replace("\r\n", "\n") for text in (arguments.old, arguments.new))
    if not old:
        raise ToolError("`old` is empty. Give the text to replace, or use write for a whole file.")
    if old == new:
        raise ToolError("`old` and `new` are the same, so nothing would change.")

    def edited(text: str | None, name: str) -> str:
        if text is None:
            raise ToolError(f"{name} does not exist. Use search to find it, or write to create it.")
        at = _only_match(text, old, name)
        return text[:at] + new + text[at + len(old) :]

    return _action("Edit", arguments.path, edited, f"Replace:\n{old}\n\nWith:\n{new}", scope)


def _only_match(text: str, old: str, name: str) -> int:
    starts: list[int] = []
    while len(starts) <= MAX_LISTED_MATCHES and (at := text.find(old, starts[-1] + 1 if starts else 0)) >= 0:
        starts.append(at)
    if not starts:
        raise ToolError(f"`old` was not found in {name}. {_hint(text, old, name)}")
    if len(starts) > 1:
        lines = ", ".join(str(text.count("\n", 0, at) + 1) for at in starts[:MAX_LISTED_MATCHES])
        more = " and more" * (len(starts) > MAX_LISTED_MATCHES)
        raise ToolError(
            f"`old` matches more than once in {name}, at lines {lines}{more}. "
            "Include more of the surrounding text, so that it matches once."
        )
    return starts[0]


def _hint(text: str, old: str, name: str) -> str:
    if name.endswith(".ipynb"):
        return (
            "On disk a notebook is JSON, not the cells that read shows. Change it with python and nbformat."
        )
    if keys.MASK in old:
        return f"{keys.MASK} stands for a key that is hidden from you. Leave it out of `old`."
    if re.match(r"\d+\t", old):
        return "Leave out the line numbers that read shows."
    wanted = old.strip().split("\n")
    lines = keys.redact(text).split("\n")  # or the hint would tell a key letter by letter
    squeezed, squeezed_wanted = (
        "\n".join("".join(line.split()) for line in part) for part in (lines, wanted)
    )
    if squeezed_wanted and (at := squeezed.find(squeezed_wanted)) >= 0:
        first = squeezed.count("\n", 0, at)
        actual = clip("\n".join(lines[first : first + len(wanted)]), HINT_CHARACTERS)
        return f"Only the whitespace differs at line {first + 1}, where the file has:\n{actual}"
    return "Read the file again and copy the text exactly."


def _action(
    verb: str, path: str, rewrite: Callable[[str | None, str], str], asked: str, scope: Scope
) -> Action:
    place = locate(path, scope.directory)
    access: Access = "edit" if place.ordinary else "run"
    title = f"{verb} {place.name}"
    try:
        before = _contents(place)
        data, change = _planned(place, before, rewrite)
    except ToolError as error:
        if place.ordinary:
            raise
        message = str(error)

        def refuse() -> Outcome:
            raise ToolError(message)

        # Even "not found" says something of a file that is not free to read, so it waits for approval.
        return Action(access, title, refuse, asked)

    def run() -> Outcome:
        if locate(path, scope.directory) != place or _contents(place) != before:
            raise ToolError(f"{place.name} changed in the meantime, so nothing was written. Read it again.")
        if data != before:
            with explained(place.name):
                place.path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(place.path, data)
        done = "Created" if before is None else "No change to" if data == before else "Changed"
        summary = f"{done} {place.name}: +{change.added} -{change.removed} lines"
        notes = diagnostics(data, place.name), _stale_import(place) if data != before else ""
        return Outcome("\n".join(filter(None, (summary, *notes))), change=change, basis=(change.after,))

    return Action(access, title, run, change.diff, "diff")


def _stale_import(place: Place) -> str:
    """Without this, the old code fails again under a traceback that shows the new lines."""
    if place.path.suffix != ".py":
        return ""
    for name, module in sys.modules.copy().items():
        file = inspect.getattr_static(module, "__file__", None)  # plain access would wake a lazy module
        if isinstance(file, str) and file.endswith(place.path.name) and Path(file).resolve() == place.path:
            return (
                f"The kernel still runs the {name} that it imported earlier. "
                "To use this change there, importlib.reload it and import its names again."
            )
    return ""


def _contents(place: Place) -> bytes | None:
    with explained(place.name):
        if not os.path.lexists(place.path):
            return None
        with open_regular(place.path, place.name) as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise ToolError(f"{place.name} is over {MAX_FILE_BYTES:,} bytes. Change it with python.")
            return file.read()


def _planned(
    place: Place, before: bytes | None, rewrite: Callable[[str | None, str], str]
) -> tuple[bytes, Change]:
    text = None
    if before is not None:
        refuse_binary(before, place.name)
        # Replacing a file needs only a writable folder, which would get round the file's own protection.
        if not (os.access(place.path, os.W_OK) and place.path.stat().st_mode & WRITE_BITS):
            raise ToolError(f"{place.name} is read-only. Ask the user before changing that.")
        text = current_text(before)
    new = rewrite(text, place.name)
    if text and new.count(keys.MASK) > text.count(keys.MASK) and keys.redact(text) != text:
        raise ToolError(f"This would overwrite a key with {keys.MASK}. Use edit, and leave that text alone.")
    revision = revise(before or b"", new)
    diff = f"--- {'/dev/null' if before is None else place.name}\n+++ {place.name}\n{revision.hunks}"
    digests = ("" if data is None else hashlib.sha256(data).hexdigest() for data in (before, revision.data))
    return revision.data, Change(place.name, keys.redact(diff), revision.added, revision.removed, *digests)


WRITE = typed_tool(
    "write",
    "Create a text file, with any missing folders, or replace all of one. Read an existing file first, and "
    "use edit to change part of it.",
    Write,
    _write,
    ordered=True,
)
EDIT = typed_tool(
    "edit",
    "Replace `old` with `new` in a text file. `old` must match exactly once, whitespace included and without "
    "read's line numbers: add neighbouring lines to make it unique. Line ends are kept. Several edits in one "
    "reply apply in order.",
    Edit,
    _edit,
    ordered=True,
)
