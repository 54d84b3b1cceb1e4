"""Small pieces of English, and of text, that messages share."""

import bisect
import difflib
from collections.abc import Iterable, Sequence

TYPO_SIMILARITY = 0.8


def plural(count: int, noun: str) -> str:
    """1 row, 2,000 rows."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int) -> str:
    """a, b and c; or with more than `most`, a, b and 7 more."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or else lists them all."""
    choices = [choice for choice in choices if choice]
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."


def is_typo(word: str, choices: Iterable[str]) -> bool:
    """Whether this is surely meant to be one of the choices."""
    return bool(difflib.get_close_matches(word.lower(), list(choices), cutoff=TYPO_SIMILARITY))


def shared_length(one: str, other: str) -> int:
    """How many characters two texts have in common at their start."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect.bisect_left(lengths, True, key=lambda length: not other.startswith(one[:length]))
