"""`/freeze`: a notebook in which each prompt has become Markdown and ordinary code."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from dline_jupyter.agent.turn import checked_prompt
from dline_jupyter.archive.entries import Result
from dline_jupyter.commands import table, verbatim
from dline_jupyter.commands.script import as_markdown, scripts
from dline_jupyter.conversation import history
from dline_jupyter.errors import SettingError
from dline_jupyter.kernel import copies
from dline_jupyter.replay import saved
from dline_jupyter.replay.notebook import Filed
from dline_jupyter.replay.rebuilding import NOT_KEPT
from dline_jupyter.replay.running import nodes_of
from dline_jupyter.session.session import Session

KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
SET_UP = re.compile(
    r"\s*(?:%(?:re|un)?load_ext +dline_jupyter|%config +Dline\b|[%!]pip install \W?dline[-_]jupyter\S*\s*$)"
)
USES_PACKAGE = re.compile(r"\s*(?:import|from) +dline_jupyter\b")


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]
    id: str = ""
    metadata: dict[str, Any] = {}
    attachments: dict[str, Any] = {}


class _File(msgspec.Struct):
    cells: list[_Cell] = []
    metadata: dict[str, Any] = {}


def frozen(session: Session) -> bytes:
    """The cells are the page's, unsaved changes included, where the Lab extension offers them."""
    page = session.runtime.host.notebook()
    file = _saved(session.notebook.path or _headless_path(session), needed=not page)
    cells = _on_page(page({"action": "read"}), file) if page else file.cells
    freezer = _Freezer(session)
    made = [new for number, cell in enumerate(cells, 1) for new in freezer.cells_for(cell, number)]
    made = [cell for cell in made if not any(cell is undone for undone in freezer.undone)]
    for number, cell in enumerate(made, 1):
        cell["id"] = f"cell-{number}"
    metadata = KERNEL | {name: value for name, value in file.metadata.items() if name != "widgets"}
    notebook = {"cells": made, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    compact = json.dumps(notebook, ensure_ascii=False).encode(errors="replace")
    return msgspec.json.format(compact, indent=1) + b"\n"  # json's own indenting is several times slower


def _headless_path(session: Session) -> str:
    """Nothing names a headless run's file. It is the setting's, or the one here with these prompts."""
    if named := session.named_notebook():
        return named
    wanted = ["%dline /freeze", *(prompt.text for prompt in session.conversation.prompts.values())]
    holders = [
        str(path)
        for path, file in saved.in_folder(session.report.free_area)
        if all(any(text in cell.source for cell in file.cells) for text in wanted)
    ]
    return holders[0] if len(holders) == 1 else ""


def _saved(path: str, *, needed: bool) -> _File:
    try:
        return msgspec.json.decode(Path(path).read_text("utf-8-sig"), type=_File)
    except (OSError, ValueError, msgspec.DecodeError):
        if needed:
            raise SettingError(
                "This notebook's file can't be read. Save it, or name it with /config notebook=PATH."
            ) from None
        return _File()


def _on_page(reply: dict[str, Any], file: _File) -> list[_Cell]:
    if "error" in reply:
        raise SettingError(reply["error"])
    on_disk = {cell.id: cell for cell in file.cells}
    cells = msgspec.convert(reply["cells"], list[_Cell])
    for cell in cells:
        if cell.id in on_disk:
            cell.metadata = on_disk[cell.id].metadata
            cell.attachments = on_disk[cell.id].attachments
    return cells


class _Freezer:
    """Goes down the notebook, and uses each recorded turn once."""

    def __init__(self, session: Session) -> None:
        self.undone: list[dict[str, Any]] = []  # the cells of turns that an /undo below them takes back
        self._session = session
        self._turns: list[list[dict[str, Any]]] = []
        self._frozen: set[str] = set()  # the ids of the records so far, and of those that they replaced

    def cells_for(self, cell: _Cell, number: int) -> Iterator[dict[str, Any]]:
        source = "".join(cell.source)
        if cell.cell_type != "code":
            attached = {"attachments": cell.attachments} if cell.attachments else {}
            yield _cell(cell.cell_type, source, cell.metadata) | attached
        elif (copy := copies.unmarked(source)) and copy[0] in self._frozen:
            if copy[1]:
                raise SettingError(
                    f"Cell {number} is an edited copy of a prompt's code. Delete one of the two."
                )
        else:
            yield from self._split(cell, number)

    def _split(self, cell: _Cell, number: int) -> Iterator[dict[str, Any]]:
        """The user's own statements stay, in their order around the prompts."""
        own = ""
        for part in verbatim.parts("".join(cell.source).removesuffix("\n") + "\n"):
            if USES_PACKAGE.match(part.typed) or (part.text is not None and part.prefix):
                raise SettingError(
                    f"Cell {number} uses Dline from Python or inside a statement, which can't be frozen."
                )
            if part.text is None:
                own += "" if SET_UP.match(part.typed) else part.typed
            elif part.text not in ("", "chat") and not table.find(part.text):
                yield from _code(own, cell.metadata)
                own = ""
                self._turns.append(list(self._turn(self._record(cell, part.text, number), number)))
                yield from self._turns[-1]
            elif part.text.split()[:1] == ["/undo"] and self._turns:
                self.undone += self._turns.pop()
        yield from _code(own, cell.metadata)

    def _record(self, cell: _Cell, prompt: str, number: int) -> Filed:
        text = checked_prompt(prompt)
        same = [
            each
            for id, each in self._session.notebook.filed.items()
            if each.record.text == text and not each.replaced and id not in self._frozen
        ]
        if not same:
            raise SettingError(f"The prompt in cell {number} has no answer yet. Run it, or delete it.")
        filed = next((each for each in same if each.cell == cell.id), same[0])
        self._frozen |= {filed.record.id, *filed.record.replaces}
        return filed

    def _turn(self, filed: Filed, number: int) -> Iterator[dict[str, Any]]:
        conversation = self._session.notebook.opened(filed.conversation)
        nodes = nodes_of(conversation, filed)
        results = {node.id: node.entry for node in nodes if isinstance(node.entry, Result)}
        if any(result.message.text == NOT_KEPT and result.message.is_error for result in results.values()):
            raise SettingError(f"Run cell {number} first: its record doesn't say how far a failed call got.")
        originals = {
            id: conversation.tree.original(id) for id, result in results.items() if result.message.is_error
        }
        yield _cell(
            "markdown", as_markdown(history.exchanges(nodes)[0], self._session.progress.staleness(filed))
        )
        yield from _code(scripts(history.items(nodes, originals)).get(1, ""))


def _code(source: str, metadata: dict[str, Any] | None = None) -> Iterator[dict[str, Any]]:
    if source.strip():
        yield _cell("code", source.strip("\n"), metadata) | {"execution_count": None, "outputs": []}


def _cell(kind: str, source: str, metadata: dict[str, Any] | None = None) -> dict[str, Any]:
    return {"cell_type": kind, "metadata": metadata or {}, "source": source.splitlines(keepends=True)}
