"""Which conversation belongs to a notebook."""

from pathlib import Path

import msgspec

from dline_jupyter.archive import directory
from dline_jupyter.archive.database import Database
from dline_jupyter.host import Cell


class _SavedCell(msgspec.Struct):
    id: str = ""


class _Notebook(msgspec.Struct):
    cells: list[_SavedCell]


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


def saved_cells(path: str) -> list[str] | None:
    """The ids of the cells in a notebook's file, from the top. None if it can't be read."""
    try:
        return [cell.id for cell in msgspec.json.decode(Path(path).read_bytes(), type=_Notebook).cells]
    except (OSError, ValueError, msgspec.DecodeError):
        return None
