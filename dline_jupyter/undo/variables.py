"""What a finished turn did to the variables, and putting them back."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from dline_jupyter.undo import arrays
from dline_jupyter.undo.containers import UNSET, Items
from dline_jupyter.undo.kinds import ARRAY, DEFINITIONS, FOREIGN, FUNCTION
from dline_jupyter.undo.memory import PAST_LIMIT, Memory
from dline_jupyter.undo.reach import PLAIN_TYPES, Reach
from dline_jupyter.undo.saving import OVERHEAD_BYTES, Saver, Snapshot


@dataclass
class Variable:
    """One name that a turn bound, or whose object it changed."""

    name: str
    before: object  # UNSET for a new name
    after: object  # UNSET for a deleted one
    words: str = ""  # what became of it; empty if the user need not hear of that
    snapshots: list[Snapshot] = field(default_factory=list)  # of its objects that changed
    watched: list[Snapshot] = field(default_factory=list)  # its objects as the turn left them
    size: int = 0  # of what only undoing keeps alive
    loss: str = ""  # why it can't be restored

    @property
    def is_new(self) -> bool:
        return self.before is UNSET

    def is_touched(self, namespace: dict[str, Any]) -> bool:
        """Whether it has been changed since the turn."""
        return namespace.get(self.name, UNSET) is not self.after or any(
            each.has_changed() for each in self.watched
        )

    def held(self, namespace: dict[str, Any]) -> int:
        """The bytes that letting go would free. Once the user has replaced it, that is the value too."""
        if self.loss or namespace.get(self.name, UNSET) is self.after:
            return self.size
        return self.size + sum(each.cost for each in self.watched)

    def let_go(self) -> None:
        self.before = UNSET if self.is_new else None
        self.after = None
        self.snapshots = []
        self.watched = []
        self.size = 0
        self.loss = PAST_LIMIT


class VariableChanges:
    """The variables that one turn changed. Making it lets go of every snapshot that proved needless."""

    def __init__(self, saver: Saver, memory: Memory) -> None:
        self.namespace = saver.namespace
        self.unsaved = saver.unsaved
        self.variables: dict[str, Variable] = {}
        reach = saver.reach
        for name, before in saver.bound.items():
            if (after := self.namespace.get(name, UNSET)) is not before:
                self.variables[name] = Variable(name, before, after)
        self._changed = _changed(saver.snapshots)
        self._attribute(reach)
        for variable in self.variables.values():
            _measure(variable, saver)
        self._watch(reach)
        for variable in sorted(self.variables.values(), key=lambda each: each.size):
            if not all(each.is_whole for each in variable.snapshots) or not memory.take(variable.size):
                self._give_up(variable)

    def touched(self) -> list[str]:
        kept = (each for each in self.variables.values() if not each.loss)
        return [each.name for each in kept if each.is_touched(self.namespace)]

    def let_go(self) -> None:
        self._changed = []
        for variable in self.variables.values():
            variable.let_go()

    def restore(self) -> None:
        """Whatever can't be put back is left with its `loss`."""
        for snapshot in reversed(self._changed):
            try:
                snapshot.kind.restore(snapshot.value, snapshot.mark, snapshot.saved)
            except Exception as error:
                for variable in (each for each in self.variables.values() if snapshot in each.snapshots):
                    variable.loss = f"restoring it raised {type(error).__name__}"
        is_data_gone = any(each.loss and each.words == "deleted" for each in self.variables.values())
        for variable in self.variables.values():
            if variable.is_new and is_data_gone:
                variable.loss = "new, and it may hold what was deleted"
            if variable.loss:
                continue
            if variable.is_new:
                self.namespace.pop(variable.name, None)
            else:
                self.namespace[variable.name] = variable.before

    def _give_up(self, variable: Variable) -> None:
        """Let go of one variable, and so of the other names for its objects."""
        dropped = set(variable.snapshots)
        self._changed = [each for each in self._changed if each not in dropped]
        sharing = [each for each in self.variables.values() if not dropped.isdisjoint(each.snapshots)]
        variable.let_go()
        for other in sharing:
            if not other.loss:
                self._give_up(other)

    def _attribute(self, reach: Reach) -> None:
        """Give each changed object to the variable that led to it, and to any that names or views it."""
        names = defaultdict(list)
        for name, value in reach.start.items() if self._changed else ():
            if isinstance(name, str) and not name.startswith("_"):  # IPython's own `_` is soon another
                names[id(arrays.owner_of(value) if arrays.is_array(value) else value)].append(name)
        for snapshot in self._changed:
            for name in dict.fromkeys([snapshot.owner, *names.get(id(snapshot.value), ())]):
                value = reach.start[name]
                self.variables.setdefault(name, Variable(name, value, value)).snapshots.append(snapshot)

    def _watch(self, reach: Reach) -> None:
        """Mark what the turn changed or made, in order to tell later whether the user has changed it."""
        made: dict[str, Iterable[object]] = {}
        for name, variable in self.variables.items():
            objects = [each for each in variable.snapshots if each.is_whole]
            for each in objects:
                _add_mark(variable, each.value, each.kind)
            made[name] = [
                variable.after,
                *(child for each in objects for child in each.kind.children(each.value)),
            ]
        for name, value, kind in reach.of_values(made):
            if kind.changes or kind is FOREIGN:
                _add_mark(self.variables[name], value, kind)


