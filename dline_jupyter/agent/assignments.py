"""Which variables and columns some code assigns to. Only names come out of here."""

import ast
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dline_jupyter.libraries import is_frame
from dline_jupyter.phrases import listed
from dline_jupyter.tools.cutting import clip

MAX_VARIABLES = 40
MAX_COLUMNS = 10
COLUMN_CHARACTERS = 80
INDEXERS = ("loc", "iloc", "at", "iat")


def summary(sources: Iterable[str], variables: Mapping[str, object]) -> str:
    """Such as `rate and orders (columns 'net' and 'tax')`. Empty if they assigned to none."""
    assigned = by_variable(sources, variables)
    named = [name + columns(variables[name], keys) for name, keys in assigned.items()]
    return listed(named, MAX_VARIABLES) if named else ""


def by_variable(sources: Iterable[str], variables: Mapping[str, object]) -> dict[str, dict[str, None]]:
    """The variables that the code assigns to, in order, each with the keys that may be its columns."""
    keys: dict[str, dict[str, None]] = {}
    for name, found in (each for source in sources for each in _assignments(source)):
        if name in variables:
            keys.setdefault(name, {}).update(dict.fromkeys(found))
    return keys


def columns(value: Any, keys: Iterable[str]) -> str:
    """A key that is no column, as a dict's is not, may well be data."""
    found = [repr(clip(key, COLUMN_CHARACTERS)) for key in keys if is_frame(value) and key in value.columns]
    return f" (column{'s' if len(found) > 1 else ''} {listed(found, MAX_COLUMNS)})" if found else ""


def _assignments(source: str) -> Iterator[tuple[str, list[str]]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            waiting: list[ast.AST] = [ast.parse(source)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, []
        elif isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(node, ast.Tuple | ast.List):
            yield from _target(node)
        elif not isinstance(node, ast.Lambda | ast.comprehension):
            if isinstance(node, ast.Call) and any(map(_is_in_place, node.keywords)):
                yield from _target(node.func)
            waiting += reversed(list(ast.iter_child_nodes(node)))


def _is_in_place(keyword: ast.keyword) -> bool:
    return keyword.arg in ("inplace", "in_place") and getattr(keyword.value, "value", None) is True


def _target(node: ast.AST) -> Iterator[tuple[str, list[str]]]:
    """The variable at the root of `a.b[c]`, and the names along the way that may be its columns."""
    keys: list[str] = []
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Starred):
        if isinstance(node, ast.Attribute):
            keys.append(node.attr)
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple):
            keys += _strings(node.slice.elts[-1])  # the first part picks rows
        elif isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") not in INDEXERS:
            keys += _strings(node.slice)
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id, keys


def _strings(node: ast.expr) -> list[str]:
    parts = node.elts if isinstance(node, ast.List) else [node]
    return [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
