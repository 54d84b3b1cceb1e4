"""pandas' objects.

A frame is marked by a shallow copy. Under copy-on-write, the default from pandas 3 on, that is all it needs.
Otherwise, or if the code reaches past pandas into a column's memory, its arrays are kept too.
"""

import copy
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from dline_jupyter import compat
from dline_jupyter.undo import arrays
from dline_jupyter.undo.kind import ObjectKind, identical
from dline_jupyter.undo.tables import TableDifference
from dline_jupyter.undo.uses import Uses

EXPOSING_ALL = frozenset({"array", "writeable", "setflags", "_values", "_mgr"})
EXPOSING_EXTENSIONS = frozenset({"values", "to_numpy", "asarray"})  # read-only for NumPy's own types
ALIGNED_ROWS = 200_000  # the most that are compared in order to name changed columns, when rows have moved


class FrameMark:
    """A frame or a series at one moment."""

    def __init__(self, frame: Any) -> None:
        self.copy = frame.copy(deep=False)
        self.blocks = compat.pandas_blocks(frame)
        self.index = frame.index
        self.labels = [None] if frame.ndim == 1 else frame.columns.tolist()
        self.names = [list(axis.names) for axis in frame.axes]
        self.name = frame.name if frame.ndim == 1 else None
        self.attrs = copy.copy(frame.attrs)
        self.digests: list[int] = []
        if not _copies_on_write():
            self.digests = self.digests_now()
            if frame.ndim == 2:
                self.copy.columns = frame.columns.copy(deep=True)

    @cached_property
    def columns(self) -> list[Any]:
        found: list[Any] = [None] * len(self.labels)
        for values, positions in self.blocks:
            for row, at in enumerate(positions):
                found[at] = values if values.ndim == 1 else values[row]
        return found

    def digests_now(self) -> list[int]:
        return [arrays.digest(column) if arrays.is_array(column) else 0 for column in self.columns]


class PandasFrame(ObjectKind):
    """A DataFrame or a Series."""

    changes = True

    def children(self, value: Any) -> Iterable[object]:
        found: list[object] = list(value.attrs.values())
        for values in self.arrays(value):
            if not _copies_on_write():
                found.append(values)
            elif arrays.is_array(values) and values.dtype.hasobject:
                found += values.ravel(order="K").tolist()
        if not _copies_on_write() and type(value.index) is sys.modules["pandas"].Index:
            found.append(value.index.values)
        return found

    def arrays(self, value: Any) -> list[Any]:
        return [values for values, _ in compat.pandas_blocks(value)]

    def mark(self, value: Any) -> FrameMark:
        return FrameMark(value)

    def same(self, before: FrameMark, after: FrameMark) -> bool:
        outline = [(mark.labels, mark.names, mark.name, mark.digests) for mark in (before, after)]
        if outline[0] != outline[1] or not _same_index(before.index, after.index):
            return False
        if not identical(list(before.attrs.values()), list(after.attrs.values())):
            return False
        return _same_blocks(before, after) or all(map(_same_column, before.columns, after.columns))

    def restore(self, value: Any, mark: FrameMark, saved: Any) -> None:
        pandas = sys.modules["pandas"]
        base = pandas.Series if value.ndim == 1 else pandas.DataFrame
        base.__init__(value, mark.copy.copy(deep=False), copy=False)
        value.__finalize__(mark.copy)
        value.attrs = mark.attrs
        for axis, names in zip(value.axes, mark.names, strict=True):
            axis.names = names

    def size(self, value: Any) -> int:
        return sum(values.nbytes for values in self.arrays(value))

    def rests_on(self, mark: FrameMark) -> Iterable[int]:
        return (_owner(values) for values, _ in mark.blocks)

    def kept_alive(self, before: FrameMark, after: FrameMark) -> int:
        owners = set(self.rests_on(after))
        return sum(values.nbytes for values, _ in before.blocks if _owner(values) not in owners)

    def difference(self, before: FrameMark, after: FrameMark) -> str:
        found = TableDifference((len(before.index), len(after.index)), (before.labels, after.labels))
        rows = _matching_rows(before, after, found.shared())
        if not _same_index(before.index, after.index):
            found.order = "rows reordered" if rows else "index changed"
        digests = before.digests and before.digests_now()
        for label, at, now in found.shared():
            old, new = before.columns[at], after.columns[now]
            if rows:
                old, new = old.take(rows[0]), new.take(rows[1])
            is_overwritten = digests and digests[at] != before.digests[at]
            if old.dtype != new.dtype:
                found.retyped.append(label)
            elif is_overwritten or (len(old) == len(new) and not _same_column(old, new)):
                found.changed.append(label)
        return str(found)


