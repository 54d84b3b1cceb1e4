"""The tables and columns of a database or a data file, found without reading any of the data."""

import importlib.util
import itertools
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from dline_jupyter.phrases import plural
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.cutting import clip

MAX_TABLES = 50
MAX_COLUMNS = 200
NAME_CHARACTERS = 200

type Columns = Iterable[tuple[object, object]]  # each with its type, where that is known
type Tables = Iterable[tuple[str, Columns]]


def listing(tables: Tables) -> str:
    """One line a table."""
    shown = itertools.islice(tables, MAX_TABLES + 1)
    lines = [f"{clip(name, NAME_CHARACTERS)}: {_columns(list(columns))}" for name, columns in shown]
    if len(lines) > MAX_TABLES:
        lines[-1] = "… and more tables"
    return "\n".join(lines) or "It has no tables."


def of_file(path: Path, name: str) -> str:
    """Empty if the file's name doesn't tell of tables."""
    if not (reader := _READERS.get(path.suffix.lower())):
        return ""
    try:
        tables = listing(reader(path))
    except ImportError as error:
        raise ToolError(f"Reading {name} needs {error.name}, which is not installed.") from None
    except Exception as error:  # each library has errors of its own
        raise ToolError(f"{name} can't be read as a {path.suffix} file: {error}") from None
    return f"Its tables and columns. Load the data with python.\n{tables}"


def of_sqlite(connection: Any) -> Tables:
    with closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        query = (
            "SELECT name FROM (SELECT * FROM sqlite_master UNION ALL SELECT * FROM sqlite_temp_master) "
            "WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name"
        )
        for (name,) in cursor.execute(query).fetchall():
            yield name, cursor.execute("SELECT name, type FROM pragma_table_info(?)", (name,)).fetchall()


def of_duckdb(connection: Any) -> Tables:
    """Through a cursor of its own, so that a result which the user has yet to fetch stays."""
    query = (
        "SELECT if(schema_name = 'main', '', schema_name || '.') || table_name, column_name, data_type "
        "FROM duckdb_columns() WHERE NOT internal ORDER BY database_name, 1, column_index"
    )
    with closing(connection.cursor()) as cursor:
        rows = cursor.execute(query).fetchall()
    return [(name, [row[1:] for row in group]) for name, group in itertools.groupby(rows, lambda row: row[0])]


def of_sqlalchemy(bound: Any) -> Tables:
    inspector = importlib.import_module("sqlalchemy").inspect(bound)
    for name in [*inspector.get_table_names(), *inspector.get_view_names()]:
        yield name, [(column["name"], column["type"]) for column in inspector.get_columns(name)]


def _columns(columns: list[tuple[object, object]]) -> str:
    shown = (f"{clip(str(name), NAME_CHARACTERS)!r} {kind}".strip() for name, kind in columns[:MAX_COLUMNS])
    more = [f"… {len(columns) - MAX_COLUMNS:,} more"] if len(columns) > MAX_COLUMNS else []
    return ", ".join([*shown, *more]) or "no columns"


def _parquet(path: Path) -> Tables:
    if importlib.util.find_spec("polars") and not importlib.util.find_spec("pyarrow"):
        return [(path.stem, importlib.import_module("polars").read_parquet_schema(path).items())]
    with importlib.import_module("pyarrow.parquet").ParquetFile(path) as file:
        columns = [(field.name, field.type) for field in file.schema_arrow]
        return [(f"{path.stem}, {plural(file.metadata.num_rows, 'row')}", columns)]


def _excel(path: Path) -> Iterator[tuple[str, Columns]]:
    """A sheet's columns are taken from the fullest of its first rows, since a title may stand above them."""
    with closing(
        importlib.import_module("openpyxl").load_workbook(path, read_only=True, data_only=True)
    ) as book:
        for sheet in book.worksheets:
            first = sheet.iter_rows(max_row=10, values_only=True)
            rows = [[(cell, "") for cell in row if cell is not None] for row in first]
            header = max(rows, key=lambda row: sum(isinstance(cell, str) for cell, _ in row), default=[])
            size = f", {plural(sheet.max_row, 'row')}" if sheet.max_row else ""
            yield (
                f"Sheet {sheet.title}{size}, with names in row {rows.index(header) + 1 if rows else 1}",
                header,
            )


def _sqlite_file(path: Path) -> Iterator[tuple[str, Columns]]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        yield from of_sqlite(connection)


_READERS: dict[str, Callable[[Path], Tables]] = {
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), _excel),
    **dict.fromkeys((".sqlite", ".sqlite3"), _sqlite_file),
}
