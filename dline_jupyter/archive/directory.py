"""Finding conversations: by id, and the recent ones."""

from collections.abc import Iterator
from dataclasses import dataclass

from dline_jupyter.archive.database import Database

# The conversations that have ?1 in their notebook's path, or in the first words of a prompt.
FOUND = """
FROM conversations AS c WHERE parent IS NULL AND EXISTS (
    SELECT 1 FROM entries WHERE conversation = c.id
    AND (?1 = '' OR instr(lower(c.notebook), lower(?1)) OR instr(lower(title), lower(?1)))
)"""


@dataclass(frozen=True)
class Overview:
    """A conversation in brief, along its current branch."""

    id: str
    title: str
    notebook: str
    updated: float
    turns: int


def matching(database: Database, prefix: str) -> list[str]:
    query = "SELECT id FROM conversations WHERE parent IS NULL AND substr(id, 1, length(?1)) = ?1"
    return [id for (id,) in database.query(query, (prefix,))]


def count(database: Database, search: str) -> int:
    return int(database.query(f"SELECT count(*) {FOUND}", (search,))[0][0])


def recent(database: Database, current: str, limit: int, search: str) -> Iterator[Overview]:
    """The current one, and the latest with and without a notebook: `ask()` in a loop makes very many."""
    query = f"SELECT updated, id, notebook, head {FOUND} AND {{}} ORDER BY updated DESC LIMIT ?3"
    kinds = {"id = ?2": current, "notebook = ?2": "", "notebook != ?2": ""}
    rows = {
        row
        for kind, value in kinds.items()
        for row in database.query(query.format(kind), (search, value, limit))
    }
    for updated, id, notebook, head in sorted(rows, reverse=True):
        titles = database.query(
            "WITH RECURSIVE path(id) AS (VALUES (?) UNION SELECT parent FROM entries JOIN path USING (id))"
            " SELECT title FROM entries JOIN path USING (id) WHERE title IS NOT NULL ORDER BY id",
            (head,),
        )
        yield Overview(id, titles[0][0] if titles else "", notebook, updated, len(titles))


def delete(database: Database, conversation: str) -> None:
    database.erase("DELETE FROM conversations WHERE id = ?", (conversation,))
