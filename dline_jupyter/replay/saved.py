"""A notebook's file, as far as replay reads it: its cells' ids, sources and records."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from dline_jupyter.errors import SettingError
from dline_jupyter.messages import RECORD_TYPE
from dline_jupyter.replay.record import Record, opened

MAX_FILE_BYTES = 1_000_000_000


class _Data(msgspec.Struct):
    record: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name=RECORD_TYPE)


class _Output(msgspec.Struct):
    data: _Data | None = None


class _Cell(msgspec.Struct):
    id: str = ""
    source: str | list[str] = ""
    outputs: list[_Output] = []


class _File(msgspec.Struct):
    cells: list[_Cell]


@dataclass(frozen=True)
class SavedCell:
    id: str  # empty before format 4.5
    source: str
    records: list[Record]


@dataclass(frozen=True)
class SavedNotebook:
    cells: list[SavedCell] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # a sentence for each record that can't be used

    @cached_property
    def cell_ids(self) -> set[str]:
        return {cell.id for cell in self.cells if cell.id}

    @cached_property
    def records(self) -> dict[str, Record]:
        return {record.id: record for cell in self.cells for record in cell.records}


def read(path: str | Path) -> SavedNotebook | None:
    """None if there is no such notebook to read."""
    try:
        if not (Path(path).is_file() and Path(path).stat().st_size <= MAX_FILE_BYTES):
            return None
        cells = msgspec.json.decode(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8), type=_File).cells
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None
    notebook = SavedNotebook()
    for number, cell in enumerate(cells, 1):
        records = []
        for data in (output.data.record for output in cell.outputs if output.data and output.data.record):
            try:
                records += opened(data)
            except SettingError as error:
                notebook.problems.append(f"The record in cell {number} {error}. It is ignored.")
        notebook.cells.append(SavedCell(cell.id, "".join(cell.source), records))
    return notebook


def in_folder(folder: Path) -> Iterator[tuple[Path, SavedNotebook]]:
    for path in sorted(folder.glob("*.ipynb")):
        if notebook := read(path):
            yield path, notebook
