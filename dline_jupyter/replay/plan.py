"""Where a cell's work goes in the conversation, and whether an earlier kernel has done it. Pure."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dline_jupyter.archive.entries import CellLink, Ending, Node, Prompt, Recap, Summary
from dline_jupyter.conversation.conversation import Conversation


@dataclass(frozen=True)
class Fresh:
    """Ask the model, from the entry `start` on."""

    start: int
    link: CellLink | None = None


@dataclass(frozen=True)
class Recorded:
    """Replay these entries: a turn from its prompt to its ending, or one summary."""

    nodes: Sequence[Node]
    link: CellLink

    @property
    def start(self) -> int:
        return self.nodes[0].parent


@dataclass(frozen=True)
class Wanted:
    """What a cell's run asks for."""

    cell: str
    key: str  # a digest of all that must be the same for a replay, besides the history and the variables
    variables: Mapping[str, str]  # described
    branches: bool  # false for a later prompt of the same run, which follows the one before
    is_first_run: bool  # in this kernel
    cells_below: Iterable[str]  # in the saved notebook


def plan(
    conversation: Conversation, wanted: Wanted, inherited: set[int], replayed: set[int]
) -> Fresh | Recorded:
    """`inherited` is the path that an earlier kernel left. Answers that end in `replayed` are used up."""
    start = _before(conversation, {wanted.cell}) if wanted.branches else conversation.head
    link = CellLink(wanted.cell, wanted.key, start)
    if not wanted.is_first_run:
        return Fresh(start, link)
    for first, last in _answers(conversation.tree.nodes, link, inherited):
        needs = last.entry.variables if isinstance(last.entry, Ending) else {}
        holds = all(wanted.variables.get(name, "") == description for name, description in needs.items())
        if holds and last.id not in replayed:
            return Recorded(conversation.tree.path(last.id, first.parent), link)
    if start != conversation.head:
        # Run All is about to run the cells below, which must see this turn, whichever ran first.
        start = _before(conversation, {wanted.cell, *wanted.cells_below})
    return Fresh(start, CellLink(wanted.cell, wanted.key, start))


def set_aside(conversation: Conversation, head: int, cell: str) -> int:
    """How many turns the path has lost since it ended at `head`, besides this cell's own."""
    earlier = conversation.tree.path(head) if head in conversation.tree.nodes else []
    lost = (
        node for node in earlier if isinstance(node.entry, Prompt) and node.id not in conversation.prompts
    )
    return sum(not (link := _link(node)) or link.cell != cell for node in lost)


def _link(node: Node) -> CellLink | None:
    return node.entry.link if isinstance(node.entry, Prompt | Summary | Recap) else None


def _before(conversation: Conversation, cells: set[str]) -> int:
    """Where the conversation stood before the first of these cells. Its head, if none is on the path."""
    links = filter(None, map(_link, conversation.path))
    return next((link.after for link in links if link.cell in cells), conversation.head)


def _answers(nodes: Mapping[int, Node], link: CellLink, inherited: set[int]) -> Iterator[tuple[Node, Node]]:
    """A cell's finished answers: those on the inherited path, then those from the same history."""
    on_path, same_history = [], []
    for last in nodes.values():
        if isinstance(last.entry, Ending | Summary | Recap):
            first = nodes[last.entry.prompt] if isinstance(last.entry, Ending) else last
            if (was := _link(first)) and (was.cell, was.key) == (link.cell, link.key):
                if {link.after, last.id} <= inherited:
                    on_path.append((first, last))
                if was.after == link.after:
                    same_history.append((first, last))
    return itertools.chain(on_path, reversed(same_history))
