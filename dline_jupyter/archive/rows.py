"""The stored replies of `ask_each`."""

import itertools
from collections.abc import Iterable, Iterator

from dline_jupyter.archive.database import Database

KEYS_PER_QUERY = 500


def save(database: Database, key: bytes, reply: str) -> None:
    with database.transaction() as connection:
        connection.execute("INSERT OR REPLACE INTO row_replies VALUES (?, ?)", (key, reply))


def find(database: Database, keys: Iterable[bytes]) -> Iterator[tuple[bytes, str]]:
    """Those of the keys that have a reply, each with it."""
    rest = iter(keys)
    while batch := list(itertools.islice(rest, KEYS_PER_QUERY)):
        places = ", ".join("?" for _ in batch)
        yield from database.query(f"SELECT key, reply FROM row_replies WHERE key IN ({places})", batch)


def count(database: Database) -> int:
    return int(database.query("SELECT count(*) FROM row_replies")[0][0])


def delete(database: Database) -> None:
    database.erase("DELETE FROM row_replies", ())
