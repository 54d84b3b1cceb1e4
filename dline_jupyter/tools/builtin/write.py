"""The `write` tool."""

import msgspec

from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope
from dline_jupyter.tools.files import changes, ipynb
from dline_jupyter.tools.files.revision import Revision


class _Arguments(msgspec.Struct):
    path: str
    content: str


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    content = arguments.content

    def plan(before: bytes | None, name: str) -> tuple[bytes, Revision]:
        if ipynb.is_notebook(name):
            ipynb.check(content, name)
        if before:
            new = changes.as_written(content.removeprefix("\ufeff"))
            return changes.revised_file(before, name, lambda *_: new)
        # A new file has no line ends or encoding to keep.
        return content.encode(), changes.revised("", lambda *_: changes.as_written(content))

    return changes.action("Write", arguments.path, plan, content, scope)


TOOL = typed_tool(
    "write",
    "Create a text file, with any missing folders, or replace all of one. Read an existing file first, and "
    "use edit to change part of it.",
    _Arguments,
    _prepare,
    subject="path",
    replay="rewrite",
    undoable=True,
    ordered=True,
)
