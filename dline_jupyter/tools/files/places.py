"""Which files are free to touch, and how the file tools open and replace them."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from dline_jupyter.settings import folders
from dline_jupyter.tools.base import Access, Scope, ToolError
from dline_jupyter.tools.files.credentials import holds_credentials

MAX_PATH_CHARACTERS = 4_096
INSTRUCTIONS_FILE = "AGENTS.md"


class Area:
    """A folder's ordinary files: no dotfile, no credentials, nothing of Dline's, no link that leads out."""

    def __init__(self, root: Path) -> None:
        self.root = root
        config = folders.config_file()
        data = folders.data_folder()
        # With DLINE_HOME at or above the root, the user's files lie among Dline's.
        own = [folder for folder in (config.parent, data) if not root.is_relative_to(_real(folder))]
        outputs = folders.outputs_folder()
        if not root.is_relative_to(_real(outputs)):
            own.append(outputs)
        own += [config, *(data / f"archive.db{suffix}" for suffix in ("", "-journal", "-wal", "-shm"))]
        self._own = tuple(_comparable(_real(path)) for path in own)

    def holds(self, path: Path) -> bool:
        """Whether a resolved path is ordinary."""
        return path.is_relative_to(self.root) and not self.hides(path) and not self.is_dlines(path)

    def hides(self, path: Path) -> bool:
        parts = path.parts[len(self.root.parts) :] if path.is_relative_to(self.root) else ()
        return any((part.startswith(".") and part != "..") or holds_credentials(part) for part in parts)

    def is_dlines(self, path: Path | str) -> bool:
        return _comparable(path).startswith(self._own)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, it never raises at a loop of links


def _comparable(path: Path | str) -> str:
    # Some file systems ignore case.
    return f"{path}{os.sep}".casefold()


@dataclass(frozen=True)
class Place:
    path: Path  # resolved
    name: str  # as it is shown: relative, if it is in the working directory
    ordinary: bool


def locate(text: str, directory: Path, root: Path) -> Place:
    """Where a path leads from `directory`, and whether that is an ordinary file under `root`.

    It raises for nothing that depends on what is there.
    """
    if "\0" in text or len(text) > MAX_PATH_CHARACTERS:
        raise ToolError("That is not a valid path.")
    asked = directory / os.path.expanduser(text)  # noqa: PTH111 (Path.expanduser raises for a file named ~x)
    path = _real(asked)
    area = Area(root)
    name = str(path.relative_to(directory) if path.is_relative_to(directory) else path)
    # At a loop of links, realpath stops resolving: a path is only trusted if it then stays the same.
    return Place(path, name, area.holds(path) and not area.hides(asked) and _real(path) == path)


def access_to_read(place: Place, scope: Scope) -> Access:
    free = place.ordinary or (
        place.path.is_relative_to(_real(scope.outputs)) and _real(place.path) == place.path
    )
    return "free" if free else "read"


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn the file system's errors into ones that the model can act on."""
    try:
        yield
    except FileNotFoundError:
        raise ToolError(f"{name} does not exist. Use search to find the right path.") from None
    except OSError as error:
        raise ToolError(f"Can't use {name}: {error.strerror}.") from None


def open_regular(path: Path, name: str) -> BinaryIO:
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise ToolError(f"{name} is a directory. Give the path of a file.")
    if not stat.S_ISREG(mode):
        raise ToolError(f"{name} is a pipe, socket or device, not a file. Reading it might never end.")
    return path.open("rb")


def write_atomically(path: Path, data: bytes, *, mode: int | None = None, durable: bool = True) -> None:
    """Put all of the data in place, or none. Without `mode`, a file keeps its own, and its owner."""
    old = path.stat() if mode is None and path.exists() else None
    draft = path.with_name(f".dline-{secrets.token_hex(8)}")
    try:
        draft.touch(0o600 if old else mode or 0o666, exist_ok=False)
        with draft.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if old:
            if hasattr(os, "chown"):
                for owner in (-1, old.st_uid):  # the group may be ours to set where the owner is not
                    with suppress(OSError):
                        os.chown(draft, owner, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
