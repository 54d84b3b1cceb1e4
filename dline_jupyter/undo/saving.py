"""Saving the variables that a turn's code can reach, before it runs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from dline_jupyter.libraries import full_name
from dline_jupyter.undo.containers import UNSET
from dline_jupyter.undo.kind import ObjectKind
from dline_jupyter.undo.kinds import FOREIGN, LAZY_IMPORT
from dline_jupyter.undo.memory import PAST_LIMIT, Memory
from dline_jupyter.undo.reach import Reach

OVERHEAD_BYTES = 300  # of one `Snapshot`


@dataclass(slots=True, eq=False)
class Snapshot:
    """One object as it was. Without room for a copy, it can only tell whether the object has changed."""

    owner: str
    value: Any
    kind: ObjectKind
    mark: Any
    saved: Any = None
    cost: int = 0
    is_whole: bool = True

    def has_changed(self) -> bool:
        try:
            return not self.kind.same(self.mark, self.kind.mark(self.value))
        except Exception:  # such as labels that can't be compared
            return True


class Saver:
    """Owns the snapshots of one turn while it runs, and notes which names its calls bind."""

    def __init__(self, namespace: dict[str, Any], variables: Iterable[str], memory: Memory) -> None:
        self.namespace = namespace
        self.reach = Reach(namespace, variables)
        self.snapshots: dict[int, Snapshot] = {}
        self.bound: dict[str, object] = {}  # the earlier value of each name that was bound or deleted
        self.unsaved: dict[str, str] = {}  # variables that may change unseen, and why
        self._memory = memory

    def save_for(self, code: str) -> None:
        for owner, value, kind in self.reach.of_code(code):
            if kind is FOREIGN:
                self.unsaved.setdefault(owner, foreign_reason(self.reach.start[owner], value))
            elif kind is LAZY_IMPORT and self.namespace.get(owner) is value:
                self._finish_import(owner, value)
            elif kind.changes and id(value) not in self.snapshots:
                try:
                    self._save(owner, value, kind)
                except Exception as error:
                    self.unsaved.setdefault(owner, f"saving it raised {type(error).__name__}")

    @contextmanager
    def noting_names(self) -> Iterator[None]:
        before = dict(self.namespace)
        try:
            yield
        finally:
            after = dict(self.namespace)
            changed = [name for name, value in before.items() if after.pop(name, UNSET) is not value]
            for name in [*changed, *after]:
                if isinstance(name, str) and not (name.startswith("__") and name.endswith("__")):
                    self.bound.setdefault(name, before.get(name, UNSET))

    def _finish_import(self, name: str, lazy: Any) -> None:
        """Left to the code, this would look like an assignment, and what it imports would go unsaved."""
        with suppress(Exception):  # the code meets the same error
            self.namespace[name] = lazy.resolve()
            self.reach.start_from(name, self.namespace[name])

    def _save(self, owner: str, value: Any, kind: ObjectKind) -> None:
        cost = kind.cost(value) + OVERHEAD_BYTES
        if self._memory.take(cost):
            snapshot = Snapshot(owner, value, kind, kind.mark(value), kind.save(value), cost)
        elif kind.marks_are_small:
            snapshot = Snapshot(owner, value, kind, kind.mark(value), is_whole=False)
        else:
            self.unsaved.setdefault(owner, PAST_LIMIT)
            return
        self.snapshots[id(value)] = snapshot


def foreign_reason(variable: object, value: object) -> str:
    name = full_name(type(value)).removeprefix("builtins.").removeprefix("__main__.")
    return f"a {name}" if variable is value else f"the {name} in it"


def unsaveable(reach: Reach, code: str, memory: Memory) -> dict[str, str]:
    """The variables that `Saver` would pass over for this code, and why. Nothing is copied."""
    found: dict[str, str] = {}
    for owner, value, kind in reach.of_code(code):
        if kind is FOREIGN:
            found.setdefault(owner, foreign_reason(reach.start[owner], value))
        elif kind.changes and not memory.take(kind.cost(value) + OVERHEAD_BYTES):
            found.setdefault(owner, PAST_LIMIT)
    return found
