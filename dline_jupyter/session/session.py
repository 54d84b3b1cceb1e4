"""A user's dealings with one conversation at a time. Commands and `ask()` all come through here."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.turn import Answer, Turn, checked_prompt
from dline_jupyter.archive import directory
from dline_jupyter.archive.entries import ROOT, CellLink
from dline_jupyter.archive.tree import Tree
from dline_jupyter.concurrency import Cancel
from dline_jupyter.conversation import branches, unanswered
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import ArchiveError, ProviderError, SettingError
from dline_jupyter.events import Listener, Notice
from dline_jupyter.host import Cell
from dline_jupyter.replay import notebooks
from dline_jupyter.replay.replayer import Replayer
from dline_jupyter.session.report import Report
from dline_jupyter.session.run import Run
from dline_jupyter.session.runtime import Runtime
from dline_jupyter.settings import folders


class Session:
    """Owns which conversation is current, and lets one thing at a time change it. Views get its `report`."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.conversation = Conversation(Tree(runtime.database))
        self.report = Report(runtime, lambda: self.conversation)
        self.unreadable: ArchiveError | None = None  # why an empty one stands in for the notebook's own
        self._replayer = Replayer()
        self._binding = notebooks.Binding()
        self._failed = False  # the last work may have left a step half applied
        self._busy = threading.Lock()

    def enter(self, cell: Cell | None) -> None:
        """Call before each command. A kernel's first cells bring back their notebook's conversation."""
        self.runtime.refresh()
        if self._busy.locked():
            return
        if self.conversation.tree.database is not self.runtime.database:
            self._open("")
            self._binding = notebooks.Binding()
        if cell and not self._binding.is_settled:
            self._find_conversation(cell)
        if self._binding.enter(cell) and self.conversation.path:
            self._binding.bind(self.conversation.tree)

    def start(self, prompt: str, cell: Cell | None = None) -> Run[Answer]:
        """A turn. Without a cell it follows the last turn, and is never replayed."""
        prompt = checked_prompt(prompt)

        def work(emit: Listener, cancel: Cancel) -> Answer:
            with self._working():
                try:
                    loop, set_up = self.runtime.agent(self.conversation, emit, cancel)
                except ProviderError:
                    self._binding.bind(self.conversation.tree)
                    unanswered.keep_unsent(self.conversation, prompt, cell)
                    raise
                self._binding.bind(self.conversation.tree)
                turn = Turn(prompt, loop, self.runtime.host, set_up, in_cell=bool(cell))
                return self._replayer.answer(turn, cell)

        return Run(work)

    def compact(self, focus: str = "", cell: Cell | None = None) -> Run[None]:
        focus = focus and checked_prompt(focus)

        def write(loop: Loop, link: CellLink | None) -> None:
            if not loop.fitter.compact(automatic=False, focus=focus, link=link):
                loop.emit(Notice("There is nothing new to compact."))

        return self._summarizing(f"/compact {focus}", cell, write)

    def recap(self, number: int | None, cell: Cell | None = None) -> Run[None]:
        """Put a summary in place of the turns from this one on. By default, that is the last."""
        return self._summarizing(
            f"/rewind {number}", cell, lambda loop, link: loop.fitter.recap(self._before_turn(number), link)
        )

    def rewind(self, number: int | None) -> None:
        self._go_to(self._before_turn(number))

    def restore(self, number: int) -> None:
        self._go_to(branches.pick(self.conversation.checkpoints(), number, "checkpoint", "/restore").restores)

    def catch_up(self) -> None:
        """Learn of the branches that other kernels have added."""
        if not self._busy.locked():
            self.conversation.tree.reload()
            self.conversation.visit(self.conversation.head)

    def resume(self, reference: str) -> None:
        self._check_idle()
        if self.conversation.path:
            self.catch_up()
        tree, head = branches.find(self.conversation.tree, reference)
        if tree is not self.conversation.tree:
            self.conversation = Conversation(tree)
        self._go_to(head)
        self._binding.bind(tree)

    def clear(self, cell: Cell | None = None) -> None:
        self._check_idle()
        self._open("")
        # After a restart, this cell opens the conversation that it began before, so later cells can replay.
        if cell and self._replayer.is_first_run(cell):
            with suppress(ArchiveError):
                if began := notebooks.of_cell(self.runtime.database, cell, began=True):
                    self._open(began)
                    self.conversation.step_back(ROOT)
        self._binding.bind(self.conversation.tree, began=cell is not None)

    def delete(self, id: str) -> None:
        self._check_idle()
        id = branches.resolve(self.conversation.tree, id)
        # These go first: on a full disk, the archive can use the room.
        shutil.rmtree(folders.outputs_folder(id), ignore_errors=True)
        directory.delete(self.runtime.database, id)
        if id == self.conversation.id:
            self._open("")
            self._binding.bind(self.conversation.tree)

    def _summarizing(
        self, command: str, cell: Cell | None, write: Callable[[Loop, CellLink | None], None]
    ) -> Run[None]:
        def work(emit: Listener, cancel: Cancel) -> None:
            with self._working():
                loop, set_up = self.runtime.agent(self.conversation, emit, cancel)
                self._binding.bind(self.conversation.tree)

                def set_up_and_write(link: CellLink | None) -> None:
                    set_up()
                    write(loop, link)

                self._replayer.summarize(loop, command, cell, set_up_and_write)

        return Run(work)

    def _before_turn(self, number: int | None) -> int:
        turns = list(self.conversation.prompts)
        prompt = branches.pick(turns, len(turns) if number is None else number, "turn", "/history")
        return self.conversation.tree.nodes[prompt].parent

    def _find_conversation(self, cell: Cell) -> None:
        """A damaged one fails only what needs it, so that the commands which cure that still run."""
        try:
            id = notebooks.of_cell(self.runtime.database, cell)
            if not id and (self.unreadable or not self._binding.cell):
                id = notebooks.of_notebook(self.runtime.database, cell.notebook)
            if id and id != self.conversation.id:
                self._open(id)
            self.unreadable = None
        except ArchiveError as error:
            self.unreadable = error

    def _open(self, id: str) -> None:
        self.conversation = Conversation(Tree(self.runtime.database, id))
        self._replayer.inherit(self.conversation if id else None)
        self.unreadable = None

    def _go_to(self, head: int) -> None:
        self._check_idle()
        self.conversation.move(head)
        self._replayer.inherit(None)
        self._binding.is_settled = True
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
                self._binding.forget()
            self._failed = True
            yield
            self._failed = False
