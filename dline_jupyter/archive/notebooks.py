"""Notebooks in the archive: where each stands, and the records that its cells have held."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from dline_jupyter.archive.database import Database


class Standing(NamedTuple):
    id: int
    path: str
    loader: str
    conversation: str
    head: int


class RecordRow(NamedTuple):
    id: str
    cell: str
    conversation: str
    entry: int
    body: bytes | None


class FirstUse(NamedTuple):
    conversation: str
    path: str
    reached: int
    clear_cell: str  # the one that began it with `/clear`, if any


def at_path(database: Database, path: str) -> Standing | None:
    rows = database.query("SELECT * FROM notebooks WHERE path = ? AND path != ''", (path,))
    return Standing(*rows[-1]) if rows else None


def holding(database: Database, records: Iterable[str], cells: Iterable[str]) -> list[Standing]:
    """The notebooks that have held any of these records or cells, the one with the most first."""
    query = (
        "SELECT notebooks.* FROM notebooks JOIN records ON notebook = notebooks.id"
        " WHERE records.id IN (SELECT value FROM json_each(?)) OR cell IN (SELECT value FROM json_each(?))"
        " GROUP BY notebooks.id ORDER BY count(*) DESC, notebooks.id"
    )
    wanted = json.dumps(list(records)), json.dumps(list(filter(None, cells)))
    return [Standing(*row) for row in database.query(query, wanted)]


def using(database: Database, conversation: str) -> list[str]:
    """The paths of the notebooks that stand in this conversation."""
    query = "SELECT path FROM notebooks WHERE conversation = ? AND path != ''"
    return [path for (path,) in database.query(query, (conversation,))]


def save(database: Database, id: int | None, path: str, loader: str, conversation: str, head: int) -> int:
    """Store where a notebook stands, and give it the path alone. Returns its id."""
    with database.transaction() as connection:
        connection.execute("UPDATE notebooks SET path = '' WHERE path = ? AND path != ''", (path,))
        [(id,)] = connection.execute(
            "INSERT INTO notebooks VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id)"
            " DO UPDATE SET path = ?2, loader = ?3, conversation = ?4, head = ?5 RETURNING id",
            (id, path, loader, conversation, head),
        ).fetchall()
        connection.execute("UPDATE conversations SET notebook = ? WHERE id = ?", (path, conversation))
    return int(id)


def records(database: Database, notebook: int) -> list[RecordRow]:
    query = "SELECT id, cell, conversation, entry, body FROM records WHERE notebook = ? ORDER BY rowid"
    return [RecordRow(*row) for row in database.query(query, (notebook,))]


def save_record(database: Database, notebook: int, row: RecordRow) -> None:
    with database.transaction() as connection:
        connection.execute(
            "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (notebook, id)"
            " DO UPDATE SET cell = ?3, body = ?6",
            (notebook, *row),
        )


def of_first_release(database: Database, path: str, cells: Iterable[str]) -> list[FirstUse]:
    """The conversations that format 1 tied to these cells, or to this path if none are given, latest last."""
    query = (
        "SELECT id, cells.notebook, reached, max(iif(began, cell, '')) FROM cells"
        " JOIN conversations ON id = conversation"
        " WHERE cell IN (SELECT value FROM json_each(?2)) OR (?2 = '[]' AND cells.notebook = ?1)"
        " GROUP BY id, cells.notebook ORDER BY updated"
    )
    return [FirstUse(*row) for row in database.query(query, (path, json.dumps(list(cells))))]


def last_written(database: Database, path: str) -> str:
    return next(
        (digest for (digest,) in database.query("SELECT digest FROM written WHERE path = ?", (path,))), ""
    )


def note_written(database: Database, path: str, digest: str) -> None:
    with database.transaction() as connection:
        connection.execute("INSERT OR REPLACE INTO written VALUES (?, ?)", (path, digest))
