"""A user's dealings with one conversation at a time. Commands and `ask()` all come through here."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.notes import Notes
from dline_jupyter.agent.terms import USUAL_TERMS, TurnTerms
from dline_jupyter.agent.turn import Answer, Turn, checked_prompt
from dline_jupyter.archive import directory
from dline_jupyter.archive.tree import Tree
from dline_jupyter.concurrency import Cancel
from dline_jupyter.conversation import branches
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import ArchiveError, SettingError
from dline_jupyter.events import Listener, Notice, RecordMade, Undone
from dline_jupyter.host import Cell
from dline_jupyter.replay import commands, finding, running
from dline_jupyter.replay.notebook import Notebook
from dline_jupyter.replay.progress import Mode, Progress
from dline_jupyter.replay.record import Kind, Record
from dline_jupyter.replay.replayer import NO_RECORD, Replayer
from dline_jupyter.session import undoing
from dline_jupyter.session.report import Report
from dline_jupyter.session.run import Run
from dline_jupyter.session.runtime import Runtime
from dline_jupyter.settings import folders
from dline_jupyter.undo.journals import Journals, PastTurn


@dataclass(frozen=True)
class Done:
    """A command that a cell records. `replayed` means that it did as before, under Run All."""

    record: Record | None
    replayed: bool = False


class Session:
    """Owns which notebook and conversation are current, and lets one thing at a time change them.

    Views get its `report`.
    """

    def __init__(self, runtime: Runtime, *, undoable: bool = True) -> None:
        self.runtime = runtime
        self.progress = Progress(Notebook(runtime.database))
        self.report = Report(runtime, lambda: self.notebook)
        self.unreadable: ArchiveError | None = None  # why an empty one stands in for the notebook's own
        self._undoable = undoable
        self._failed = False  # the last work may have left a step half applied
        self._busy = threading.Lock()

    @property
    def notebook(self) -> Notebook:
        return self.progress.notebook

    @property
    def conversation(self) -> Conversation:
        return self.notebook.conversation

    def enter(self, cell: Cell | None) -> None:
        """Call before each command. A kernel's first cells bring back their notebook's conversation."""
        self.runtime.refresh()
        if self._busy.locked():
            return
        if self.notebook.database is not self.runtime.database:
            self.progress = Progress(Notebook(self.runtime.database))
            self.unreadable = None
        if cell and not cell.notebook and cell.id != cell.run and (named := self.named_notebook()):
            cell = replace(cell, notebook=named)
        if not (cell and cell.notebook):
            return
        if self._is_unsettled():
            self._find_notebook(cell)
        elif cell.notebook != self.notebook.path:
            self.notebook.path = cell.notebook
            self.notebook.store()

    def start(
        self,
        prompt: str,
        cell: Cell | None = None,
        *,
        looking_ahead: bool = False,
        terms: TurnTerms = USUAL_TERMS,
    ) -> Run[Answer]:
        """A turn. Without a cell it follows the last turn, and is never replayed.

        `looking_ahead` is for a user who will go on: it may start a summary for their next turn.
        """
        prompt = checked_prompt(prompt)
        runtime = self.runtime
        notes = Notes()

        def work(emit: Listener, cancel: Cancel) -> Answer:
            with self._working():
                if cell and not self.notebook.path and self._is_unsettled():
                    self._find_by_prompt(prompt)
                self._settle(cell)
                journals = runtime.journals if self._undoable else Journals(runtime.host, runtime.settings)
                journal = journals.begin() if self._undoable else None
                connect = partial(runtime.agent, emit=emit, cancel=cancel, journal=journal, terms=terms)
                turn = Turn(prompt, runtime.host, runtime.settings, emit, connect, journal, notes)
                turn.notebook = self.notebook.path
                turn.answer_type = terms.answer_type
                toolbox = partial(runtime.toolbox, emit=emit, cancel=cancel, journal=journal)
                try:
                    Replayer(self.progress, journals, turn, cell, *self._mode()).answer(toolbox)
                finally:
                    if journal and turn.entry:
                        tell = partial(emit, Undone()) if journal.line else None
                        journals.add(
                            PastTurn(journal, turn.conversation, turn.entry, cell, turn.replayed, tell)
                        )
                if looking_ahead and not turn.replayed:
                    turn.loop.fitter.prepare_for_next_turn()
                return turn.answer()

        return Run(work, notes)

    def compact(self, focus: str = "", cell: Cell | None = None) -> Run[Done]:
        focus = focus and checked_prompt(focus)

        def write(loop: Loop) -> None:
            if not loop.fitter.compact(automatic=False, focus=focus):
                loop.emit(Notice("There is nothing new to compact."))

        return self._summarizing(f"/compact {focus}".strip(), "compact", cell, write)

    def recap(self, number: int | None, cell: Cell | None = None) -> Run[Done]:
        """Put a summary in place of the turns from this one on. By default, that is the last."""
        text = f"/rewind {number or ''} --summarize"
        return self._summarizing(
            text, "recap", cell, lambda loop: loop.fitter.summarizer.recap(self._before_turn(number))
        )

    def rewind(self, number: int | None, cell: Cell | None = None) -> Done:
        text = f"/rewind {number or ''}".strip()
        return self._command(text, "move", cell, lambda: self._go_to(self._before_turn(number)))

    def restore(self, number: int, cell: Cell | None = None) -> Done:
        def act() -> None:
            self._go_to(
                branches.pick(self.conversation.checkpoints(), number, "checkpoint", "/restore").restores
            )

        return self._command(f"/restore {number}", "move", cell, act)

    def undo(self, confirm: Callable[[str], bool], cell: Cell | None = None) -> tuple[str, Done]:
        """Take back the last turn, and say what that did. `confirm` asks before the user's change is lost."""
        self._check_idle()
        journals = self.runtime.journals
        notebook = self.notebook
        if filed := commands.replay(self.progress, "/undo", cell, self._mode()[0]):
            return undoing.as_before(journals, notebook, filed), Done(filed.record, replayed=True)
        after = notebook.latest(self.conversation)
        start = self._before_turn(None) if self.conversation.prompts else None
        if start is None:
            return "There is no turn to undo.", Done(None)
        if not (said := undoing.last_turn(journals, self.conversation, confirm)):
            return "Nothing was undone.", Done(None)
        self._go_to(start)
        return said, Done(commands.file(self.progress, "/undo", cell, "move", after))

    def catch_up(self) -> None:
        """Learn of the branches that other kernels have added."""
        if not self._busy.locked():
            self.conversation.tree.reload()
            self.conversation.visit(self.conversation.head)

    def resume(self, reference: str, cell: Cell | None = None) -> None:
        self._check_idle()
        if self.conversation.path:
            self.catch_up()
        tree, head = branches.find(self.conversation.tree, reference)
        self.notebook.switch(self.conversation if tree is self.conversation.tree else Conversation(tree))
        self._go_to(head)
        self._settle(cell)
        self.progress.note_resume(cell)

    def clear(self, cell: Cell | None = None) -> Done:
        return self._command("/clear", "clear", cell, self._start_anew)

    def delete(self, id: str) -> None:
        self._check_idle()
        id = branches.resolve(self.conversation.tree, id)
        if id == self.conversation.id:
            self.conversation.drop_preparation()
        # These go first: on a full disk, the archive can use the room.
        shutil.rmtree(folders.outputs_folder(id), ignore_errors=True)
        directory.delete(self.runtime.database, id)
        self.notebook.forget(id)
        if id == self.conversation.id:
            self._start_anew()

    def _summarizing(
        self, text: str, kind: Kind, cell: Cell | None, write: Callable[[Loop], None]
    ) -> Run[Done]:
        def work(emit: Listener, cancel: Cancel) -> Done:
            def act() -> None:
                if kind == "compact" and not self.conversation.prompts:
                    return emit(Notice("There is nothing to compact yet."))
                if self.runtime.settings.replay == "code":
                    raise SettingError(NO_RECORD)
                loop, set_up = self.runtime.agent(
                    self.conversation, self.runtime.instructions(), emit, cancel
                )
                set_up()
                return write(loop)

            with self._working():
                done = self._recorded(text, kind, cell, act)
                if done.record and done.replayed:
                    filed = self.notebook.filed[done.record.id]
                    running.show_summary(self.notebook.opened(filed.conversation), filed.entry, emit)
                if done.record:
                    emit(RecordMade(done.record))
                return done

        return Run(work)

    def _command(self, text: str, kind: Kind, cell: Cell | None, act: Callable[[], None]) -> Done:
        self._check_idle()
        return self._recorded(text, kind, cell, act)

    def _recorded(self, text: str, kind: Kind, cell: Cell | None, act: Callable[[], None]) -> Done:
        if filed := commands.replay(self.progress, text, cell, self._mode()[0]):
            return Done(filed.record, replayed=True)
        after = self.notebook.latest(self.conversation)
        act()
        if self.notebook.path:
            self._settle(cell)
        return Done(commands.file(self.progress, text, cell, kind, after))

    def _mode(self) -> tuple[Mode, str]:
        """How to replay, and the model that a record is compared with."""
        mode: Mode = self.runtime.settings.replay  # type: ignore[assignment]
        if not self.notebook.filed:
            return mode, ""
        model = self.runtime.model_at_hand()
        return "fallback" if mode == "auto" and not model else mode, model

    def _before_turn(self, number: int | None) -> int:
        turns = list(self.conversation.prompts)
        prompt = branches.pick(turns, len(turns) if number is None else number, "turn", "/history")
        return self.conversation.tree.nodes[prompt].parent

    def named_notebook(self) -> str:
        """The file that the `notebook` setting names, if it names one."""
        name = self.runtime.settings.notebook
        return name and str(self.runtime.host.starting_folder / os.path.expanduser(name))  # noqa: PTH111

    def _is_unsettled(self) -> bool:
        """Whether this kernel has yet to find its notebook's conversation, or to work on any."""
        return not (self.notebook.is_stored or self.conversation.tree.nodes)

    def _settle(self, cell: Cell | None) -> None:
        if (cell or self.notebook.path) and not self.notebook.is_stored:
            self.notebook.is_stored = True
            self.notebook.store()

    def _find_notebook(self, cell: Cell) -> None:
        """A damaged one fails only what needs it, so that the commands which cure that still run."""
        try:
            self.progress = Progress(finding.of_cell(self.runtime.database, cell))
            self.unreadable = None
        except ArchiveError as error:
            self.progress = Progress(Notebook(self.runtime.database, cell.notebook, cell.loader))
            self.unreadable = error

    def _find_by_prompt(self, prompt: str) -> None:
        database = self.runtime.database
        if self.runtime.settings.replay == "off":
            return
        if named := self.named_notebook():
            self.progress = Progress(finding.by_name(database, named))
        elif isinstance(
            found := finding.by_prompt(database, self.runtime.host.starting_folder, prompt), Notebook
        ):
            self.progress = Progress(found)
        elif found:
            self.progress.warnings.append(found)

    def _start_anew(self) -> None:
        self.notebook.switch(Conversation(Tree(self.runtime.database)))
        self.progress.is_steered = True
        self.unreadable = None

    def _go_to(self, head: int) -> None:
        self.conversation.move(head)
        self.progress.is_steered = True
        self.unreadable = None

    def _check_idle(self) -> None:
        if self._busy.locked():
            raise SettingError("Dline is in the middle of a turn. Wait for it to finish, or stop it first.")

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._check_idle()
        if self.unreadable:
            raise self.unreadable
        with self._busy:
            if self._failed:
                self.conversation.reload()
                self.notebook.store()
            self._failed = True
            yield
            self._failed = False
