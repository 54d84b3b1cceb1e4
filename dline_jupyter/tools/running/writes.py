"""The files that the agent's Python writes, as Python's audit events tell."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from dline_jupyter.messages import FileWrite
from dline_jupyter.tools.running import diverting
from dline_jupyter.undo.effects import EVENTS

WRITING = os.O_WRONLY | os.O_RDWR
MAX_FILES = 20
MAX_FILE_BYTES = 100_000_000
DIGEST_CHARACTERS = 12

type Auditor = Callable[[str, tuple[Any, ...]], None]

_auditor: ContextVar[Auditor | None] = ContextVar("auditor", default=None)


@contextmanager
def reported_to(auditor: Auditor) -> Iterator[None]:
    """Pass on the audit events of each call that begins in the block, its threads' included."""
    token = _auditor.set(auditor)
    try:
        yield
    finally:
        _auditor.reset(token)


def file_digest(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        if not path.is_file():
            return "" if not path.exists() else "unreadable"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return "unreadable"


def short_digest(path: Path) -> str:
    """A file too large to read twice for this goes by its size."""
    size = os.path.getsize(path) if os.path.isfile(path) else 0  # noqa: PTH113, PTH202 (never raise)
    return str(size) if size > MAX_FILE_BYTES else file_digest(path)[:DIGEST_CHARACTERS]


class Writes:
    """The files under `folder` that the running call writes or replaces. Make it within the call."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._before: dict[Path, str] = {}
        claim = diverting.current()
        assert claim
        self._auditor = _auditor.get()
        claim.routes["audit"] = self._hear
        _listen()

    def made(self) -> tuple[FileWrite, ...]:
        after = {path: short_digest(path) for path in self._before}
        return tuple(
            FileWrite(path.relative_to(self._folder).as_posix(), before, after[path])
            for path, before in self._before.items()
            if after[path]
        )

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._auditor:
            self._auditor(event, arguments)
        if event == "os.rename":
            self._note(os.fsdecode(arguments[1]))
        elif event == "open" and not isinstance(arguments[0], int):
            self._note(os.fsdecode(arguments[0]))

    def _note(self, name: str) -> None:
        path = Path(os.path.realpath(name))
        if path in self._before or len(self._before) >= MAX_FILES or not path.is_relative_to(self._folder):
            return
        parts = path.relative_to(self._folder).parts
        if str(path).isprintable() and not any(part.startswith((".", "__pycache__")) for part in parts):
            self._before[path] = short_digest(path)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_audit)  # for good: Python can't remove one


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in EVENTS and (event != "open" or arguments[2] & WRITING):
        claim = diverting.current()
        if claim and "audit" in claim.routes:
            claim.routes["audit"](event, arguments)
