"""The tables and columns of a variable that the user has pointed at with `@`.

Asking a lazy frame or a connection may read a remote file or reach a server, so no other variable is asked.
"""

from collections.abc import Callable
from typing import Any

from dline_jupyter.agent.descriptions import DESCRIPTION_CHARACTERS, describe
from dline_jupyter.libraries import full_name
from dline_jupyter.tools.cutting import clip
from dline_jupyter.tools.files import tables

_SCHEMAS: dict[str, Callable[[Any], tables.Tables]] = {
    "polars.LazyFrame": lambda frame: [("Columns", frame.collect_schema().items())],
    "dask.DataFrame": lambda frame: [("Columns", frame.dtypes.items())],
    "pyspark.DataFrame": lambda frame: [("Columns", frame.dtypes)],
    "ibis.Table": lambda table: [("Columns", table.schema().items())],
    "sqlite3.Connection": tables.of_sqlite,
    "sqlalchemy.Engine": tables.of_sqlalchemy,
    "sqlalchemy.Connection": tables.of_sqlalchemy,
    "sqlalchemy.Session": lambda session: tables.of_sqlalchemy(session.get_bind()),
}
for _package in ("duckdb", "_duckdb"):
    _SCHEMAS[f"{_package}.DuckDBPyConnection"] = tables.of_duckdb
    _SCHEMAS[f"{_package}.DuckDBPyRelation"] = lambda rows: [
        ("Columns", zip(rows.columns, rows.types, strict=True))
    ]


def describe_mentioned(name: str, value: object) -> str:
    """With samples, and with its schema if it has one to ask for."""
    text = describe(name, value, samples=True)
    if reader := next(filter(None, (_SCHEMAS.get(full_name(kind)) for kind in type(value).__mro__)), None):
        try:
            text += f"\n{tables.listing(reader(value))}"
        except Exception as error:
            text += f"\nIts tables can't be listed: {type(error).__name__}: {error}"
    return clip(text, DESCRIPTION_CHARACTERS)
