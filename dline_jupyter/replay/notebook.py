"""One notebook as this kernel knows it: its conversation, and the records that its cells have held."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from dline_jupyter.archive import notebooks
from dline_jupyter.archive.database import Database
from dline_jupyter.archive.entries import ROOT, Ending
from dline_jupyter.archive.notebooks import RecordRow, Standing
from dline_jupyter.archive.tree import Tree
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.replay.record import Record
from dline_jupyter.replay.saved import SavedNotebook


class _Body(msgspec.Struct, omit_defaults=True):
    record: Record
    replaced: bool = False
    foreign: bool = False


@dataclass
class Filed:
    """A record, with its place in this machine's archive."""

    record: Record
    cell: str
    conversation: str
    entry: int  # where it leaves the conversation
    replaced: bool = False  # its cell has since asked again
    foreign: bool = False  # it came from another archive


class Notebook:
    """Owns the current conversation and the filed records, and keeps the archive's copy of both in step.

    Until it has a path or a cell to go by, as in a script, it stores nothing.
    """

    def __init__(
        self, database: Database, path: str = "", loader: str = "", saved: SavedNotebook | None = None
    ) -> None:
        self.database = database
        self.path = path
        self.loader = loader
        self.saved = saved  # as it was when this kernel first looked
        self.conversation = Conversation(Tree(database))
        self.filed: dict[str, Filed] = {}  # by id, oldest first
        self.deleted: set[str] = set()
        self.is_stored = False
        self._id: int | None = None
        self._others: dict[str, Conversation] = {}

    def load(self, standing: Standing) -> None:
        """Be the notebook that the archive knows."""
        self._id = standing.id
        self.is_stored = True
        self.filed, self.deleted = filed_in(self.database, standing.id)
        tree = Tree(self.database, standing.conversation)
        tree.head = standing.head if standing.head in tree.nodes else ROOT
        self.conversation = Conversation(tree)
        tree.notebook = self._id

    def opened(self, id: str) -> Conversation:
        """Any of its conversations, without making that the current one."""
        if id == self.conversation.id:
            return self.conversation
        if id not in self._others:
            tree = Tree(self.database, id)
            # Its saved head may be another notebook's, which resumed it.
            own = (
                each
                for each in reversed(self.filed.values())
                if each.conversation == id and not each.replaced
            )
            tree.head = next((each.entry for each in own if each.entry in (ROOT, *tree.nodes)), tree.head)
            self._others[id] = Conversation(tree)
        return self._others[id]

    def switch(self, conversation: Conversation) -> None:
        if conversation is not self.conversation:
            self.conversation.drop_preparation()
            self.conversation.tree.notebook = None
            self._others.pop(conversation.id, None)
            self.conversation = conversation
        self.store()

    def store(self) -> None:
        """From here on, each move of the conversation's head is saved as the notebook's too."""
        if self.is_stored:
            tree = self.conversation.tree
            with tree.writing():
                self._id = notebooks.save(self.database, self._id, self.path, self.loader, tree.id, tree.head)
            tree.notebook = self._id

    def file(self, filed: Filed) -> None:
        """Add a record, or save a change to one."""
        if self._id is not None:
            body = msgspec.json.encode(_Body(filed.record, filed.replaced, filed.foreign))
            row = RecordRow(filed.record.id, filed.cell, filed.conversation, filed.entry, body)
            notebooks.save_record(self.database, self._id, row)
        self.filed[filed.record.id] = filed

    def lineage(self) -> str:
        """The id under which the current conversation's records go, which a copy keeps."""
        fellows = (each for each in self.filed.values() if each.conversation == self.conversation.id)
        return next((each.record.conversation for each in fellows), self.conversation.id)

    def has_entries(self, filed: Filed) -> bool:
        """False if another kernel has deleted the record's conversation, or its transaction failed."""
        return filed.entry == ROOT or filed.entry in self.opened(filed.conversation).tree.nodes

    def forget(self, conversation: str) -> None:
        self.filed = {id: each for id, each in self.filed.items() if each.conversation != conversation}
        self._others.pop(conversation, None)

    def latest(self, conversation: Conversation, head: int | None = None) -> str:
        """The id of the last turn or summary on the way to `head`, by default the conversation's own."""
        by_entry = {
            each.entry: id
            for id, each in self.filed.items()
            if each.conversation == conversation.id and each.record.kind in ("turn", "compact", "recap")
        }
        path = conversation.path if head is None else conversation.tree.path(head)
        return next((by_entry[node.id] for node in reversed(path) if node.id in by_entry), "")

    def turn(self, number: int) -> Filed | None:
        """The record of the current conversation's turn with this number, if it finished."""
        conversation = self.conversation
        prompt = list(conversation.prompts)[number - 1]
        endings = {
            node.id
            for node in conversation.path
            if isinstance(node.entry, Ending) and node.entry.prompt == prompt
        }
        own = (each for each in self.filed.values() if each.conversation == conversation.id)
        return next((each for each in own if each.entry in endings and each.record.kind == "turn"), None)

    def before(self, record: Record) -> list[Filed]:
        """The turns that a record rests on, oldest first, as far as they are known."""
        return [each for each in self.chain(record.after) if each.record.kind == "turn"][::-1]

    def chain(self, id: str) -> Iterator[Filed]:
        """A record and all that came before it, newest first."""
        seen = set()
        while (filed := self.filed.get(id)) and id not in seen:
            seen.add(id)
            yield filed
            id = filed.record.after


def filed_in(database: Database, notebook: int) -> tuple[dict[str, Filed], set[str]]:
    """A notebook's records, and the ids of those that were deleted or can't be read."""
    filed = {}
    deleted = set()
    for row in notebooks.records(database, notebook):
        try:
            body = msgspec.json.decode(row.body or b"", type=_Body)
        except (msgspec.DecodeError, UnicodeError):
            deleted.add(row.id)
        else:
            filed[row.id] = Filed(
                body.record, row.cell, row.conversation, row.entry, body.replaced, body.foreign
            )
    return filed, deleted
