"""NumPy's arrays. A view is kept by keeping the array that owns its memory, so that is copied once."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

from dline_jupyter.undo.kind import ObjectKind

STRING_KIND = "T"  # NumPy's strings of any length, which lie outside the array's own memory


class ArrayMark(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any
    digest: int  # 0 for a view


class Array(ObjectKind):
    """How undo saves, compares and restores an array."""

    changes = True
    has_attributes = True  # a masked array keeps its mask there
    marks_are_small = True

    def children(self, value: Any) -> Iterable[object]:
        owner = owner_of(value)
        if owner is not value:
            # Nothing can be written through a read-only view, such as pandas hands out.
            return [owner] if value.flags.writeable or value.dtype.hasobject else []
        return _objects_in(_plain(value))

    def mark(self, value: Any) -> ArrayMark:
        return ArrayMark(value.shape, value.dtype, digest(value) if owner_of(value) is value else 0)

    def save(self, value: Any) -> Any:
        return _plain(value).copy(order="K") if owner_of(value) is value else None

    def restore(self, value: Any, mark: ArrayMark, saved: Any) -> None:
        with warnings.catch_warnings(action="ignore"):
            if value.dtype != mark.dtype:
                value.dtype = mark.dtype
            if saved is not None and value.size != saved.size:
                value.resize(mark.shape, refcheck=False)
            if value.shape != mark.shape:
                value.shape = mark.shape
        if saved is not None:
            _plain(value)[...] = saved

    def cost(self, value: Any) -> int:
        return int(value.nbytes) if owner_of(value) is value else 0

    def difference(self, before: ArrayMark, after: ArrayMark) -> str:
        if before.shape != after.shape:
            return f"shape {before.shape} → {after.shape}"
        return "values changed" if before.dtype == after.dtype else f"{before.dtype} → {after.dtype}"


def is_array(value: object) -> bool:
    return "numpy" in sys.modules and issubclass(type(value), sys.modules["numpy"].ndarray)


def owner_of(array: Any) -> Any:
    """The array whose memory this one views, or else itself."""
    while True:
        base = array.base
        if type(base).__name__ == "DummyArray":  # what stands between the two after `as_strided`
            base = base.base
        if not is_array(base):
            return array
        array = base


def digest(array: Any) -> int:
    """Of its bytes. For an array of objects those are their addresses."""
    import xxhash

    array = _plain(array)
    if array.dtype.kind == STRING_KIND:
        return hash(tuple(array.flat))
    if array.dtype.hasobject or not (array.flags.forc and array.nbytes):
        return xxhash.xxh3_128_intdigest(array.tobytes())
    return xxhash.xxh3_128_intdigest(array.ravel(order="K").view("u1"))


def _plain(array: Any) -> Any:
    return sys.modules["numpy"].asarray(array)


def _objects_in(array: Any) -> list[object]:
    if not array.dtype.hasobject or array.dtype.kind == STRING_KIND:
        return []
    if array.dtype.names:
        return [item for name in array.dtype.names for item in _objects_in(array[name])]
    return list(array.ravel(order="K").tolist())
