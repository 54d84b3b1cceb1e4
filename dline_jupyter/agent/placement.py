"""Where a cell's turn goes in the conversation, and whether an earlier kernel has answered it."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from dline_jupyter.agent.conversation import Conversation
from dline_jupyter.agent.notebooks import saved_cells
from dline_jupyter.archive.entries import ROOT, Cue, Ending, Node, Prompt, Recap, Summary
from dline_jupyter.host import Cell


@dataclass(frozen=True)
class Placement:
    base: int  # where a fresh turn goes
    cue: Cue | None = None
    recorded: tuple[Node, ...] = ()  # an earlier answer to replay, from its first entry to its last
    ending: int = ROOT  # where the conversation stands once that has been replayed


def _cue(node: Node) -> Cue | None:
    return node.entry.cue if isinstance(node.entry, Prompt | Summary | Recap) else None


class CellRuns:
    """What this kernel has done with the notebook's cells."""

    def __init__(self) -> None:
        self._first_runs: dict[str, str] = {}
        self._placed: Cell | None = None
        self._replayed: set[int] = set()
        self.inherit(None)

    def inherit(self, conversation: Conversation | None) -> None:
        """Note the path that an earlier kernel left.

        Its turns replay in any order, because people run cells out of order and delete some.
        """
        self._furthest, self._inherited = ROOT, set[int]()
        if conversation:
            tree = conversation.tree
            whole = {ROOT, *(node.id for node in tree.path(tree.reached))}
            self._inherited = (
                whole if tree.head in whole else {ROOT, *(node.id for node in conversation.path)}
            )

    def is_first_run(self, cell: Cell) -> bool:
        return self._first_runs.setdefault(cell.id, cell.run) == cell.run

    def place(
        self,
        conversation: Conversation,
        cell: Cell | None,
        asked: tuple[str, ...],
        variables: Mapping[str, str],
    ) -> Placement:
        """`asked` is all that must be the same for a replay, besides the history and the variables."""
        if not cell:
            return Placement(conversation.head)
        branching, self._placed = cell != self._placed, cell  # a cell branches once per run
        base = _before(conversation, {cell.id}) if branching else conversation.head
        key = hashlib.sha256("\0".join(asked).encode()).hexdigest()[:32]
        if self.is_first_run(cell):
            for first, last in self._answers(conversation, cue := Cue(cell.id, key, base)):
                needs = last.entry.variables if isinstance(last.entry, Ending) else {}
                if all(variables.get(name, "") == description for name, description in needs.items()):
                    self._replayed.add(last.id)
                    recorded = tuple(conversation.tree.path(last.id, first.parent))
                    return Placement(base, cue, recorded, self._ending(conversation.head, last.id))
            if base != conversation.head:
                # Run All is about to run the cells below, which must see this turn, whichever ran first.
                below = itertools.dropwhile(cell.id.__ne__, saved_cells(cell.notebook) or ())
                base = _before(conversation, {cell.id, *below})
        return Placement(base, Cue(cell.id, key, base))

    def _ending(self, head: int, last: int) -> int:
        """Replays of the inherited path never set each other aside, in whatever order they come."""
        ahead = self._furthest if head == self._furthest else ROOT
        self._furthest = max(ahead, last) if last in self._inherited else ROOT
        return self._furthest or last

    def _answers(self, conversation: Conversation, cue: Cue) -> Iterator[tuple[Node, Node]]:
        """This cell's finished answers: those on the inherited path, then those from the same history."""
        nodes, answers = conversation.tree.nodes, []
        for last in nodes.values():
            if isinstance(last.entry, Ending | Summary | Recap) and last.id not in self._replayed:
                first = nodes[last.entry.prompt] if isinstance(last.entry, Ending) else last
                if (was := _cue(first)) and (was.cell, was.key) == (cue.cell, cue.key):
                    answers.append((first, last, was.after))
        if cue.after in self._inherited:
            yield from ((first, last) for first, last, _ in answers if last.id in self._inherited)
        yield from ((first, last) for first, last, after in reversed(answers) if after == cue.after)


def _before(conversation: Conversation, cells: set[str]) -> int:
    """Where the conversation stood before the first of these cells. Its head, if none is on the path."""
    cues = (cue for node in conversation.path if (cue := _cue(node)))
    return next((cue.after for cue in cues if cue.cell in cells), conversation.head)


def set_aside(conversation: Conversation, head: int, cell: Cell | None, *, replayed: bool) -> str:
    """A sentence on the turns that the path lost since it ended at `head`, besides the cell's own."""
    if not cell or head not in conversation.tree.nodes:
        return ""
    lost = 0
    for node in conversation.tree.path(head):
        if isinstance(node.entry, Prompt) and node.id not in conversation.prompts:
            lost += not (node.entry.cue and node.entry.cue.cell == cell.id)
    turns = "1 later turn was" if lost == 1 else f"{lost} later turns were"
    until = " until replayed too" if replayed else ""
    return (
        f"{turns} set aside{until}. /resume {conversation.id}@{head} goes back to that branch."
        if lost
        else ""
    )
