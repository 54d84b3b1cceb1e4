"""How a table differs from what it was, in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from dline_jupyter.masking import mask
from dline_jupyter.phrases import listed, plural

NAME_CHARACTERS = 60
MAX_NAMES = 5


@dataclass
class TableDifference:
    """Filled in by each library's kind. A series has one column, with no name."""

    rows: tuple[int, int]
    columns: tuple[Sequence[object], Sequence[object]]
    order: str = ""  # what happened to the rows' order or labels
    changed: list[object] = field(default_factory=list)
    retyped: list[object] = field(default_factory=list)

    def shared(self) -> list[tuple[object, int, int]]:
        """Each column that is in both, with its two positions."""
        old, new = map(_numbered, self.columns)
        return [(key[0], at, new[key]) for key, at in old.items() if key in new]

    def __str__(self) -> str:
        old, new = map(_numbered, self.columns)
        added = [key[0] for key in new if key not in old]
        removed = [key[0] for key in old if key not in new]
        before, after = self.rows
        parts = [
            f"{before:,} → {plural(after, 'row')}" if before != after else self.order,
            added and f"{_columns(added)} added",
            removed and f"{_columns(removed)} removed",
            "columns reordered" if not (added or removed) and list(old) != list(new) else "",
            self.retyped and f"type{_of(self.retyped)} changed",
            self.changed and f"values{_of(self.changed)} changed",
        ]
        return ", ".join(part for part in parts if part) or "labels changed"


def _numbered(names: Iterable[object]) -> dict[tuple[object, int], int]:
    """Positions by name. Columns of one name are told apart by a count."""
    counts: dict[object, int] = {}
    positions = {}
    for at, name in enumerate(names):
        counts[name] = counts.get(name, 0) + 1
        positions[name, counts[name]] = at
    return positions


def _names(names: list[object]) -> str:
    return listed([mask(str(name))[:NAME_CHARACTERS] for name in names], MAX_NAMES)


def _columns(names: list[object]) -> str:
    return f"{'column' if len(names) == 1 else 'columns'} {_names(names)}"


def _of(names: list[object]) -> str:
    return "" if names == [None] else f" of {_names(names)}"
