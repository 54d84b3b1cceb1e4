"""polars' frames and series. A clone shares their memory until one of the two is written to."""

import sys
from typing import Any

from dline_jupyter.undo.kind import ObjectKind
from dline_jupyter.undo.tables import TableDifference


class PolarsFrame(ObjectKind):
    """A DataFrame or a Series."""

    changes = True

    def mark(self, value: Any) -> Any:
        return value.clone()

    def same(self, before: Any, after: Any) -> bool:
        old, new = _columns(before), _columns(after)
        return [each.name for each in old] == [each.name for each in new] and all(map(_same_column, old, new))

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        polars = sys.modules["polars"]
        base = polars.Series if isinstance(value, polars.Series) else polars.DataFrame
        base.__init__(value, mark.clone())

    def size(self, value: Any) -> int:
        return int(value.estimated_size())

    def kept_alive(self, before: Any, after: Any) -> int:
        now = {column.name: column for column in _columns(after)}
        gone = (old for old in _columns(before) if not (old.name in now and _same_column(old, now[old.name])))
        return sum(map(self.size, gone))

    def difference(self, before: Any, after: Any) -> str:
        old, new = _columns(before), _columns(after)
        names = (before.columns, after.columns) if hasattr(before, "columns") else ([None], [None])
        found = TableDifference((len(before), len(after)), names)
        for name, at, now in found.shared():
            if old[at].dtype != new[now].dtype:
                found.retyped.append(name)
            elif len(before) == len(after) and not _same_column(old[at], new[now]):
                found.changed.append(name)
        return str(found)


def _columns(value: Any) -> list[Any]:
    return [value] if isinstance(value, sys.modules["polars"].Series) else list(value.get_columns())


def _same_column(old: Any, new: Any) -> bool:
    if old.dtype == new.dtype == sys.modules["polars"].Object:
        return list(map(id, old)) == list(map(id, new))
    return bool(old.dtype == new.dtype and old.equals(new))
