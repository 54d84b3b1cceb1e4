"""Which conversation belongs to a notebook."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import msgspec

from dline_jupyter.archive import directory
from dline_jupyter.archive.database import Database
from dline_jupyter.archive.tree import Tree
from dline_jupyter.host import Cell


class _SavedCell(msgspec.Struct):
    id: str = ""


class _Notebook(msgspec.Struct):
    cells: list[_SavedCell]


class Binding:
    """The archive's note that the running cell, and so its notebook, uses a conversation."""

    def __init__(self) -> None:
        self.cell: Cell | None = None  # the latest to have used Dline
        self.is_settled = False  # this kernel has worked on the conversation, and not just looked at it
        self._saved: tuple[str, ...] = ()

    def enter(self, cell: Cell | None) -> bool:
        """Note the running cell. True if its notebook has been renamed."""
        renamed = bool(cell and self.cell and cell.notebook != self.cell.notebook)
        self.cell = cell or self.cell
        return renamed

    def bind(self, tree: Tree, *, began: bool = False) -> None:
        self.is_settled = True
        if (cell := self.cell) and cell.notebook and self._saved != (tree.id, cell.notebook, cell.id):
            directory.bind(tree, cell.notebook, cell.id, began=began)
            self._saved = tree.id, cell.notebook, cell.id

    def forget(self) -> None:
        """After a failure, which may have rolled the note back."""
        self._saved = ()


def of_cell(database: Database, cell: Cell, *, began: bool = False) -> str:
    """The conversation that this very cell last used, or with `began` the one that it began."""
    uses = directory.of_cells(database, {cell.id}, began=began) if cell.notebook else []
    return next((id for id, notebook in uses if notebook == cell.notebook), "")


def of_notebook(database: Database, path: str) -> str:
    """The conversation to continue in a new kernel. A path alone proves little: names get used again."""
    if not path:
        return ""
    saved = saved_cells(path)
    uses = directory.of_cells(database, set(saved or ()))
    if saved is None or any(notebook == path for _, notebook in uses):
        return directory.of_notebook(database, path)
    # These cells last ran under another name. If that file has lost them, this is a rename and not a copy.
    for id, notebook in uses:
        if directory.cells_of(database, id).isdisjoint(saved_cells(notebook) or ()):
            return id
    return ""


def cells_below(cell: Cell) -> Iterator[str]:
    yield from itertools.dropwhile(cell.id.__ne__, saved_cells(cell.notebook) or ())


def saved_cells(path: str) -> list[str] | None:
    """The ids of the cells in a notebook's file, from the top. None if it can't be read."""
    try:
        return [cell.id for cell in msgspec.json.decode(Path(path).read_bytes(), type=_Notebook).cells]
    except (OSError, ValueError, msgspec.DecodeError):
        return None
