"""Where a cell's turn goes in the conversation, and whether an earlier kernel has answered it."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from dline_jupyter.agent.conversation import Conversation
from dline_jupyter.archive.entries import ROOT, Cue, Ending, Node, Prompt, Summary
from dline_jupyter.host import Cell


@dataclass(frozen=True)
class Placement:
    base: int  # where a fresh turn goes
    cue: Cue | None = None
    recorded: tuple[Node, ...] = ()  # an earlier answer to replay, from its first entry to its last


def _cue(node: Node) -> Cue | None:
    return node.entry.cue if isinstance(node.entry, Prompt | Summary) else None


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
        self._inherited = {ROOT, *(node.id for node in conversation.path)} if conversation else set()
        self._furthest = ROOT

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
        base = conversation.head
        if cell != self._placed:  # a cell branches once per run
            cues = (cue for node in conversation.path if (cue := _cue(node)))
            base = next((cue.after for cue in cues if cue.cell == cell.id), base)
            self._placed = cell
        cue = Cue(cell.id, hashlib.sha256("\0".join(asked).encode()).hexdigest()[:32], base)
        if self.is_first_run(cell):
            for first, last in self._answers(conversation, cue):
                needs = last.entry.variables if isinstance(last.entry, Ending) else {}
                if needs.items() <= variables.items():
                    self._replayed.add(last.id)
                    return Placement(base, cue, tuple(conversation.tree.path(last.id, first.parent)))
        return Placement(base, cue)

    def after_replay(self, last: int) -> int:
        """Where the conversation stands once the turn ending at `last` has been replayed."""
        self._furthest = max(self._furthest, last) if last in self._inherited else ROOT
        return self._furthest or last

    def _answers(self, conversation: Conversation, cue: Cue) -> Iterator[tuple[Node, Node]]:
        """This cell's finished answers: those on the inherited path, then those from the same history."""
        nodes, answers = conversation.tree.nodes, []
        for last in nodes.values():
            if isinstance(last.entry, Ending | Summary) and last.id not in self._replayed:
                first = nodes[last.entry.prompt] if isinstance(last.entry, Ending) else last
                if (was := _cue(first)) and (was.cell, was.key) == (cue.cell, cue.key):
                    answers.append((first, last, was.after))
        if cue.after in self._inherited:
            yield from ((first, last) for first, last, _ in answers if last.id in self._inherited)
        yield from ((first, last) for first, last, after in reversed(answers) if after == cue.after)


def set_aside(conversation: Conversation, head: int, cell: Cell | None) -> str:
    """A sentence on the turns that the path lost since it ended at `head`, besides the cell's own."""
    if head == ROOT or head not in conversation.tree.nodes or (cell is None and head == conversation.head):
        return ""
    lost = 0
    for node in conversation.tree.path(head):
        if isinstance(node.entry, Prompt) and node.id not in conversation.prompts:
            lost += not (cell and node.entry.cue and node.entry.cue.cell == cell.id)
    turns = "1 later turn was" if lost == 1 else f"{lost} later turns were"
    return f"{turns} set aside. /resume {conversation.id}@{head} goes back to that branch." if lost else ""
