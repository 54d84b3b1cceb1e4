"""The `notebook` tool: the cells of the open notebook, through the Lab extension."""

import hashlib
from typing import Annotated, Any, Literal

import msgspec

from dline_jupyter.messages import Outcome
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.files import changes
from dline_jupyter.tools.files.ipynb import NotebookCell, cell_text


class _Arguments(msgspec.Struct):
    action: Literal["read", "insert", "edit"]
    cell: Annotated[str, msgspec.Meta(description="A cell's id, as read shows it.")] = ""
    source: str | None = None
    kind: Literal["code", "markdown"] = "code"


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    if arguments.action == "read":
        return _read(arguments.cell, scope)
    if arguments.source is None:
        raise ToolError(f"To {arguments.action} a cell, give its whole text as `source`.")
    source = arguments.source.replace("\r\n", "\n")
    if arguments.action == "insert":
        return _insert(arguments.cell, source, arguments.kind, scope)
    return _edit(arguments.cell, source, scope)


def _read(cell_id: str, scope: Scope) -> Action:
    def run() -> Outcome:
        cells = _cells(cell_id, scope)
        text = "".join(cell_text(cell, cell.id) for cell in cells)
        # Run All clears outputs, and cells that were added since don't change what was read.
        sources = (f"{cell.id}\n{''.join(cell.source)}".encode(errors="replace") for cell in cells)
        return Outcome(text, basis=tuple(hashlib.sha256(source).hexdigest() for source in sources))

    return Action("free", "Read a cell" if cell_id else "Read the notebook", run)


def _insert(after: str, source: str, kind: str, scope: Scope) -> Action:
    def run() -> Outcome:
        reply = _ask(scope, action="insert", after=after, source=source, kind=kind)
        return Outcome(f"Inserted cell {reply['cell']}. It has not been run.")

    return Action("edit", f"Insert a {kind} cell", run, _diff("", source), "diff")


def _edit(cell_id: str, source: str, scope: Scope) -> Action:
    if not cell_id:
        raise ToolError("To edit a cell, give its id as `cell`. Read the notebook to find it.")
    old = "".join(_cells(cell_id, scope)[0].source)
    if source == old:
        raise ToolError("The cell already has that text, so nothing would change.")

    def run() -> Outcome:
        _ask(scope, action="edit", cell=cell_id, old=old, source=source)
        return Outcome(f"Changed cell {cell_id}. It has not been run again.")

    return Action("edit", "Edit a cell", run, _diff(old, source), "diff")


def _diff(old: str, new: str) -> str:
    # Cells seldom end in a line break, and a diff would remark on that each time.
    before, after = (text and f"{text}\n" for text in (old, new))
    return changes.revised(before, lambda *_: changes.as_written(after)).hunks


def _cells(cell_id: str, scope: Scope) -> list[NotebookCell]:
    return msgspec.convert(_ask(scope, action="read", cell=cell_id)["cells"], list[NotebookCell])


def _ask(scope: Scope, **request: str) -> dict[str, Any]:
    page = scope.host.notebook()
    if page is None:
        raise ToolError("No notebook page is connected. Use read on the .ipynb file, and show the user code.")
    reply = page(request)
    if "error" in reply:
        raise ToolError(reply["error"])
    return reply


TOOL = typed_tool(
    "notebook",
    "The user's open notebook, unsaved changes included. read: every cell with its id and a little output, "
    "or just `cell`. insert: a new cell of `kind` holding `source`, after `cell` or else below the prompt. "
    "edit: replace all of `cell` with `source`. Nothing is run. Change cells only when asked to.",
    _Arguments,
    _prepare,
    ordered=True,
    previewed=False,
    replay=lambda call: "run" if call.argument("action") == "read" else "keep",
    needs_page=True,
)
