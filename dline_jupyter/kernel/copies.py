"""Cells that `/code` made. One is skipped if its turn has just run, so that no change is applied twice."""

import ast
import re
import zlib
from collections.abc import Callable
from typing import Any

from IPython.core.error import InputRejected

MARK = re.compile(r"\s*# Dline turn (?P<turn>[0-9a-f]+)-(?P<check>[0-9a-f]{8})\b.*\n(?P<code>(?s:.*))")
SKIPPED = "Skipped: this code has just run as part of its prompt. Run the cell again to repeat it."
EDITED = (
    "This is an edited copy of code that has just run as part of its prompt, so it was not run. "
    "Delete the prompt's cell to use the copy in its place, or this cell's first line to run both."
)


def marked(turn: str, code: str) -> str:
    """The code under a comment that names its turn's record."""
    return f"# Dline turn {turn}-{_check(code)}: skipped if its prompt has just run.\n{code}"


def unmarked(source: str) -> tuple[str, bool] | None:
    """The record that a cell is a copy of, and whether the copy has been edited."""
    match = MARK.match(source)
    return (match["turn"], match["check"] != _check(match["code"])) if match else None


def _check(code: str) -> str:
    return f"{zlib.crc32(code.strip().encode(errors='replace')):08x}"


class Copies:
    """An AST transformer. `has_just_run` takes a record's id, and says so once for each of its runs."""

    def __init__(self, shell: Any, has_just_run: Callable[[str], bool]) -> None:
        self._shell = shell
        self._has_just_run = has_just_run
        self._copy: tuple[str, bool] | None = None
        shell.events.register("pre_run_cell", self._started)
        shell.ast_transformers.append(self)

    def close(self) -> None:
        self._shell.events.unregister("pre_run_cell", self._started)
        self._shell.ast_transformers.remove(self)

    def visit(self, cell: ast.AST) -> ast.AST:
        copy, self._copy = self._copy, None
        if not (copy and self._has_just_run(copy[0])):
            return cell
        if copy[1]:
            raise InputRejected(EDITED)
        print(SKIPPED)
        return ast.Module([], [])

    def _started(self, info: Any) -> None:
        self._copy = unmarked(info.raw_cell or "")
