"""The rows that a user passes, as texts, and their answers in the shape that the rows had."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from dline_jupyter.errors import LimitReached, SettingError
from dline_jupyter.events import Spend
from dline_jupyter.libraries import full_name, is_frame
from dline_jupyter.messages import Usage

MAX_ROWS = 1_000_000
TOO_MANY = f"ask_each takes up to {MAX_ROWS:,} rows. Split them, for example with Dask's map_partitions."
MISSING_TYPES = ("builtins.NoneType", "pandas.NAType", "pandas.NaTType")


class Answers(list[Any]):
    """The value of each row, in order. `errors` says, by position, why a row has none."""

    errors: dict[int, str]
    usage: Usage
    total_cost_usd: float
    unpriced_requests: int


class Table:
    """Rows that can be read any number of times. No text of theirs is kept."""

    def __init__(self, rows: Any) -> None:
        self._kinds = {full_name(kind) for kind in type(rows).__mro__}
        self._is_frame = is_frame(rows)
        if not self._is_frame:
            _check_is_column(rows)
        elif len(set(map(str, rows.columns))) < len(rows.columns):
            raise SettingError("Some columns of the frame have the same name. Rename or drop them.")
        if not hasattr(rows, "__len__"):
            rows = [row for row, _ in zip(rows, range(MAX_ROWS + 1), strict=False)]
        if len(rows) > MAX_ROWS:
            raise LimitReached(TOO_MANY)
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[object]:
        if not self._is_frame:
            yield from self._rows
        elif "polars.DataFrame" in self._kinds:
            yield from self._rows.iter_rows(named=True)
        else:
            names = [str(name) for name in self._rows.columns]
            for row in self._rows.itertuples(index=False, name=None):
                yield dict(zip(names, row, strict=True))

    def answers(self, values: list[Any], errors: dict[int, str], spend: Spend) -> Any:
        """A Series for pandas, and a list for anything else."""
        errors = dict(sorted(errors.items()))
        facts: dict[str, object] = {
            "errors": errors,
            "usage": spend.usage,
            "total_cost_usd": spend.total_cost_usd,
            "unpriced_requests": spend.unpriced_requests,
        }
        if self._kinds.isdisjoint({"pandas.DataFrame", "pandas.Series"}):
            result = Answers(values)
        else:
            result = _series(values, self._rows.index)
            facts["errors"] = _series(list(errors.values()), self._rows.index[list(errors)])
        vars(result).update(facts)
        return result


def text_of(row: object) -> str:
    """Text as it is, and anything else as JSON. Empty if the row holds nothing."""
    if isinstance(row, str):
        return row if row.strip() else ""
    if isinstance(row, Mapping):
        cells = {str(name): None if _is_missing(cell) else cell for name, cell in row.items()}
        is_empty = all(
            cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells.values()
        )
        return "" if is_empty else _json(cells)
    return "" if _is_missing(row) else _json(row)


def _check_is_column(rows: object) -> None:
    """Iterating over any of these would ask about characters, keys or column names."""
    is_table = hasattr(type(rows), "columns") or hasattr(type(rows), "compute")
    if is_table or isinstance(rows, str | bytes | Mapping | Set) or not isinstance(rows, Iterable):
        raise SettingError(
            f"rows must be a list, a Series or a frame in memory, and this is a {full_name(type(rows))}."
        )


def _series(values: list[Any], index: object) -> Any:
    """Of objects, so that None stays None, unless all the values are numbers or truths."""
    series = sys.modules["pandas"].Series(values, index=index, dtype=object)
    return series.infer_objects() if set(map(type, values)) in ({bool}, {int}, {float}) else series


def _is_missing(cell: object) -> bool:
    kind = full_name(type(cell))
    is_number = isinstance(cell, float) or kind.startswith(("numpy.float", "numpy.datetime", "decimal."))
    return kind in MISSING_TYPES or (is_number and bool(cell != cell))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> object:
    """An array prints only its ends, so it is made a list."""
    if _is_missing(value):
        return None
    if hasattr(value, "to_dict"):
        return {str(name): cell for name, cell in value.to_dict().items()}
    is_array = hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", "") != "M"
    return value.tolist() if is_array else str(value)
