"""The `edit` tool."""

import bisect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from dline_jupyter import masking
from dline_jupyter.masking import MASK, Span, covered, mask
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.cutting import clip
from dline_jupyter.tools.files import changes, ipynb
from dline_jupyter.tools.files.revision import Revision, Version, with_plain_ends

MAX_LISTED_MATCHES = 10
HINT_CHARACTERS = 1_500
MORE_CONTEXT = "Include more of the surrounding text, so that it matches once."


class _Arguments(msgspec.Struct):
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class _Replacement:
    """One text that is to take another's place in a file."""

    old: str
    new: Version

    def plan(self, before: bytes | None, name: str) -> tuple[bytes, Revision]:
        if before is None:
            raise ToolError(f"{name} does not exist. Use search to find it, or write to create it.")
        if ipynb.is_notebook(name):
            return self._in_notebook(before, name)
        return changes.revised_file(before, name, partial(self._in_text, name))

    def _in_notebook(self, before: bytes, name: str) -> tuple[bytes, Revision]:
        notebook = ipynb.parsed(before, name)
        sources = [with_plain_ends(cell.get("source", "")) for cell in notebook.cells]
        numbers = [
            number for number, source in enumerate(sources, 1) if self._matches(source, masking.find(source))
        ]
        if not numbers:
            hint = _hint("\n".join(sources), self.old)
            raise ToolError(f"`old` was not found in the source of any one cell of {name}. {hint}")
        if len(numbers) > 1:
            raise ToolError(
                f"`old` matches more than once in {name}, in cells {_listed(numbers)}. {MORE_CONTEXT}"
            )
        [number] = numbers
        cell = notebook.cells[number - 1]
        revision = changes.revised(cell.source, partial(self._in_text, f"cell {number} of {name}"))
        cell.source = revision.text
        hunks = revision.hunks.replace(" @@\n", f" @@ cell {number}\n", 1)
        return ipynb.dumped(notebook), replace(revision, hunks=hunks)

    def _in_text(self, name: str, text: str, secrets: list[Span]) -> Version:
        starts = self._matches(text, secrets)
        if not starts:
            raise ToolError(f"`old` was not found in {name}. {_hint(text, self.old)}")
        if len(starts) > 1:
            lines = _listed([text.count("\n", 0, start) + 1 for start in starts])
            raise ToolError(f"`old` matches more than once in {name}, at lines {lines}. {MORE_CONTEXT}")
        start, end = starts[0], starts[0] + len(self.old)
        return Version(
            text[:start] + self.new.text + text[end:],
            covered(text, secrets, 0, start) + self.new.masked + covered(text, secrets, end),
        )

    def _matches(self, text: str, secrets: list[Span]) -> list[int]:
        return list(itertools.islice(_visible_starts(text, secrets, self.old), MAX_LISTED_MATCHES + 1))


def _visible_starts(text: str, secrets: list[Span], part: str) -> Iterator[int]:
    """Where `part` is, outside secrets: whether it matches would otherwise tell one letter by letter."""
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        following = bisect.bisect_right(secrets, start, key=lambda span: span[1])
        if following == len(secrets) or secrets[following][0] >= start + len(part):
            yield start


def _listed(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:MAX_LISTED_MATCHES]))
    return f"{listed} and more" if len(numbers) > MAX_LISTED_MATCHES else listed


def _hint(text: str, old: str) -> str:
    if MASK in old:
        return f"{MASK} stands for a secret that is hidden from you. Leave it out of `old`."
    if re.match(r"\d+\t", old):
        return "Leave out the line numbers that read shows."
    lines = mask(text).split("\n")
    wanted = old.strip().split("\n")
    squeezed = _squeezed(lines)
    if old.strip() and (at := squeezed.find(_squeezed(wanted))) >= 0:
        first = squeezed.count("\n", 0, at)
        actual = clip("\n".join(lines[first : first + len(wanted)]), HINT_CHARACTERS)
        return f"Only the whitespace differs at line {first + 1}, where the file has:\n{actual}"
    return "Read the file again and copy the text exactly."


def _squeezed(lines: list[str]) -> str:
    return "\n".join("".join(line.split()) for line in lines)


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    old, new = with_plain_ends(arguments.old), changes.as_written(with_plain_ends(arguments.new))
    if not old:
        raise ToolError("`old` is empty. Give the text to replace, or use write for a whole file.")
    if old == new.text:
        raise ToolError("`old` and `new` are the same, so nothing would change.")
    asked = f"Replace:\n{old}\n\nWith:\n{new.text}"
    return changes.action("Edit", arguments.path, _Replacement(old, new).plan, asked, scope)


TOOL = typed_tool(
    "edit",
    "Replace `old` with `new` in a text file, or in one cell's source in a notebook. `old` must match "
    "exactly once, whitespace included and without read's line numbers: add neighbouring lines to make it "
    "unique. Line ends are kept. Several edits in one reply apply in order.",
    _Arguments,
    _prepare,
    subject="path",
    replay="rewrite",
    undoable=True,
    ordered=True,
)
