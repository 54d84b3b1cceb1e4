"""What a turn did to files, and putting them back. Copies lie in a private temporary folder."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from dline_jupyter.undo.memory import PAST_LIMIT, Memory

MAX_DIGESTED_BYTES = 100_000_000  # a larger file goes by its size and time


class FileState(NamedTuple):
    kind: Literal["absent", "file", "folder", "link", "other"]
    content: object = None
    mode: int = 0


@dataclass
class KeptFile:
    """One path that a turn was about to change."""

    path: Path
    before: FileState
    after: FileState | None = None  # once the turn has ended
    copy: Path | None = None
    inode: int = 0
    size: int = 0
    loss: str = ""  # why it can't be restored
    is_destination: bool = False  # something was moved here

    @property
    def words(self) -> str:
        if self.before.kind == "absent":
            return "created"
        return "deleted" if self.after and self.after.kind == "absent" else "changed"


class FileChanges:
    """Owns the copies of one turn's files."""

    def __init__(self, memory: Memory) -> None:
        self.kept: dict[Path, KeptFile] = {}
        self._memory = memory
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def keep(self, path: Path, loss: str = "") -> KeptFile:
        """Call before a path is changed. With `loss`, it is only watched."""
        if path not in self.kept:
            kept = KeptFile(path, state_of(path, digested=not loss), loss=loss)
            if kept.before.kind == "file" and not loss:
                self._copy(kept)
            self.kept[path] = kept
        return self.kept[path]

    def close(self) -> None:
        """The turn has ended. Drop what it left as it was."""
        for path, kept in list(self.kept.items()):
            is_digested = not isinstance(kept.before.content, tuple)
            if state_of(path, digested=is_digested) == kept.before:
                self._drop_copy(self.kept.pop(path))
            else:
                kept.after = state_of(path, digested=not kept.loss)

    def touched(self) -> list[Path]:
        return [path for path, kept in self.kept.items() if not kept.loss and state_of(path) != kept.after]

    def restore(self) -> None:
        """Whatever can't be put back is left with its `loss`."""
        if any(kept.loss and kept.words == "deleted" for kept in self.kept.values()):
            for kept in self.kept.values():
                if not kept.loss and (kept.is_destination or kept.words == "created"):
                    kept.loss = "it may hold what was deleted"
        shallowest_first = sorted(self.kept.values(), key=lambda kept: len(kept.path.parts))
        for step, order in ((_clear, shallowest_first[::-1]), (_put_back, shallowest_first)):
            for kept in (each for each in order if not each.loss):
                try:
                    step(kept)
                except OSError as error:
                    kept.loss = str(error.strerror or error).lower()

    def let_go(self) -> None:
        for kept in self.kept.values():
            kept.loss = kept.loss or PAST_LIMIT
            kept.size = 0
        if self._folder:
            self._folder.cleanup()

    def _copy(self, kept: KeptFile) -> None:
        try:
            found = kept.path.stat()
            if not self._memory.take(found.st_size):
                kept.loss = PAST_LIMIT
                return
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="dline-undo-")
            kept.copy = Path(self._folder.name, str(len(self.kept)))
            kept.inode = found.st_ino
            kept.size = found.st_size
            shutil.copy2(kept.path, kept.copy)
        except OSError as error:
            kept.loss = f"it could not be copied: {str(error.strerror or error).lower()}"
            self._drop_copy(kept)

    def _drop_copy(self, kept: KeptFile) -> None:
        if kept.copy:
            with suppress(OSError):
                kept.copy.unlink()


def state_of(path: Path, *, digested: bool = True) -> FileState:
    import xxhash

    try:
        found = path.lstat()
    except (OSError, ValueError):
        return FileState("absent")
    mode = stat.S_IMODE(found.st_mode)
    if stat.S_ISLNK(found.st_mode):
        return FileState("link", path.readlink())
    if not stat.S_ISREG(found.st_mode):
        return FileState("folder" if stat.S_ISDIR(found.st_mode) else "other", mode=mode)
    if digested and found.st_size <= MAX_DIGESTED_BYTES:
        with suppress(OSError):
            return FileState("file", xxhash.xxh3_128_intdigest(path.read_bytes()), mode)
    return FileState("file", (found.st_size, found.st_mtime_ns), mode)


def _clear(kept: KeptFile) -> None:
    """Remove what is in the way. The very same file stays, so that its other links and handles see it."""
    now = state_of(kept.path, digested=False)
    if now.kind == "folder":
        if kept.before.kind != "folder":
            kept.path.rmdir()
    elif now.kind == kept.before.kind == "file" and kept.path.stat().st_ino == kept.inode:
        if not os.access(kept.path, os.W_OK):
            kept.path.chmod(now.mode | stat.S_IWUSR)
    elif now.kind != "absent":
        kept.path.unlink()


def _put_back(kept: KeptFile) -> None:
    before = kept.before
    if before.kind != "absent":
        kept.path.parent.mkdir(parents=True, exist_ok=True)
    if before.kind == "folder":
        kept.path.mkdir(exist_ok=True)
        kept.path.chmod(before.mode)
    elif before.kind == "link":
        kept.path.symlink_to(str(before.content))
    elif kept.copy:
        shutil.copy2(kept.copy, kept.path)
    elif before.kind == "other":
        kept.loss = "a pipe, socket or device"
