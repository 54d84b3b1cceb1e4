"""Having the model answer a cell: where its turn goes in the conversation, and the record that it leaves."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from dline_jupyter.agent import kernel_news
from dline_jupyter.agent.turn import Turn
from dline_jupyter.archive.entries import ROOT, CellLink, Prompt, Reply, Summary
from dline_jupyter.archive.tree import title_of
from dline_jupyter.conversation import unanswered
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import ProviderError, SettingError, Stopped
from dline_jupyter.events import Notice, RecordMade
from dline_jupyter.host import Cell
from dline_jupyter.phrases import listed
from dline_jupyter.replay import basis, plan, recording, running
from dline_jupyter.replay.notebook import Filed
from dline_jupyter.replay.progress import Progress
from dline_jupyter.replay.record import Record, new_id
from dline_jupyter.replay.redoing import Redoing

MAX_REPLACED = 8  # that a record names, besides its cell's very first


def introduce(progress: Progress, turn: Turn, conversation: Conversation) -> None:
    """A kernel's first prompt says which conversation it continues, and what was wrong with the file."""
    while progress.warnings:
        turn.emit(Notice(progress.warnings.pop(0), "warning"))
    is_inherited = progress.notebook.is_stored and conversation.kernel not in ("", kernel_news.KERNEL)
    if is_inherited and not progress.has_prompted:
        first = title_of(next(iter(conversation.prompts.values())).text)
        turn.emit(Notice(f"Continuing conversation {conversation.id}, which began “{first}”."))
    progress.has_prompted = True
    if (names := [each.name for each in turn.instructions]) != progress.instructions:
        progress.instructions = names
        turn.emit(
            Notice(f"Following {listed(names, len(names))}." if names else "There is no AGENTS.md any more.")
        )


