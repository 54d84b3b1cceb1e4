"""The SQLite file: opening it, its format version, and transactions."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import Any

from dline_jupyter import forks
from dline_jupyter.errors import ArchiveError

FORMAT_VERSION = 2
APPLICATION_ID = 0x444C494E  # "DLIN"
BUSY_SECONDS = 30
SCHEMAS = ("conversations.sql", "ledger.sql", "notebooks.sql", "rows.sql")


class Database:
    """One connection, shared by the kernel's threads. The file is created by the first use."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "archive.db"
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._file: os.stat_result | None = None  # the one that the connection has open
        forks.register(
            before=self._hold, after_in_parent=self._lock.release, after_in_child=self._lock.release
        )

    def was_moved(self) -> bool:
        """Whether the file in use has been moved aside or removed."""
        try:
            return self._file is not None and not os.path.samestat(self._file, self.path.stat())
        except OSError:
            return True

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._connected() as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Write all or nothing. A transaction inside another is part of it."""
        with self._connected() as connection:
            if connection.in_transaction:
                yield connection
                return
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def write(self, write: Callable[[], None]) -> None:
        with self.transaction():
            write()

    def erase(self, sql: str, parameters: Sequence[object]) -> None:
        """Run a deletion and give the space back, on a full disk too."""
        with self._connected() as connection:
            try:
                connection.execute(sql, parameters)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                    raise
                # There is no room for the journal's file.
                connection.execute("PRAGMA journal_mode = MEMORY")
                try:
                    connection.execute(sql, parameters)
                finally:
                    connection.execute("PRAGMA journal_mode = TRUNCATE")
            if connection.execute("PRAGMA freelist_count").fetchone()[0]:
                # The first release's files shrink only once rebuilt. Failing that, later turns use the space.
                with suppress(sqlite3.OperationalError):
                    connection.executescript("PRAGMA auto_vacuum = FULL; VACUUM;")

    def roll_back(self) -> None:
        """End a transaction that an interrupt left open, by arriving between a `with` and its block."""
        with self._connected() as connection:
            connection.rollback()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _hold(self) -> None:
        """Before a fork. SQLite forbids using a connection in one, and one made during another thread's
        transaction would believe the file locked for good. So both sides open their own afterwards."""
        self._lock.acquire()
        self.close()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._connection = self._connection or self._open()
                yield self._connection
            except sqlite3.ProgrammingError:
                raise
            except sqlite3.Error as error:
                raise self._explained(error) from None

    def _open(self) -> sqlite3.Connection:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self._file = self.path.stat()
        except OSError as error:
            raise self._unwritable(error.strerror) from None
        connection = sqlite3.connect(
            self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if version > FORMAT_VERSION:
            raise ArchiveError(
                f"{self.path} was written by a newer Dline (format {version}), and is left as it is. "
                "Upgrade dline-jupyter, or set DLINE_HOME to another folder."
            )
        if tables and application != APPLICATION_ID:
            raise self._damaged("it belongs to another program")
        # Not WAL, which is unsafe on the network drives that hold many home folders.
        connection.executescript(
            "PRAGMA journal_mode = TRUNCATE; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
        )
        if version < FORMAT_VERSION:
            # Format 1 only lacks tables. Each says IF NOT EXISTS, as another kernel may be adding it too.
            schema = "".join((resources.files(__package__) / name).read_text("utf-8") for name in SCHEMAS)
            connection.executescript(
                f"PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE; {schema}"
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    def _damaged(self, cause: object) -> ArchiveError:
        return ArchiveError(
            f"The archive {self.path} can't be read ({cause}), and is left as it is. "
            "Move it aside to start a new one, or set DLINE_HOME to another folder."
        )

    def _unwritable(self, cause: object) -> ArchiveError:
        return ArchiveError(
            f"Can't write the archive {self.path} ({cause}). What was saved before is intact. "
            "Free some space or allow writing there, or set DLINE_HOME to another folder."
        )

    def _explained(self, error: sqlite3.Error) -> ArchiveError:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return ArchiveError(
                f"Another process has kept {self.path} locked for {BUSY_SECONDS} s. Try again."
            )
        if code == sqlite3.SQLITE_CONSTRAINT:
            return ArchiveError(
                "This conversation was deleted from another kernel. The next prompt starts anew."
            )
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return self._damaged(error)
        return self._unwritable(error)
