"""Tab completion for commands, their flags, settings, values and `@names`."""

import glob
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from traitlets import Bool, Enum

from dline_jupyter.commands import table
from dline_jupyter.errors import DlineError
from dline_jupyter.settings import Dline
from dline_jupyter.settings.schema import NAMES, STATUS_ITEMS, TRAITS

MAX_PATHS = 200
MAGIC_LINE = re.compile(rf"[ \t]*%(dline|{'|'.join(table.MAGICS)})[ \t]+(.*)")
CELL_START = re.compile(r"^[ \t]*%%dline\s", re.MULTILINE)


def complete(
    source: str, settings: Dline, variables: Callable[[], Iterable[str]]
) -> tuple[str, list[str]] | None:
    """The end of the source that is to be replaced, and what may replace it. None in ordinary code."""
    if (text := _typed(source)) is None:
        return None
    fragment, choices = _choices(text, settings, variables)
    return fragment, [choice for choice in choices if choice.startswith(fragment)]


def _typed(source: str) -> str | None:
    """The prompt or command up to the cursor, or None in ordinary code."""
    if match := CELL_START.search(source):
        return source[match.end() :].lstrip()
    if match := MAGIC_LINE.fullmatch(source.rpartition("\n")[2]):
        return match[2] if match[1] == "dline" else f"/{match[1]} {match[2]}"
    return source.lstrip() if source.lstrip().startswith("/") else None


def _choices(text: str, settings: Dline, variables: Callable[[], Iterable[str]]) -> tuple[str, Iterable[str]]:
    """The fragment to replace, and what may take its place."""
    *before, word = re.split(r"\s+", text)
    if mention := re.search(r"(?<![A-Za-z0-9_@])@([\w./-]*)$", word):
        return mention[1], [*sorted(variables()), *_paths(mention[1])]
    if not before:
        return word, [f"/{name}" for name in sorted(table.BY_NAME)]
    command = table.BY_NAME.get(before[0][1:]) if before[0].startswith("/") else None
    if not command:
        return word, ()
    if word.startswith("-"):
        return word, [flag.split()[0] for flag in command.flags]
    if before[-1] == "--provider":
        return word, _values(settings, "provider")
    if command.name == "model":
        return word, _values(settings, "model")
    if command.name == "export":
        return word, _paths(word)
    if command.name == "config":
        name, equals, value = word.partition("=")
        if not equals:
            return word, [f"{name}=" for name in NAMES]
        return value.rpartition(",")[2], _values(settings, name)
    return word, command.words


def _values(settings: Dline, name: str) -> Iterable[str]:
    trait = TRAITS.get(name)
    if isinstance(trait, Enum):
        return filter(None, trait.values or ())
    if isinstance(trait, Bool):
        return "on", "off"
    if name in ("provider", "model"):
        from dline_jupyter.providers.connection import suggestions

        with suppress(DlineError):
            settings.refresh()
            return suggestions(settings)[name == "model"]
    return {"autocompact": table.BY_NAME["autocompact"].words, "status_line": STATUS_ITEMS}.get(name, ())


def _paths(start: str) -> list[str]:
    paths = sorted(glob.glob(f"{glob.escape(start)}*"))[:MAX_PATHS]  # noqa: PTH207 (keeps what was typed)
    return [f"{path}/" if Path(path).is_dir() else path for path in paths]