@dataclass
class Asking:
    """One turn that goes to the model. `old` is the turns that it takes the place of."""

    progress: Progress
    turn: Turn
    cell: Cell | None
    old: list[Filed]
    redoing: Redoing
    _made: Filed | None = field(default=None, init=False)

    def afresh(self, filed: Filed | None, reason: str) -> None:
        """Ask from the start. `reason` says why the record, if there is one, will not do."""
        progress = self.progress
        turn = self.turn
        cell = self.cell
        notebook = progress.notebook
        own = filed or next(iter(self.old), None)
        if own and progress.is_first_run(cell) and not progress.is_steered:
            notebook.switch(notebook.opened(own.conversation))
        conversation = notebook.conversation
        self._connect(conversation, is_new=not filed)
        unanswered.make_way(conversation, turn.prompt, cell)
        head = conversation.head
        conversation.visit(start := self._start(conversation, is_new=not filed))
        try:
            with turn.announced(conversation, len(conversation.prompts) + 1), self._recording(head):
                introduce(progress, turn, conversation)
                if reason:
                    turn.emit(Notice(f"Asked again: {reason}."))
                self.redoing.undo_earlier_runs()
                self.redoing.tell_of_last_turn(conversation.id, next(reversed(conversation.prompts), ROOT))
                turn.ask(CellLink(cell.id, start) if cell else None)
        except BaseException as failure:
            if turn.opening and conversation.head == head and unanswered.is_worth_keeping(failure):
                unanswered.keep(conversation, turn.opening, cell)
            raise

    def take_over(self, filed: Filed, round: running.RecordedRound, difference: str) -> None:
        """Branch at the round of a replay that differs, and go on from its new results."""
        turn = self.turn
        notebook = self.progress.notebook
        turn.emit(Notice(f"The model takes over from the replay: {difference}."))
        self.progress.outcomes[filed.record.id] = difference
        notebook.switch(conversation := notebook.opened(filed.conversation))
        turn.connect(conversation)
        head = conversation.head
        conversation.visit(round.reply)
        with self._recording(head):
            round.refit(turn.loop.toolbox, turn.loop.request.allowance(len(round.digests)))
            round.save()
            turn.go_on(running.nodes_of(conversation, filed)[0].id, round)

    def _connect(self, conversation: Conversation, *, is_new: bool) -> None:
        try:
            self.turn.connect(conversation)
        except ProviderError:
            if is_new:
                unanswered.keep_unsent(conversation, self.turn.prompt, self.cell)
            raise
        except SettingError as error:  # the warnings may say why no record was found
            raise SettingError("\n".join([*self.progress.warnings, str(error)])) from None

    def _start(self, conversation: Conversation, *, is_new: bool) -> int:
        """The entry that the turn is to follow."""
        progress = self.progress
        cell = self.cell
        if not cell:
            return conversation.head
        start = plan.before(conversation, self.old, cell.id, progress.prompts_of_run)
        if start == conversation.head or not (is_new and progress.is_first_run(cell)):
            return start
        # Run All is about to run the cells below, which must see this edit, whichever ran first.
        below = plan.below(progress.notebook, cell)
        progress.overtaken |= {each.record.id for each in below if each.conversation == conversation.id}
        return plan.before(conversation, self.old + below, cell.id, progress.prompts_of_run)

    @contextmanager
    def _recording(self, head: int) -> Iterator[None]:
        """Record the answer. Go back to `head` if there is nothing to show, and say what was set aside."""
        loop = self.turn.loop
        conversation = loop.conversation
        newest = next(reversed(conversation.tree.nodes), ROOT)
        loop.on_answer = self._end
        try:
            yield
        except BaseException as failure:
            conversation.reload()
            loop.salvage(stopped=isinstance(failure, KeyboardInterrupt | Stopped))
            added = (node.entry for node in conversation.path if node.id > newest)
            if not any(isinstance(entry, Reply | Summary) for entry in added):
                conversation.move(head if head in conversation.tree.nodes else ROOT)
            raise
        finally:
            self.progress.prompts_of_run.add(loop.fitter.summarizer.prompt)
            if (made := self._made) and made.entry in conversation.tree.nodes:
                self.turn.emit(RecordMade(made.record))
            elif made:  # its transaction failed
                self.progress.notebook.filed.pop(made.record.id, None)
            self._name_set_aside(conversation, head)

    def _end(self) -> None:
        """Finish the turn and file its record, in the transaction that saves its last reply."""
        turn = self.turn
        notebook = self.progress.notebook
        conversation = turn.loop.conversation
        turn.end()
        if not notebook.is_stored:
            return
        tree = conversation.tree
        after = notebook.latest(conversation)
        nodes = tree.path(conversation.head, tree.nodes[turn.loop.fitter.summarizer.prompt].parent)
        earlier = [each.record for each in notebook.chain(after)][::-1]
        replaces = [id for each in self.old for id in (each.record.id, *each.record.replaces)]
        record = Record(
            new_id(),
            notebook.lineage(),
            time.time(),
            turn.prompt,
            after=after,
            replaces=tuple(dict.fromkeys(replaces[:MAX_REPLACED] + replaces[-1:])),
            model=turn.loop.request.model.endpoint.model,
            basis=basis.of_turn(turn, nodes, tree, earlier),
            steps=recording.steps(tree, nodes),
        )
        self._made = Filed(record, self.cell.id if self.cell else "", conversation.id, conversation.head)
        for each in self.old:
            notebook.file(replace(each, replaced=True))
        notebook.file(self._made)
        self.progress.note(self._made)
        self.progress.applied.add(record.id)

    def _name_set_aside(self, conversation: Conversation, head: int) -> None:
        """Say how many turns the path has lost since it ended at `head`, besides the cell's own."""
        if not self.cell or head == conversation.head or head not in conversation.tree.nodes:
            return
        own_texts = {each.record.text for each in self.old}
        lost = 0
        for node in conversation.tree.path(head):
            if isinstance(prompt := node.entry, Prompt) and node.id not in conversation.prompts:
                is_own = prompt.text in own_texts or (prompt.link and prompt.link.cell == self.cell.id)
                lost += not is_own
        if lost:
            turns = "1 later turn was" if lost == 1 else f"{lost} later turns were"
            way_back = f"/resume {conversation.id}@{head} goes back to that branch."
            self.turn.emit(Notice(f"{turns} set aside. {way_back}"))
