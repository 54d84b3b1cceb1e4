"""A user's dealings with one conversation at a time. Commands, views and `ask()` all come through here."""

import heapq
import math
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dline_jupyter import folders
from dline_jupyter.agent import branches, headroom, notebooks, registry, replay
from dline_jupyter.agent.conversation import Conversation
from dline_jupyter.agent.job import Job, policy_of, setup_for
from dline_jupyter.agent.placement import CellRuns, set_aside
from dline_jupyter.agent.record import Listing
from dline_jupyter.agent.runtime import Runtime
from dline_jupyter.agent.turn import Answer, Turn, check_binding, checked_prompt
from dline_jupyter.archive import directory
from dline_jupyter.archive.database import Database
from dline_jupyter.archive.entries import ROOT, recall_id
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.archive.tree import Tree
from dline_jupyter.context.budget import Policy, divide
from dline_jupyter.context.economy import break_even
from dline_jupyter.context.meter import Meter
from dline_jupyter.context.reading import Reading, Sample, Weight
from dline_jupyter.errors import SettingError, Stopped
from dline_jupyter.events import Event, Events, Notice
from dline_jupyter.host import Cell, Host
from dline_jupyter.model import rates
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.settings import Dline

EXCERPT_CHARACTERS = 120


class Session:
    def __init__(self, settings: Dline, host: Host, runtime: Runtime | None = None) -> None:
        self.settings, self.host = settings, host
        self.runtime = runtime or Runtime(settings, host)
        self.events = Events()
        self.conversation = Conversation(Tree(self.database))
        self._cells = CellRuns()
        self._cell: Cell | None = None  # the latest to have used this session
        self._bound: tuple[str, str, str] | None = None
        self._busy = threading.Lock()

    @property
    def database(self) -> Database:
        return self.runtime.database

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.database)

    def enter(self, cell: Cell | None) -> None:
        """Call before each command. The first cell of a kernel brings back its notebook's conversation."""
        self.runtime.refresh()
        if self._busy.locked():
            return
        if self.conversation.tree.database is not self.database:
            self._open("")
            self._cell = None
        if cell and not self._cell and not self.conversation.path:
            self._open(notebooks.conversation_for(self.database, cell) or "")
            self._cells.inherit(self.conversation)
        renamed = cell and self._cell and cell.notebook != self._cell.notebook
        self._cell = cell or self._cell
        if renamed and self.conversation.path:
            self._bind()

    def ask(self, prompt: str, cell: Cell | None = None) -> Answer:
        """Run a turn. Without a cell it follows the last turn, and is never replayed."""
        prompt = checked_prompt(prompt)
        with self._working() as job:
            return Turn(job, self._cells, prompt, cell).run()

    def compact(self, focus: str = "", cell: Cell | None = None) -> None:
        if not self.conversation.prompts:
            self._emit(Notice("There is nothing to compact yet."))
            return
        focus = focus and checked_prompt(focus)
        with self._working() as job:
            conversation, head = self.conversation, self.conversation.head
            placement = self._cells.place(
                conversation, cell, ("/compact", focus, job.model.endpoint.origin), {}
            )
            if placement.recorded:
                replay.show_summary(job, summary := placement.recorded[0])
                conversation.move(self._cells.after_replay(summary.id))
            else:
                with self._or_back_to(head):
                    conversation.visit(placement.base)
                    self._ready(job)
                    if not headroom.compact(job, automatic=False, focus=focus, cue=placement.cue):
                        conversation.move(head)
                        self._emit(Notice("There is nothing new to compact."))
            if notice := set_aside(conversation, head, cell):
                self._emit(Notice(notice))

    def restore(self, number: int) -> str:
        checkpoint = branches.pick(self.conversation.checkpoints(), number, "checkpoint", "/restore")
        self._go_to(checkpoint.restores)
        return (
            f"Restored the conversation to before compaction {number}. Files and variables are as they were "
            "a moment ago."
        )

    def rewind(self, number: int | None, summarize: bool) -> str:
        conversation, head = self.conversation, self.conversation.head
        number = len(conversation.prompts) if number is None else number
        base = conversation.tree.nodes[
            branches.pick(list(conversation.prompts), number, "turn", "/history")
        ].parent
        if summarize:
            with self._working() as job, self._or_back_to(head):
                self._ready(job)
                headroom.recap(job, base)
            self._cells.inherit(None)
        else:
            self._go_to(base)
        return f"Rewound to before turn {number}. /resume {conversation.id}@{head} undoes this."

    def resume(self, reference: str) -> str:
        self._check_idle()
        if self.conversation.path:
            self.conversation.reload()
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
        began = directory.of_cells(self.database, {cell.id}, began=True) if cell else []
        again = (
            cell and self._cells.is_first_run(cell) and [id for id, path in began if path == cell.notebook]
        )
        self._open(again[0] if again else "")
        if again:
            self._cells.inherit(self.conversation)
            self.conversation.move(ROOT)
        self._bind(began=cell is not None)
        way_back = (
            f" /resume {previous.id}@{previous.head} returns to the last one." if previous.prompts else ""
        )
        return f"Started a new conversation.{way_back}"

    def delete(self, id: str) -> str:
        self._check_idle()
        id = branches.resolve(self.conversation.tree, id)
        directory.delete(self.database, id)
        shutil.rmtree(folders.outputs_folder(id), ignore_errors=True)
        if id == self.conversation.id:
            self._open("")
            self._bind()
        return f"Deleted conversation {id} and its saved outputs. Its cost stays in the statistics."

    def listings(self) -> list[Listing]:
        if not self._busy.locked():
            self.conversation.reload()  # for the branches of other kernels
        return branches.listings(self.conversation.tree)

    def endpoint(self) -> Endpoint | None:
        return self.runtime.model()[0]

    def policy(self) -> Policy:
        return policy_of(self.settings)

    def reading(self, policy: Policy | None = None) -> Reading:
        """The size of the next request, under the settings or under another policy."""
        endpoint, window = self.runtime.model()
        context, policy = self.conversation.context, policy or self.policy()
        meter, origin = context.meter, endpoint.origin if endpoint else context.setup.origin
        if not context.setup.origin or origin != context.setup.origin:
            system, tools = self.runtime.equipment(window)
            meter = Meter()
            meter.add(context.meter.counted)
            meter.set_up(setup_for(self.conversation, origin, system, tools.values()))
        pays = break_even(context, rates(endpoint)) if endpoint and policy.rule == "economy" else math.inf
        parts = meter.system, meter.setup - meter.system, meter.used - meter.setup
        return Reading(
            endpoint.model if endpoint else "", *parts, divide(window, policy, pays), meter.measured
        )

    def largest(self, n: int) -> list[Weight]:
        context, prompts = self.conversation.context, self.conversation.prompts
        weights = []
        for item in heapq.nlargest(n, list(context.items), key=lambda item: item.tokens):
            message = item.message
            text = prompts[item.id].text if item.id in prompts else message.text
            text = text or " ".join(f"{call.name} {call.arguments}" for call in message.calls)
            excerpt = " ".join(text[: 4 * EXCERPT_CHARACTERS].split())[:EXCERPT_CHARACTERS]
            label = item.call.name if item.call else item.kind
            weights.append(
                Weight(recall_id(item.id), label, excerpt, round(item.tokens * context.meter.scale))
            )
        return weights

    def samples(self) -> list[Sample]:
        return list(self.conversation.context.samples)

    def close(self) -> None:
        self.runtime.close()

    def _emit(self, event: Event) -> None:
        self.events.emit(event)
        for warning in registry.notify(event):
            self.events.emit(Notice(warning, "warning"))

    def _open(self, id: str) -> None:
        self.conversation = Conversation(Tree(self.database, id))
        self._cells.inherit(None)

    def _go_to(self, head: int) -> None:
        self._check_idle()
        self.conversation.move(head)
        self._cells.inherit(None)

    def _bind(self, *, began: bool = False) -> None:
        cell = self._cell
        if (
            cell
            and cell.notebook
            and self._bound != (bound := (self.conversation.id, cell.notebook, cell.id))
        ):
            directory.bind(self.conversation.tree, cell.notebook, cell.id, began=began)
            self._bound = bound

    def _ready(self, job: Job) -> None:
        check_binding(job)
        self.conversation.close_calls()
        job.set_up()

    def _check_idle(self) -> None:
        if self._busy.locked():
            raise SettingError("Dline is in the middle of a turn. Wait for it to finish, or stop it first.")

    @contextmanager
    def _working(self) -> Iterator[Job]:
        self._check_idle()
        with self._busy:
            try:
                job = self.runtime.job(self.conversation, self._emit)
                try:
                    self._bind()
                    yield job
                finally:
                    job.cancel.set()
            except KeyboardInterrupt:
                raise Stopped("Stopped. What was finished is kept.") from None

    @contextmanager
    def _or_back_to(self, head: int) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.conversation.return_to(head)
            raise