class PandasArray(ObjectKind):
    """An extension array, such as a Categorical."""

    changes = True

    def mark(self, value: Any) -> Any:
        return value.copy()

    def same(self, before: Any, after: Any) -> bool:
        return _same_column(before.ravel(), after.ravel())

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        value[:] = mark

    def cost(self, value: Any) -> int:
        return int(value.nbytes)

    def difference(self, before: Any, after: Any) -> str:
        return "values changed"


class PandasIndex(ObjectKind):
    """Only its names can change."""

    changes = True

    def mark(self, value: Any) -> Any:
        return list(value.names)

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        value.names = mark

    def difference(self, before: Any, after: Any) -> str:
        return "renamed"


def exposed(held: list[Any], uses: Uses) -> list[Any]:
    """Those of a frame's arrays that this code could write to without pandas knowing."""
    if uses.words & EXPOSING_ALL:
        return held
    if uses.assigns_items and uses.words & EXPOSING_EXTENSIONS:
        return [values for values in held if not arrays.is_array(values)]
    return []


def _copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return not pandas.__version__.startswith(("1.", "2.")) or pandas.options.mode.copy_on_write is True


def _owner(values: Any) -> int:
    return id(arrays.owner_of(values) if arrays.is_array(values) else values)


def _same_index(old: Any, new: Any) -> bool:
    return old is new or bool(old.dtype == new.dtype and old.equals(new))


def _same_blocks(before: FrameMark, after: FrameMark) -> bool:
    return len(before.blocks) == len(after.blocks) and all(
        old is new and positions == now
        for (old, positions), (new, now) in zip(before.blocks, after.blocks, strict=True)
    )


def _same_column(old: Any, new: Any) -> bool:
    if old is new:
        return True
    if type(old) is not type(new) or old.dtype != new.dtype or len(old) != len(new):
        return False
    if not arrays.is_array(old):
        categories = getattr(old, "categories", None)  # their order is no part of an unordered dtype
        return bool(old.equals(new) and (categories is None or categories.equals(new.categories)))
    if old.__array_interface__ == new.__array_interface__ or arrays.digest(old) == arrays.digest(new):
        return True
    series = sys.modules["pandas"].Series
    same_types = old.dtype.hasobject and list(map(type, old)) == list(map(type, new))
    return bool(same_types and series(old, dtype=object).equals(series(new, dtype=object)))


def _matching_rows(
    before: FrameMark, after: FrameMark, shared: list[tuple[object, int, int]]
) -> tuple[Any, Any] | None:
    """Where rows have come, gone or moved: the old and new positions of some that are in both."""
    old, new = before.index, after.index
    if _same_index(old, new) or old.dtype != new.dtype or not (len(new) and old.is_unique):
        return None
    sample = sys.modules["numpy"].arange(0, len(new), 1 + len(new) // ALIGNED_ROWS)
    found = old.get_indexer(new.take(sample))
    rows = found[found >= 0], sample[found >= 0]
    if not len(rows[0]):
        return None
    if type(new).__name__ != "RangeIndex" or (new.start, new.step) != (0, 1):
        return rows
    # The rows may have been numbered afresh. They have not, if some column that varies still lines up.
    pairs = ((before.columns[at].take(rows[0]), after.columns[now].take(rows[1])) for _, at, now in shared)
    return rows if any(_same_column(a, b) and not _same_column(a[:1], a[-1:]) for a, b in pairs) else None
