"""A user's dealings with one conversation at a time. Commands, views and `ask()` all come through here."""

import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from dline_jupyter import folders
from dline_jupyter.agent import branches, headroom, notebooks, readings, registry, replay, unanswered
from dline_jupyter.agent.conversation import Conversation
from dline_jupyter.agent.job import Job, policy_of
from dline_jupyter.agent.placement import CellRuns, set_aside
from dline_jupyter.agent.record import Listing
from dline_jupyter.agent.runtime import Runtime
from dline_jupyter.agent.turn import Answer, Turn, checked_prompt
from dline_jupyter.archive import directory
from dline_jupyter.archive.database import Database
from dline_jupyter.archive.entries import ROOT, Cue
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.archive.tree import Tree
from dline_jupyter.context.budget import Policy
from dline_jupyter.context.reading import Reading, Sample, Weight
from dline_jupyter.errors import ArchiveError, DlineError, ProviderError, SettingError, Stopped
from dline_jupyter.events import Event, Events, Notice
from dline_jupyter.host import Cell, Host
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.settings import Dline


class Session:
    def __init__(self, settings: Dline, host: Host, runtime: Runtime | None = None) -> None:
        self.settings, self.host = settings, host
        self.runtime = runtime or Runtime(settings, host)
        self.events = Events()
        self.conversation = Conversation(Tree(self.database))
        self._runs = CellRuns()
        self._cell: Cell | None = None  # the latest to have used this session
        self._bound: tuple[str, ...] = ()
        self._chosen = False  # this kernel has worked on the conversation, and not just looked at it
        self._failed = False  # the last work may have left a step half applied
        self._unreadable: ArchiveError | None = None
        self._busy = threading.Lock()

    @property
    def database(self) -> Database:
        return self.runtime.database

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.database)

    def enter(self, cell: Cell | None) -> None:
        """Call before each command. A kernel's first cells bring back their notebook's conversation."""
        self.runtime.refresh()
        if self._busy.locked():
            return
        if self.conversation.tree.database is not self.database:
            self._open("")
            self._cell, self._chosen, self._bound = None, False, ()
        if cell and not self._chosen:
            self._find_conversation(cell)
        renamed = cell and self._cell and cell.notebook != self._cell.notebook
        self._cell = cell or self._cell
        if renamed and self.conversation.path:
            self._bind()

    def ask(self, prompt: str, cell: Cell | None = None) -> Answer:
        """Run a turn. Without a cell it follows the last turn, and is never replayed."""
        prompt = checked_prompt(prompt)
        job = None
        try:
            with self._working() as job:
                return Turn(job, self._runs, prompt, cell).run()
        except ProviderError:
            if job is None:
                self._bind()
                unanswered.keep_unsent(self.conversation, prompt, cell)
            raise

    def check_readable(self) -> None:
        """Raise if this notebook has a conversation that could not be opened, and an empty one stands in."""
        if self._unreadable:
            raise self._unreadable

    def compact(self, focus: str = "", cell: Cell | None = None) -> None:
        def write(job: Job, cue: Cue | None) -> None:
            if not headroom.compact(job, automatic=False, focus=focus, cue=cue):
                self._emit(Notice("There is nothing new to compact."))

        focus, head = focus and checked_prompt(focus), self.conversation.head
        self.check_readable()
        if not self.conversation.prompts:
            self._emit(Notice("There is nothing to compact yet."))
            return
        replayed = self._summarise(f"/compact {focus}", cell, write)
        if notice := set_aside(self.conversation, head, cell, replayed=replayed):
            self._emit(Notice(notice))

    def restore(self, number: int) -> str:
        self._go_to(branches.pick(self.conversation.checkpoints(), number, "checkpoint", "/restore").restores)
        return f"Restored the conversation to before compaction {number}. Files and variables are untouched."

    def rewind(self, number: int | None, summarize: bool, cell: Cell | None = None) -> str:
        conversation, head = self.conversation, self.conversation.head

        def base() -> int:
            turns = list(conversation.prompts)
            prompt = branches.pick(turns, len(turns) if number is None else number, "turn", "/history")
            return conversation.tree.nodes[prompt].parent

        if summarize:
            self._summarise(f"/rewind {number}", cell, lambda job, cue: headroom.recap(job, base(), cue))
        else:
            self._go_to(base())
        turn = len(conversation.prompts) + 1
        return f"Rewound to before turn {turn}. /resume {conversation.id}@{head} undoes this."

    def resume(self, reference: str) -> str:
        self._check_idle()
        if self.conversation.path:
            self.conversation.catch_up()
        tree, head = branches.find(self.conversation.tree, reference)
        if tree is not self.conversation.tree:
            self.conversation = Conversation(tree)
        self._go_to(head)
        self._bind()
        turns = len(self.conversation.prompts)
        return f"Resumed conversation {tree.id}, with {turns} turn{'s' * (turns != 1)}."

    def clear(self, cell: Cell | None = None) -> str:
        self._check_idle()
        previous = self.conversation
        # After a restart, this cell opens the conversation that it began before, so later cells can replay.
        began = cell and self._runs.is_first_run(cell) and notebooks.of_cell(self.database, cell, began=True)
        try:
            self._open(began or "")
        except ArchiveError:
            began = ""
            self._open("")
        if began:
            self.conversation.move(ROOT, replaying=True)
        self._bind(began=cell is not None)
        if not previous.prompts or previous.id == began:
            return "Started a new conversation."
        return f"Started a new conversation. /resume {previous.id} returns to the last one."

    def delete(self, id: str) -> str:
        self._check_idle()
        id = branches.resolve(self.conversation.tree, id)
        # These go first: on a full disk, the archive can use the room.
        shutil.rmtree(folders.outputs_folder(id), ignore_errors=True)
        directory.delete(self.database, id)
        if id == self.conversation.id:
            self._open("")
            self._bind()
        return f"Deleted conversation {id} and its saved outputs. Its cost stays in the statistics."

    def listings(self) -> list[Listing]:
        if not self._busy.locked():
            self.conversation.catch_up()
        return branches.listings(self.conversation.tree)

    def configure(self, values: Mapping[str, object]) -> list[str]:
        """Change settings, unless that would leave a choice of model that can't work. Returns their names."""
        with self.settings.tentatively():
            names = self.settings.change(values)
            if values.keys() & {"provider", "model"}:
                self.endpoint()
        return names

    def endpoint(self) -> Endpoint | None:
        return self.runtime.model()[0]

    def policy(self) -> Policy:
        return policy_of(self.settings)

    def reading(self, policy: Policy | None = None) -> Reading:
        """The size of the next request, under the settings or under another policy."""
        return readings.reading(self.runtime, self.conversation, policy or self.policy())

    def largest(self, n: int) -> list[Weight]:
        return readings.largest(self.conversation, n)

    def samples(self) -> list[Sample]:
        return self.conversation.context.timeline

    def close(self) -> None:
        self.runtime.close()

    def _summarise(self, command: str, cell: Cell | None, write: Callable[[Job, Cue | None], None]) -> bool:
        """Run a command that makes a summary. True if the one made for an earlier kernel was replayed."""
        with self._working() as job:
            conversation, head = self.conversation, self.conversation.head
            placement = self._runs.place(conversation, cell, (command, job.model.endpoint.origin), {})
            if placement.recorded:
                replay.show_summary(job, placement.recorded[0])
                conversation.move(placement.ending, replaying=True)
                return True
            try:
                conversation.move(placement.base)
                job.get_ready()
                write(job, placement.cue)
            except BaseException:
                conversation.reload()
                conversation.return_to(head)
                raise
            return False

    def _emit(self, event: Event) -> None:
        self.events.emit(event)
        for warning in registry.notify(event):
            self.events.emit(Notice(warning, "warning"))

    def _find_conversation(self, cell: Cell) -> None:
        """A damaged one fails only what needs it, so that the commands which cure that still run."""
        try:
            id = notebooks.of_cell(self.database, cell)
            if not id and (self._unreadable or not self._cell):
                id = notebooks.of_notebook(self.database, cell.notebook)
            if id and id != self.conversation.id:
                self._open(id)
            self._unreadable = None
        except ArchiveError as error:
            self._unreadable = error

    def _open(self, id: str) -> None:
        self.conversation = Conversation(Tree(self.database, id))
        self._runs.inherit(self.conversation)
        self._unreadable = None

    def _go_to(self, head: int) -> None:
        self._check_idle()
        self.conversation.move(head)
        self._runs.inherit(None)
        self._unreadable = None
        self._chosen = True

    def _bind(self, *, began: bool = False) -> None:
        """Record that the running cell, and so its notebook, uses this conversation."""
        cell, self._chosen = self._cell, True
        bound = (self.conversation.id, cell.notebook, cell.id) if cell and cell.notebook else ()
        if bound and bound != self._bound:
            directory.bind(self.conversation.tree, *bound[1:], began=began)
            self._bound = bound

    def _check_idle(self) -> None:
        if self._busy.locked():
            raise SettingError("Dline is in the middle of a turn. Wait for it to finish, or stop it first.")

    @contextmanager
    def _working(self) -> Iterator[Job]:
        self._check_idle()
        self.check_readable()
        with self._busy:
            try:
                if self._failed:
                    self.conversation.reload()
                    self._bound = ()
                job = self.runtime.job(self.conversation, self._emit)
                try:
                    self._failed = True
                    self._bind()
                    yield job
                    self._failed = False
                finally:
                    job.cancel.set()
            except DlineError:
                raise
            except BaseException as error:
                # An interrupt inside a library's clean-up, as in Thread.start, can come out as another error.
                if any(isinstance(cause, KeyboardInterrupt) for cause in (error, error.__context__)):
                    raise Stopped("Stopped. What was finished is kept.") from None
                raise