def _changed(snapshots: dict[int, Snapshot]) -> list[Snapshot]:
    """With each frame whose memory was written to: by the time of undoing, it may have moved elsewhere."""
    ids = {id for id, each in snapshots.items() if each.has_changed()}
    return [
        each
        for id, each in snapshots.items()
        if id in ids or (ids and not ids.isdisjoint(each.kind.rests_on(each.mark)))
    ]


def _add_mark(variable: Variable, value: object, kind: Any) -> None:
    with suppress(Exception):
        variable.watched.append(Snapshot(variable.name, value, kind, kind.mark(value), cost=kind.size(value)))
        variable.size += 0 if kind.marks_are_small else kind.cost(value) + OVERHEAD_BYTES


def _measure(variable: Variable, saver: Saver) -> None:
    """Work out what became of a variable, and how much it takes to keep it as it was."""
    before, after = variable.before, variable.after
    if before is UNSET:
        return
    variable.size = sum(each.cost for each in variable.snapshots if each.owner == variable.name)
    kind = saver.reach.kind(type(before))
    variable.words = "values changed" if kind is ARRAY else "contents changed"
    if after is not before:
        variable.words = _replacement(before, after, is_code=kind in (FUNCTION, DEFINITIONS))
    own = saver.snapshots.get(id(before))
    is_comparable = type(after) is type(before) and kind.changes and kind is not DEFINITIONS
    is_shared = False
    with suppress(Exception):  # then the words above will do
        if is_comparable and (own or after is not before):
            marks = own.mark if own else kind.mark(before), kind.mark(after)
            if not kind.same(*marks):
                variable.words = kind.difference(*marks)
            elif not variable.snapshots and kind is not ARRAY:
                variable.words = ""
            variable.size += kind.kept_alive(*marks)
            is_shared = not isinstance(kind, Items) and kind is not ARRAY
    if after is not before and not is_shared:
        variable.size += _size_of(before)


def _replacement(before: object, after: object, *, is_code: bool) -> str:
    if after is UNSET:
        return "deleted"
    if type(before) is type(after) and type(before) in PLAIN_TYPES and before == after:
        return ""
    return "redefined" if is_code else "replaced"


def _size_of(value: object) -> int:
    found = Reach({}, ()).of_values({"": [value]})
    with suppress(Exception):
        return sum(kind.size(each) for _, each, kind in found) or sys.getsizeof(value)
    return 0
