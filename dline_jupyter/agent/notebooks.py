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


def conversation_for(database: Database, cell: Cell) -> str | None:
    """The conversation to continue in a new kernel. A path alone proves little: names get used again."""
    if not cell.notebook:
        return None
    for id, notebook in directory.of_cells(database, {cell.id}):
        if notebook == cell.notebook:
            return id
    saved = _saved_cells(cell.notebook)
    users = directory.of_cells(database, saved or set())
    if saved is None or any(notebook == cell.notebook for _, notebook in users):
        return directory.of_notebook(database, cell.notebook)
    # These cells last ran under another name. If that file has lost them, this is a rename and not a copy.
    for id, notebook in users:
        if notebook and not (_saved_cells(notebook) or set()) & directory.cells_of(database, id):
            return id
    return None


def _saved_cells(path: str) -> set[str] | None:
    try:
        return {cell.id for cell in msgspec.json.decode(Path(path).read_bytes(), type=_Notebook).cells}
    except (OSError, ValueError, msgspec.DecodeError):
        return None
