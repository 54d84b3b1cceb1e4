"""The one owner of replay's state. docs/architecture.md has its diagram."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.turn import Answer, Turn
from dline_jupyter.archive.entries import ROOT, CellLink, Reply, Summary
from dline_jupyter.conversation import history, unanswered
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import Stopped
from dline_jupyter.events import Notice
from dline_jupyter.host import Cell
from dline_jupyter.replay import notebooks, running
from dline_jupyter.replay.dependencies import named_variables
from dline_jupyter.replay.plan import Fresh, Recorded, Wanted, plan, set_aside

DIFFERS = "A result differs from last time, so the replay ends here and the model is asked."


class Replayer:
    """Does a cell's turn or summary, from the record where that still holds. Each session has one.

    It owns all that this kernel knows of the cells: which have run, and which recorded answers are left.
    """

    def __init__(self) -> None:
        self._first_runs: dict[str, str] = {}  # by cell
        self._latest: Cell | None = None
        self._inherited: set[int] = set()
        self._replayed: set[int] = set()
        self._furthest = ROOT  # on the inherited path

    def inherit(self, conversation: Conversation | None) -> None:
        """Note the path that an earlier kernel left.

        Its turns replay in any order, because people run cells out of order and delete some.
        """
        self._furthest = ROOT
        self._inherited = set()
        if conversation:
            tree = conversation.tree
            whole = {ROOT, *(node.id for node in tree.path(tree.reached()))}
            self._inherited = (
                whole if tree.head in whole else {ROOT, *(node.id for node in conversation.path)}
            )

    def is_first_run(self, cell: Cell) -> bool:
        return self._first_runs.setdefault(cell.id, cell.run) == cell.run

    def answer(self, turn: Turn, cell: Cell | None) -> Answer:
        loop = turn.loop
        conversation = loop.conversation
        loop.replier.on_answer = lambda: turn.end(_dependencies(turn) if cell else {})
        unanswered.make_way(conversation, turn.prompt, cell)
        head = conversation.head
        found = self._plan(loop, cell, (turn.prompt, turn.attached), turn.described)
        conversation.visit(found.start)
        try:
            with turn.announced(replaying=isinstance(found, Recorded)), self._following(loop, found, head):
                if isinstance(found, Recorded):
                    self._replay(turn, found, head)
                else:
                    turn.ask(found.link)
        except BaseException as failure:
            if turn.opening and conversation.head == head and unanswered.is_worth_keeping(failure):
                unanswered.keep(conversation, turn.opening, cell)
            raise
        return turn.answer()

    def summarize(
        self, loop: Loop, command: str, cell: Cell | None, write: Callable[[CellLink | None], None]
    ) -> None:
        """Run a command that makes a summary, unless an earlier kernel has made it."""
        head = loop.conversation.head
        found = self._plan(loop, cell, (command,), {})
        with self._following(loop, found, head):
            if isinstance(found, Recorded):
                running.show_summary(loop, found.nodes[0])
                self._settle(loop.conversation, found, head)
            else:
                loop.conversation.move(found.start)
                write(found.link)

    def _plan(
        self, loop: Loop, cell: Cell | None, asked: tuple[str, ...], variables: Mapping[str, str]
    ) -> Fresh | Recorded:
        if not cell:
            return Fresh(loop.conversation.head)
        key = hashlib.sha256("\0".join((*asked, loop.request.model.endpoint.origin)).encode()).hexdigest()[
            :32
        ]
        is_first_run = self.is_first_run(cell)
        wanted = Wanted(
            cell.id, key, variables, cell != self._latest, is_first_run, notebooks.cells_below(cell)
        )
        self._latest = cell
        found = plan(loop.conversation, wanted, self._inherited, self._replayed)
        if isinstance(found, Recorded):
            self._replayed.add(found.nodes[-1].id)
        return found

    @contextmanager
    def _following(self, loop: Loop, found: Fresh | Recorded, head: int) -> Iterator[None]:
        """Go back to `head` if the work fails with nothing to show, and say which turns it set aside."""
        conversation = loop.conversation
        newest = next(reversed(conversation.tree.nodes), ROOT)
        try:
            yield
        except BaseException as failure:
            conversation.reload()
            loop.salvage(stopped=isinstance(failure, KeyboardInterrupt | Stopped))
            added = (node.entry for node in conversation.path if node.id > newest)
            if not any(isinstance(entry, Reply | Summary) for entry in added):
                conversation.step_back(head if head in conversation.tree.nodes else ROOT)
            raise
        finally:
            if (
                found.link
                and found.link.after != head
                and (lost := set_aside(conversation, head, found.link.cell))
            ):
                turns = "1 later turn was" if lost == 1 else f"{lost} later turns were"
                until = " until replayed too" if conversation.head in self._replayed else ""
                way_back = f"/resume {conversation.id}@{head} goes back to that branch."
                loop.emit(Notice(f"{turns} set aside{until}. {way_back}"))

    def _replay(self, turn: Turn, found: Recorded, head: int) -> None:
        loop = turn.loop
        loop.fitter.prompt = found.nodes[0].id
        if differing := running.walk(loop, found.nodes):
            loop.emit(Notice(DIFFERS))
            differing.save()
            loop.round = differing
            turn.go_on()
        else:
            self._settle(loop.conversation, found, head)
            turn.replayed = True
            turn.text = history.exchanges(found.nodes)[0].answer

    def _settle(self, conversation: Conversation, found: Recorded, head: int) -> None:
        """Replays of the inherited path never set each other aside, in whatever order they come."""
        last = found.nodes[-1].id
        ahead = self._furthest if head == self._furthest else ROOT
        self._furthest = max(ahead, last) if last in self._inherited else ROOT
        conversation.step_back(self._furthest or last)


def _dependencies(turn: Turn) -> dict[str, str]:
    conversation = turn.loop.conversation
    nodes = conversation.tree.path(conversation.head, turn.loop.fitter.prompt)
    return named_variables(turn.prompt, nodes, turn.described)
