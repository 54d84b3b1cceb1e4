"""Finding conversations: by id, by notebook and by cell."""

from collections.abc import Iterator
from dataclasses import dataclass

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.tree import Tree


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


def recent(database: Database, current: str, limit: int) -> Iterator[Overview]:
    """The current one, and the latest with and without a notebook: `ask()` in a loop makes very many."""
    query = (
        "SELECT updated, id, notebook, head FROM conversations AS c WHERE parent IS NULL AND {}"
        " AND EXISTS (SELECT 1 FROM entries WHERE conversation = c.id) ORDER BY updated DESC LIMIT ?"
    )
    kinds = {"id = ?": current, "notebook = ?": "", "notebook != ?": ""}
    rows = {
        row for kind, value in kinds.items() for row in database.query(query.format(kind), (value, limit))
    }
    for updated, id, notebook, head in sorted(rows, reverse=True):
        titles = database.query(
            "WITH RECURSIVE path(id) AS (VALUES (?) UNION SELECT parent FROM entries JOIN path USING (id))"
            " SELECT title FROM entries JOIN path USING (id) WHERE title IS NOT NULL ORDER BY id",
            (head,),
        )
        yield Overview(id, titles[0][0] if titles else "", notebook, updated, len(titles))


def of_notebook(database: Database, notebook: str) -> str:
    """The latest conversation that was used at this path, if any."""
    query = (
        "SELECT id FROM cells JOIN conversations ON id = conversation WHERE cells.notebook = ?"
        " ORDER BY updated DESC LIMIT 1"
    )
    return next((id for (id,) in database.query(query, (notebook,))), "")


def of_cells(database: Database, cells: set[str], *, began: bool = False) -> list[tuple[str, str]]:
    """The conversations that these cells have used, each with their notebook, the latest first."""
    query = (
        "SELECT updated, id, cells.notebook FROM cells JOIN conversations ON id = conversation"
        " WHERE cell = ? AND began >= ?"
    )
    rows = {row for cell in cells for row in database.query(query, (cell, began))}
    return [(id, notebook) for _, id, notebook in sorted(rows, reverse=True)]


def cells_of(database: Database, conversation: str) -> set[str]:
    return {
        cell for (cell,) in database.query("SELECT cell FROM cells WHERE conversation = ?", (conversation,))
    }


def bind(tree: Tree, notebook: str, cell: str, *, began: bool = False) -> None:
    with tree.writing() as connection:
        connection.execute("UPDATE conversations SET notebook = ? WHERE id = ?", (notebook, tree.id))
        connection.execute(
            "INSERT OR IGNORE INTO cells VALUES (?, ?, ?, ?)", (tree.id, cell, notebook, began)
        )


def delete(database: Database, conversation: str) -> None:
    database.erase("DELETE FROM conversations WHERE id = ?", (conversation,))
