"""How objects of one type are compared, saved and put back."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

POINTER_BYTES = 8
ITEM_BYTES = 64  # a guess at a number or a short string, with the pointer to it


class ObjectKind:
    """Base class for all kinds. As it stands, it serves objects that can't change.

    A mark tells whether an object has changed, and costs little. What is saved can put it back.
    """

    changes = False
    has_attributes = False  # those in its `__dict__` are the user's, and are kept like any dict
    marks_are_small = False

    def children(self, value: Any) -> Iterable[object]:
        """The objects that code can get at through this one."""
        return ()

    def mark(self, value: Any) -> Any:
        return None

    def same(self, before: Any, after: Any) -> bool:
        """Compare two marks."""
        return bool(before == after)

    def save(self, value: Any) -> Any:
        """Whatever `restore` needs besides the mark."""
        return None

    def restore(self, value: Any, mark: Any, saved: Any) -> None:
        """Put the object back in place, so that all its names see that."""
        raise NotImplementedError

    def cost(self, value: Any) -> int:
        """The bytes that marking and saving take."""
        return 0

    def size(self, value: Any) -> int:
        """The bytes of the object itself, without its children."""
        return self.cost(value)

    def kept_alive(self, before: Any, after: Any) -> int:
        """The bytes that the first mark holds on to and the second does not."""
        return 0

    def rests_on(self, mark: Any) -> Iterable[int]:
        """The ids of the objects whose memory the marked one used."""
        return ()

    def difference(self, before: Any, after: Any) -> str:
        """How two marks differ, in a few words that give no value away."""
        return "contents changed"


def identical(first: Sequence[object], second: Sequence[object]) -> bool:
    """Whether both hold the very same objects. `==` would take 1 for True, and fail on arrays."""
    return len(first) == len(second) and all(map(operator.is_, first, second))
