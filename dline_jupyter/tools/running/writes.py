"""The files that the agent's Python writes, as Python's audit events tell."""

import functools
import hashlib
import os
import sys
from pathlib import Path
from typing import Any

from dline_jupyter.messages import FileWrite
from dline_jupyter.tools.running import diverting

MAX_FILES = 20
MAX_FILE_BYTES = 100_000_000
DIGEST_CHARACTERS = 12
WRITING = os.O_WRONLY | os.O_RDWR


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
        claim.routes["writing"] = self._note
        _listen()

    def made(self) -> tuple[FileWrite, ...]:
        after = {path: short_digest(path) for path in self._before}
        return tuple(
            FileWrite(path.relative_to(self._folder).as_posix(), before, after[path])
            for path, before in self._before.items()
            if after[path]
        )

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
    if event == "open" and arguments[2] & WRITING:
        name = arguments[0]
    elif event == "os.rename":
        name = arguments[1]
    else:
        return
    claim = diverting.current()
    if claim and "writing" in claim.routes and not isinstance(name, int):
        claim.routes["writing"](os.fsdecode(name))
