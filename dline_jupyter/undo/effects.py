"""What running Python does outside the namespace: to files, databases, other programs and the network."""

import os
import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dline_jupyter.libraries import in_library
from dline_jupyter.settings import folders
from dline_jupyter.undo.files import FileChanges, FileState, KeptFile
from dline_jupyter.undo.uses import Uses

DATABASE = "changes to a database"
PROGRAM = "what a program that it starts does"
NETWORK = "anything sent over the network"
OUTSIDE = "outside the working directory"
UNSEEN = "written by a library's own compiled code"

DATABASE_WORDS = {"execute", "executemany", "executescript", "exec_driver_sql", "to_sql", "write_database"}
DATABASE_WORDS |= {"sql", "commit", "insert_many", "update_many", "delete_many"}
PROGRAM_WORDS = {"subprocess", "system", "popen", "Popen"}
# Libraries such as polars, pyarrow and HDF5 write files without Python's `open`, and so raise no event.
COMPILED_WRITER = re.compile(
    r"(?:write|sink)_(?!text|bytes).*|to_(?:hdf|netcdf|zarr|file)|imwrite|save_.*|File"
)
DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb")  # putting one back would corrupt its connection
CACHES = {"__pycache__", ".cache", ".ipython", ".ipynb_checkpoints", ".matplotlib"}
MAX_LISTED_FILES = 3_000
MAX_PATH_CHARACTERS = 1_000

# By audit event: where among its arguments the path that changes is, and where that path's `dir_fd`.
PATH_EVENTS = {
    "os.remove": (0, 1),
    "os.rmdir": (0, 1),
    "os.mkdir": (0, 2),
    "os.symlink": (1, 2),
    "os.link": (1, 3),
}
PROGRAM_EVENTS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork"}
EVENTS = frozenset(
    {"open", "os.truncate", "os.chmod", "os.rename", "shutil.rmtree", "socket.connect"}
    | {*PATH_EVENTS, *PROGRAM_EVENTS}
)


def foreseen(uses: Uses) -> list[str]:
    """What code with these names may do that can't be taken back."""
    signs = {DATABASE: DATABASE_WORDS, PROGRAM: PROGRAM_WORDS}
    return [effect for effect, words in signs.items() if uses.words & words]


class Effects:
    """Follows one call by Python's audit events, each of which comes just before its deed.

    It is told only of those `open` events that are for writing.
    """

    def __init__(self, files: FileChanges, lasting: dict[str, None], folder: Path) -> None:
        self._files = files
        self._lasting = lasting
        self._folder = folder
        self._own = Path(os.path.realpath(folders.data_folder()))
        self._lock = threading.RLock()
        self._is_busy = False  # keeping a file raises events of its own

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        with self._lock:
            if not self._is_busy:
                self._is_busy = True
                try:
                    with suppress(OSError, ValueError, TypeError):  # the deed itself will fail, and say why
                        self._follow(event, arguments)
                finally:
                    self._is_busy = False

    @contextmanager
    def watching_compiled_code(self, uses: Uses, values: Iterable[object]) -> Iterator[None]:
        """Keep the files that the code names, and notice any other that it changes. `values` may be paths."""
        if not (uses.words & DATABASE_WORDS or any(map(COMPILED_WRITER.fullmatch, uses.words | uses.names))):
            yield
            return
        for name in [*uses.strings, *(str(value) for value in values if isinstance(value, str | Path))]:
            if "." in name[1:] and len(name) < MAX_PATH_CHARACTERS and not name.endswith(DATABASE_SUFFIXES):
                self.hear("open", (name,))
        before = self._listing()
        try:
            yield
        finally:
            after = self._listing()
            for path in (before.keys() | after.keys()) - self._files.kept.keys():
                is_new = path not in before and len(before) < MAX_LISTED_FILES
                if is_new or (path in before and before[path] != after.get(path)):
                    state = FileState("absent") if is_new else FileState("file", before[path])
                    self._files.kept[path] = KeptFile(path, state, loss=UNSEEN)

    def _follow(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in PROGRAM_EVENTS:
            self._lasting[PROGRAM] = None
        elif event == "socket.connect":
            self._lasting[NETWORK] = None
        elif event in PATH_EVENTS:
            name, folder = (arguments[at] for at in PATH_EVENTS[event])
            self._keep(_located(name, folder))
        elif event == "shutil.rmtree":
            for path in _tree(_located(*arguments[:2])):
                self._keep(path)
        elif event == "os.rename":
            self._keep_move(_located(arguments[0], arguments[2]), _located(arguments[1], arguments[3]))
        elif not isinstance(arguments[0], int):
            self._keep(Path(os.path.realpath(os.fsdecode(arguments[0]))))

    def _keep_move(self, source: Path | None, destination: Path | None) -> None:
        for path in _tree(source):
            self._keep(path)
            if source and destination and (kept := self._keep(destination / path.relative_to(source))):
                kept.is_destination = True

    def _keep(self, path: Path | None) -> KeptFile | None:
        if not path or self._is_no_work_of_the_users(path):
            return None
        return self._files.keep(path, "" if path.is_relative_to(self._folder) else OUTSIDE)

    def _is_no_work_of_the_users(self, path: Path) -> bool:
        inside = path.is_relative_to(self._folder)
        parts = path.relative_to(self._folder).parts if inside else path.parts
        is_own = path.is_relative_to(self._own) and not self._folder.is_relative_to(self._own)
        return is_own or not CACHES.isdisjoint(parts) or (not inside and in_library(str(path)))

    def _listing(self) -> dict[Path, tuple[int, int]]:
        """The nearest files, with their sizes and times. The page saves notebooks by itself."""
        found: dict[Path, tuple[int, int]] = {}
        waiting = deque([self._folder])
        while waiting and len(found) < MAX_LISTED_FILES:
            with suppress(OSError):
                for entry in sorted(os.scandir(waiting.popleft()), key=lambda entry: entry.name):
                    path = Path(entry.path)
                    if entry.name.startswith(".") or self._is_no_work_of_the_users(path):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(path)
                    elif entry.is_file(follow_symlinks=False) and path.suffix != ".ipynb":
                        found[path] = entry.stat().st_size, entry.stat().st_mtime_ns
        return found


def _located(name: Any, folder: int | None) -> Path | None:
    """A path that may itself be a link. None if it starts from a descriptor, as those of `rmtree` do."""
    path = Path(os.fsdecode(name))
    if folder not in (None, -1) and not path.is_absolute():
        return None
    return Path(os.path.realpath(path.parent), path.name)


def _tree(root: Path | None) -> list[Path]:
    if not root:
        return []
    below = () if root.is_symlink() else os.walk(root)
    return [root, *(Path(folder, name) for folder, inner, files in below for name in [*inner, *files])]
