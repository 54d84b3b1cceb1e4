"""Finding the objects that a piece of code can get at."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any

from dline_jupyter.libraries import in_library
from dline_jupyter.undo import uses as uses_of
from dline_jupyter.undo.containers import attributes
from dline_jupyter.undo.kind import ObjectKind
from dline_jupyter.undo.kinds import DEFINITIONS, FOREIGN, FUNCTION, INERT, PANDAS_FRAME, is_users, kind_of
from dline_jupyter.undo.pandas_kinds import exposed
from dline_jupyter.undo.uses import Uses

# The variable through which an object was first reached, the object, and its kind.
type Found = tuple[str, Any, ObjectKind]

PLAIN_TYPES = frozenset({str, int, float, bool, bytes, type(None)})


class Reach:
    """A walk over the variables as they were when a turn began. It gives each object once.

    What the turn itself has made since needs no keeping, and so it is never come to.
    """

    def __init__(self, namespace: dict[str, Any], variables: Iterable[str]) -> None:
        self.uses = Uses()  # of all the code so far, and of the user's functions that it can call
        self.start = dict(namespace)
        self._namespace = namespace
        self._variables = variables
        self._seen: dict[int, object] = {}  # the objects are held, so that no id is given out again
        self._named: set[str] = set()
        self._kinds: dict[type, ObjectKind] = {}
        self._waiting: deque[tuple[str, Iterable[object]]] = deque()
        self._values: set[int] = set()
        self._frames: list[tuple[str, list[Any]]] = []  # each one's arrays, which later code may expose

    def of_code(self, source: str) -> Iterator[Found]:
        self._note(uses_of.of_source(source))
        return self._walk(into_code=True)

    def of_values(self, values: Mapping[str, Iterable[object]]) -> Iterator[Found]:
        """The data in these, by variable, that has not been given yet."""
        self._waiting += values.items()
        return self._walk(into_code=False)

    def start_from(self, name: str, value: object) -> None:
        """Take this as the value that a variable had when the turn began."""
        self.start[name] = value
        self._waiting.append((name, [value]))

    def kind(self, cls: type) -> ObjectKind:
        if cls not in self._kinds:
            self._kinds[cls] = kind_of(cls)
        return self._kinds[cls]

    def _note(self, uses: Uses, *, is_global: bool = True) -> None:
        """Go on to the variables that some code names."""
        self.uses |= uses if is_global else Uses(frozenset(), uses.words, uses.strings, uses.assigns_items)
        self._waiting += (
            (owner, found) for owner, held in self._frames if (found := exposed(held, self.uses))
        )
        self._add_names(sorted(self.uses.names))
        if self.uses.is_dynamic:
            self._add_names(self._variables)

    def _add_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.start and name not in self._named and name != "get_ipython":
                self._named.add(name)
                self._waiting.append((name, [self.start[name]]))

    def _walk(self, *, into_code: bool) -> Iterator[Found]:
        while self._waiting:
            owner, values = self._waiting.popleft()
            for value in self._unseen(values):
                kind = self.kind(type(value))
                if value is self._namespace or value is sys.modules.get("__main__"):
                    self._add_names(self._variables if into_code else ())
                elif kind is FUNCTION:
                    self._waiting.append((owner, self._in_function(value) if into_code else ()))
                elif kind is not DEFINITIONS or (into_code and is_users(value)):
                    yield owner, value, kind
                    self._waiting.append((owner, self._children(value, kind)))
                    if kind is PANDAS_FRAME and into_code:
                        self._frames.append((owner, held := PANDAS_FRAME.arrays(value)))
                        self._waiting.append((owner, exposed(held, self.uses)))

    def _unseen(self, values: Iterable[object]) -> Iterator[Any]:
        types = set(map(type, values)) - PLAIN_TYPES  # at the speed of C, which a long list needs
        if wanted := {cls for cls in types if self.kind(cls) is not INERT}:
            for value in values:
                if type(value) in wanted and id(value) not in self._seen:
                    self._seen[id(value)] = value
                    yield value

    def _children(self, value: Any, kind: ObjectKind) -> Iterable[object]:
        children = kind.children(value)
        if kind is FOREIGN:
            # Its insides are its own. But it may wrap a variable, as a groupby does, or call a function.
            self._values = self._values or set(map(id, self.start.values()))
            return [each for each in children if id(each) in self._values or type(each) is FunctionType]
        if kind.has_attributes and type(value).__dictoffset__:
            return [*children, attributes(value), type(value)]
        return children

    def _in_function(self, function: Any) -> list[object]:
        wrapped = [attributes(function).get("__wrapped__")]
        if type(function) is not FunctionType:
            return wrapped
        is_global = function.__globals__ is self._namespace
        if not is_global and in_library(function.__code__.co_filename):
            return wrapped
        self._note(uses_of.of_code(function.__code__), is_global=is_global)
        module = None if function.__module__ == "__main__" else sys.modules.get(function.__module__)
        defaults = function.__defaults__, function.__kwdefaults__
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        # A class's annotations close over its very dict, and writing to that goes unnoticed by the class.
        cells.pop("__classdict__", None)
        return [module, *defaults, attributes(function), *cells.values()]
