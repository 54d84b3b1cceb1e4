"""Python's own containers, and objects that are just their attributes.

Each goes through the built-in type's methods, since a subclass's own may do anything.
"""

import gc
from collections.abc import Iterable
from contextlib import suppress
from types import CellType, FunctionType, MemberDescriptorType
from typing import Any

from dline_jupyter.phrases import plural
from dline_jupyter.undo.kind import ITEM_BYTES, POINTER_BYTES, ObjectKind, identical

UNSET = object()


class Holder(ObjectKind):
    """What can't change itself, and holds what can: a tuple, a bound method, a partial."""

    has_attributes = True

    def children(self, value: Any) -> Iterable[object]:
        return gc.get_referents(value)


class Items(ObjectKind):
    """A list or a deque. Its mark is the objects in it, which is also all that restoring needs."""

    changes = True
    has_attributes = True
    entries_per_item = 1

    def __init__(self, base: Any) -> None:
        self.base = base

    def children(self, value: Any) -> Iterable[object]:
        return value if type(value) is list else self.mark(value)

    def mark(self, value: Any) -> Any:
        return list(self.base.__iter__(value))

    def same(self, before: Any, after: Any) -> bool:
        return identical(before, after)

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        self.base.clear(value)
        self.base.extend(value, mark)

    def cost(self, value: Any) -> int:
        return int(self.base.__len__(value)) * self.entries_per_item * POINTER_BYTES

    def size(self, value: Any) -> int:
        return self.cost(value) // POINTER_BYTES * ITEM_BYTES

    def difference(self, before: Any, after: Any) -> str:
        old, new = (len(mark) // self.entries_per_item for mark in (before, after))
        return "contents changed" if old == new else f"{old:,} → {plural(new, 'item')}"


class Members(Items):
    """A set."""

    def same(self, before: Any, after: Any) -> bool:
        return identical(before, after) or set(map(id, before)) == set(map(id, after))

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        set.clear(value)
        set.update(value, mark)


class Entries(Items):
    """A dict. Its mark is the keys and then the values."""

    entries_per_item = 2

    def mark(self, value: Any) -> Any:
        return [*self.base.keys(value), *self.base.values(value)]

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        half = len(mark) // 2
        self.base.clear(value)
        for key, item in zip(mark[:half], mark[half:], strict=True):
            self.base.__setitem__(value, key, item)


class Buffer(ObjectKind):
    """A bytearray or an `array.array`."""

    changes = True

    def mark(self, value: Any) -> Any:
        return bytes(value)

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        if len(mark) == self.cost(value):  # resizing is refused while an array views it
            memoryview(value).cast("B")[:] = mark
        else:
            value[:] = mark if isinstance(value, bytearray) else type(value)(value.typecode, mark)

    def cost(self, value: Any) -> int:
        return memoryview(value).nbytes


class Slots(ObjectKind):
    """An instance of a class of the user's. Its `__dict__` is a child, and its slots are its own."""

    has_attributes = True

    def __init__(self, cls: type) -> None:
        found = (slot for base in cls.__mro__ for slot in vars(base).values())
        self._slots: list[Any] = [
            slot for slot in found if isinstance(slot, MemberDescriptorType) and slot.__name__ != "__dict__"
        ]
        self.changes = bool(self._slots)

    def children(self, value: Any) -> Iterable[object]:
        return [type(value), *self.mark(value)]

    def mark(self, value: Any) -> Any:
        return [self._read(slot, value) for slot in self._slots]

    def same(self, before: Any, after: Any) -> bool:
        return identical(before, after)

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        for slot, item in zip(self._slots, mark, strict=True):
            if item is not UNSET:
                slot.__set__(value, item)
            elif self._read(slot, value) is not UNSET:
                slot.__delete__(value)

    def _read(self, slot: Any, value: object) -> object:
        with suppress(AttributeError, ValueError):
            return slot.__get__(value)
        return UNSET


class Closure(Slots):
    """A variable of a closure."""

    has_attributes = False

    def __init__(self) -> None:
        self._slots = [vars(CellType)["cell_contents"]]
        self.changes = True


class Definitions(ObjectKind):
    """A class or a module of the user's."""

    changes = True

    def children(self, value: Any) -> Iterable[object]:
        methods = [item for item in vars(value).values() if isinstance(item, FunctionType)]
        bases = value.__bases__ if isinstance(value, type) else ()
        return [*self.mark(value).values(), *methods, *bases]

    def mark(self, value: Any) -> Any:
        return {name: item for name, item in vars(value).items() if not name.startswith(("__", "_abc_"))}

    def same(self, before: Any, after: Any) -> bool:
        return before.keys() == after.keys() and all(after[name] is item for name, item in before.items())

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        for name in self.mark(value).keys() - mark.keys():
            delattr(value, name)
        for name, item in mark.items():
            if vars(value).get(name, UNSET) is not item:
                setattr(value, name, item)


class Foreign(ObjectKind):
    """A library's object, whose state may lie anywhere. It is never restored, and always named.

    Its mark can tell that it was changed, as a model is by fitting, and never that it was not.
    """

    def children(self, value: Any) -> Iterable[object]:
        return [*gc.get_referents(value), *self.mark(value)]

    def mark(self, value: Any) -> Any:
        return list(attributes(value).values())

    def same(self, before: Any, after: Any) -> bool:
        return identical(before, after)


def attributes(value: object) -> dict[str, object]:
    """An object's `__dict__`, without waking a proxy."""
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if type(found) is dict else {}
