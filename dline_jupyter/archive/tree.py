"""One conversation's entries, with all their branches."""

import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.entries import ROOT, Entry, Node, Prompt, Result
from dline_jupyter.errors import ArchiveError
from dline_jupyter.messages import Outcome

TITLE_CHARACTERS = 80

_decode_entry = msgspec.json.Decoder(Entry).decode


def title_of(prompt: str, characters: int = TITLE_CHARACTERS) -> str:
    line = " ".join(prompt[: 10 * characters].split())
    return line if len(line) <= characters else f"{line[: characters - 1].rstrip()}…"


class Tree:
    """One conversation's entries, read from the archive and written to it.

    The head is this object's own, so two kernels on one conversation each grow their own branch.
    """

    def __init__(self, database: Database, id: str = "", *, parent: str | None = None) -> None:
        self.database = database
        self.id = id or secrets.token_hex(6)
        self.nodes: dict[int, Node] = {}
        self.head = ROOT
        self.notebook: int | None = None  # the one that stands wherever the head does
        self._parent = parent
        if id:
            self.head = self._load()

    def path(self, end: int, start: int = ROOT) -> list[Node]:
        """The nodes down to `end`: from below `start` if that is an ancestor, or else from the root."""
        nodes = []
        while end not in (start, ROOT):
            nodes.append(node := self.nodes[end])
            end = node.parent
        return nodes[::-1]

    def append(self, entry: Entry, original: Outcome | None = None, at: float = 0) -> Node:
        title = title_of(entry.text) if isinstance(entry, Prompt) else None
        body = msgspec.json.encode(entry)
        at = at or time.time()
        with self.writing() as connection:
            cursor = connection.execute(
                "INSERT INTO entries (conversation, parent, at, title, entry, original) VALUES (?,?,?,?,?,?)",
                (self.id, self.head, at, title, body, original and msgspec.json.encode(original)),
            )
            node = Node(cursor.lastrowid or ROOT, self.head, at, entry)
            self.nodes[node.id] = node
            self.move(node.id)
        return node

    def move(self, head: int) -> None:
        """Save the head."""
        with self.writing() as connection:
            connection.execute(
                "UPDATE conversations SET head = ?1, reached = ?1, updated = ?2 WHERE id = ?3",
                (head, time.time(), self.id),
            )
            if self.notebook:
                connection.execute("UPDATE notebooks SET head = ? WHERE id = ?", (head, self.notebook))
            self.head = head

    def fill_in(self, id: int, result: Result, original: Outcome | None) -> None:
        """Replace a placeholder: a conversation that was rebuilt from a notebook has no results at first."""
        bodies = msgspec.json.encode(result), original and msgspec.json.encode(original)
        with self.writing() as connection:
            connection.execute("UPDATE entries SET entry = ?, original = ? WHERE id = ?", (*bodies, id))
        self.nodes[id] = msgspec.structs.replace(self.nodes[id], entry=result)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction in which this conversation exists. Until the first, nothing is stored."""
        with self.database.transaction() as connection:
            if not self.nodes:
                connection.execute(
                    "INSERT OR IGNORE INTO conversations VALUES (?, ?, '', ?, ?, ?)",
                    (self.id, self._parent, ROOT, ROOT, time.time()),
                )
            yield connection

    def reload(self) -> None:
        """Forget what was appended but never committed, after an interrupt or a failed write."""
        self.database.roll_back()
        ancestors = [node.id for node in self.path(self.head)]
        self._load()
        self.head = next((id for id in reversed(ancestors) if id in self.nodes), ROOT)

    def is_latest_in(self, database: Database) -> bool:
        """Whether this tree is from that archive, and nobody else has moved its head since."""
        query = "SELECT head FROM conversations WHERE id = ?"
        return database is self.database and database.query(query, (self.id,)) == [(self.head,)]

    def original(self, id: int) -> Outcome:
        """The result with this id, before it was shaped for the model."""
        result = self.nodes[id].entry
        assert isinstance(result, Result)
        return dict(self.originals(id)).get(id) or result.outcome

    def originals(self, only: int | None = None) -> Iterator[tuple[int, Outcome]]:
        """The results that were shaped for the model, as they were before. They are read one by one."""
        query = "SELECT id FROM entries WHERE conversation = ? AND original IS NOT NULL"
        for (id,) in self.database.query(query, (self.id,)) if only is None else [(only,)]:
            for (body,) in self.database.query("SELECT original FROM entries WHERE id = ?", (id,)):
                if body:
                    with self._decoding():
                        yield id, msgspec.json.decode(body, type=Outcome)

    def original_sizes(self) -> dict[int, int]:
        query = "SELECT id, length(original) FROM entries WHERE conversation = ? AND original IS NOT NULL"
        return dict(self.database.query(query, (self.id,)))

    def intermediate(self, key: str) -> str | None:
        query = "SELECT text FROM intermediates WHERE conversation = ? AND key = ?"
        return next((text for (text,) in self.database.query(query, (self.id, key))), None)

    def keep_intermediate(self, key: str, text: str) -> None:
        with self.writing() as connection:
            connection.execute("INSERT OR REPLACE INTO intermediates VALUES (?, ?, ?)", (self.id, key, text))

    def drop_intermediates(self) -> None:
        with self.writing() as connection:
            connection.execute("DELETE FROM intermediates WHERE conversation = ?", (self.id,))

    def _load(self) -> int:
        """Read every entry, and return the head as last saved by any kernel."""
        heads = self.database.query("SELECT head FROM conversations WHERE id = ?", (self.id,))
        rows = self.database.query(
            "SELECT id, parent, at, entry FROM entries WHERE conversation = ?", (self.id,)
        )
        # An id that was rolled back can be given out again, but not at the same instant.
        known = {(node.id, node.at): node for node in self.nodes.values()}
        with self._decoding():
            nodes = {
                id: known.get((id, at)) or Node(id, parent, at, _decode_entry(body))
                for id, parent, at, body in sorted(rows)
            }
        head = int(heads[0][0]) if heads else ROOT
        linked = all(node.parent < node.id for node in nodes.values())
        if not linked or {head, *(node.parent for node in nodes.values())} - nodes.keys() - {ROOT}:
            raise self._damaged("an entry is missing")
        self.nodes = nodes
        return head

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> ArchiveError:
        return ArchiveError(
            f"Conversation {self.id} can't be read ({cause}), and is left as it is. "
            f"/clear starts a new one, and /delete {self.id} removes this one."
        )
