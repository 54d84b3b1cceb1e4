"""Answering a cell's prompt, from its record where that still holds. docs/architecture.md has the diagram."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from dline_jupyter.agent import kernel_news
from dline_jupyter.agent.toolbox import Toolbox
from dline_jupyter.agent.turn import Turn
from dline_jupyter.archive.entries import ROOT, Result
from dline_jupyter.conversation import history
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import SettingError
from dline_jupyter.events import RecordMade
from dline_jupyter.host import Cell
from dline_jupyter.replay import basis, plan, running
from dline_jupyter.replay.asking import Asking, introduce
from dline_jupyter.replay.notebook import Filed
from dline_jupyter.replay.progress import Mode, Progress
from dline_jupyter.replay.rebuilding import NOT_KEPT
from dline_jupyter.replay.redoing import Redoing
from dline_jupyter.undo.journals import Journals

NO_RECORD = "This cell has no recorded answer, and replay=code asks no model. Set replay=auto to ask one."


@dataclass(frozen=True)
class Replayer:
    """Decides between the record and the model for one turn. `model` is the one that is set, if any."""

    progress: Progress
    journals: Journals
    turn: Turn
    cell: Cell | None
    mode: Mode
    model: str

    def answer(self, toolbox: Callable[[Conversation], Toolbox]) -> None:
        """`toolbox` gives the tools for a replay, without connecting."""
        filed = self.progress.matching(self.cell, self.turn.prompt, self.mode)
        if self.mode == "code" and not filed:
            raise SettingError(" ".join([*self.progress.warnings, NO_RECORD]))
        redoing = Redoing(self.journals, self.turn, self.cell)
        if filed:
            redoing.undo_earlier_runs()
        difference = self._difference(filed) if filed else ""
        old = self.progress.old_turns(self.cell, self.turn.prompt)
        asking = Asking(self.progress, self.turn, self.cell, old, redoing)
        try:
            if not filed or (difference and self.mode == "auto"):
                asking.afresh(filed, difference)
            else:
                self._replay(filed, difference, toolbox, replace(asking, old=old or [filed]))
        finally:
            self.progress.correct_unchecked(lambda: kernel_news.of_note(self.turn.host.variables()))

    def _difference(self, filed: Filed) -> str:
        """What is known to differ before any of the turn's calls has run, in words."""
        progress = self.progress
        record = filed.record
        notebook = progress.notebook
        if self.mode == "auto" and progress.is_steered and not plan.fits(notebook, filed):
            return "the conversation has been moved elsewhere"
        if self.model and record.model and self.model != record.model and not filed.foreign:
            return f"the model: {record.model} → {self.model}"
        if changed := basis.instructions_difference(self.turn, record, is_foreign=filed.foreign):
            return changed
        if record.id in progress.overtaken:
            return "a prompt above it was edited"
        if stale := plan.stale_before(notebook, filed, progress.outcomes):
            return stale
        earlier = [each.record for each in notebook.before(record)]
        waiting = plan.waiting(notebook, filed, progress.outcomes)
        if waiting and basis.variable_difference(self.turn.variables, record, earlier):
            progress.deferred.add(record.id)
        return basis.difference(self.turn, record, earlier, waiting)

    def _replay(
        self, filed: Filed, stale: str, toolbox: Callable[[Conversation], Toolbox], asking: Asking
    ) -> None:
        progress = self.progress
        turn = self.turn
        record = filed.record
        conversation = progress.notebook.opened(filed.conversation)
        unmet_quotes = list(record.basis.quoted)
        rounds_left = sum(bool(step.calls) for step in record.steps)
        number = len(progress.notebook.before(record)) + 1
        turn.entry = running.nodes_of(conversation, filed)[0].id
        with turn.announced(conversation, number, replaying=record.model):
            introduce(progress, turn, conversation)
            # Sent first, so that the cell keeps its record if the replay is stopped.
            turn.emit(RecordMade(record))
            progress.applied.add(record.id)
            for round in running.rounds(toolbox(conversation), conversation, filed):
                rounds_left -= 1
                unmet_quotes = [value for value in unmet_quotes if value not in round.text]
                difference = round.difference()
                if unmet_quotes and not (rounds_left or difference):
                    difference = f"the answer quotes “{unmet_quotes[0]}”, which has changed"
                if difference and self.mode == "auto":
                    asking.take_over(filed, round, difference)
                    return
                stale = stale or difference
                if not difference and round.fill_in():
                    conversation.refold()
            self._settle(conversation, filed, asking.old)
            progress.note(filed, stale)
            turn.replayed = True
            turn.text = history.exchanges(running.nodes_of(conversation, filed))[0].answer
            if not stale:
                self._check_figures(conversation, filed)
            turn.emit(verdict := plan.verdict(progress.notebook, filed, progress.outcomes))
            if verdict.state == "unchecked":
                progress.unchecked[record.id] = verdict, turn.emit

    def _check_figures(self, conversation: Conversation, filed: Filed) -> None:
        """Not where a result is missing, as it is until a notebook from elsewhere has been run."""
        path = conversation.tree.path(filed.entry) if any(map(str.isdigit, self.turn.text)) else []
        results = (node.entry for node in path if isinstance(node.entry, Result))
        if all(result.message.text != NOT_KEPT for result in results):
            self.turn.check_figures(conversation, path)

    def _settle(self, conversation: Conversation, filed: Filed, old: list[Filed]) -> None:
        """A replay moves the conversation only if that stops short of this turn, or has another for it."""
        notebook = self.progress.notebook
        head = conversation.head
        if filed.replaced:
            for rival in old:
                notebook.file(replace(rival, replaced=True))
            notebook.file(replace(filed, replaced=False))
            conversation.move(filed.entry)
            return
        is_short = head == ROOT or any(node.id == head for node in conversation.tree.path(filed.entry)[:-1])
        if is_short and (not self.progress.is_steered or plan.fits(notebook, filed)):
            conversation.move(filed.entry)
