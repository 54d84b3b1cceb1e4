"""The SQLite file: opening it, its format version, and transactions."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from dline_jupyter.errors import ArchiveError

FORMAT_VERSION = 1
APPLICATION_ID = 0x444C494E  # "DLIN"
BUSY_SECONDS = 30
SCHEMAS = ("conversations.sql", "ledger.sql")


class Database:
    """One connection, shared by the kernel's threads. The file is created by the first use."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "archive.db"
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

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

    def roll_back(self) -> None:
        """End a transaction that an interrupt left open, by arriving between a `with` and its block."""
        with self._connected() as connection:
            connection.rollback()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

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
        except OSError as error:
            raise self._unwritable(error.strerror) from None
        connection = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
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
            raise self.damaged("it belongs to another program")
        # Not WAL, which is unsafe on the network drives that hold many home folders.
        connection.executescript(
            "PRAGMA journal_mode = TRUNCATE; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
        )
        if not tables:
            # Each statement says IF NOT EXISTS, because another kernel may be doing the same.
            schema = "".join((resources.files(__package__) / name).read_text("utf-8") for name in SCHEMAS)
            connection.executescript(
                f"BEGIN IMMEDIATE; {schema} PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    def damaged(self, cause: object) -> ArchiveError:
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
            return self.damaged(error)
        return self._unwritable(error)
