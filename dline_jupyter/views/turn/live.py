"""A turn while it runs: repainting it, and its Stop, Status and approval buttons."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from typing import TYPE_CHECKING, Any, Protocol

from dline_jupyter.agent.notes import Notes
from dline_jupyter.errors import DlineError
from dline_jupyter.events import Notice
from dline_jupyter.host import Cell, Decision, Question
from dline_jupyter.session.run import Run
from dline_jupyter.views.html import style
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.turn import calls
from dline_jupyter.views.turn.presence import Presence
from dline_jupyter.views.turn.sections import waiting
from dline_jupyter.views.turn.state import TurnState

if TYPE_CHECKING:
    from dline_jupyter.views.widgets.feed import Feed
    from dline_jupyter.views.widgets.surface import Gesture

PAINT_SECONDS = 0.1  # Jupyter drops output past 1,000 messages a second
REST_PER_PAINT = 4  # times as long as the paint took, so that a huge answer can't starve its own stream
BLANK_SECONDS = 1.0  # how long a turn with nothing to show goes without a widget
HANDSHAKE_SECONDS = 5.0
DOUBLE_CLICK_SECONDS = 1.0

_questions = count(1)


class Stage(Protocol):
    """Where a turn is shown: a cell's output, or the chat box."""

    cell: Cell | None

    def feed(self) -> "Feed": ...
    def show_again(self) -> None: ...
    def attending(self, live: "Live") -> AbstractContextManager[None]: ...
    def paint(self, parts: list[Html]) -> None: ...
    def finish(self, turn: TurnState, notes: list[str]) -> None:
        """`notes` are those that were typed too late to be sent."""


class Live:
    """A running turn on its stage. It owns the painting thread and the question that waits."""

    def __init__(
        self,
        turn: TurnState,
        stage: Stage,
        run: Run[Any],
        open_status: Callable[[], object],
        client: str,
    ) -> None:
        self.presence = Presence(stage.cell.id if stage.cell else "", client, self._stop)
        self.notes = run.notes
        self._turn = turn
        self._stage = stage
        self._cancel = run.cancel
        self._open_status = open_status
        self._ended = threading.Event()
        self._stoppable_at = 0.0
        self._unreachable = False
        self._asked: tuple[Question, Html] | None = None
        self._answers: queue.SimpleQueue[Gesture] = queue.SimpleQueue()

    @contextmanager
    def painting(self) -> Iterator[None]:
        painter = threading.Thread(target=self._keep_painting, name="dline-painter", daemon=True)
        painter.start()
        try:
            yield
        finally:
            self._ended.set()
            painter.join()

    def ask(self, question: Question) -> Decision | None:
        """None if no page answers the handshake, so that the host asks in another way."""
        if not self._stage.feed().greeted.wait(0 if self._unreachable else HANDSHAKE_SECONDS):
            if self.presence.in_doubt:  # a typed question would go to a page that is no longer there
                self.presence.give_up()
            self._unreachable = True
            return None
        number = next(_questions)
        self._asked = question, calls.question(question, number)
        try:
            while True:
                action = self._answers.get()
                for verdict in ("allow", "allow-for-kernel", "deny"):
                    if action.name == f"{verdict} {number}":
                        if verdict != "deny" and self.notes:
                            self._add_note(self.notes, action.value)
                        return Decision(verdict, action.value.strip())
        finally:
            self._asked = None

    def act(self, action: "Gesture") -> None:
        """Called from the tap's thread."""
        if action.name == "stop":
            self._stop()
        elif action.name in ("ready", "here"):
            self.presence.view_answered()
        elif action.name == "note" and self.notes:
            self._add_note(self.notes, action.value)
        elif action.name == "cancel":
            self._turn.cancel_summary()
        elif action.name == "gone":
            self.presence.view_closed()
        elif action.name == "status":
            from dline_jupyter.views.widgets.surface import Surface

            if isinstance(status := self._open_status(), Surface):
                self._stage.feed().host(status)
        else:
            self._answers.put(action)

    def _add_note(self, notes: Notes, text: str) -> None:
        if self._ended.is_set():
            return
        try:
            notes.add(text)
        except DlineError as error:
            self._turn.apply(Notice(str(error), "warning"))

    def _stop(self) -> None:
        over = self._ended.is_set() or self._turn.footer.finished
        if not over and time.monotonic() >= self._stoppable_at:
            self._stoppable_at = time.monotonic() + DOUBLE_CLICK_SECONDS
            self._cancel()

    def _keep_painting(self) -> None:
        # A turn that is over at once, as a replay is, never pays for a widget.
        deadline = time.monotonic() + BLANK_SECONDS
        while not (self._turn.sections or self._turn.activity) and time.monotonic() < deadline:
            if self._ended.wait(PAINT_SECONDS / 2):
                return
        rest = PAINT_SECONDS
        painted = None
        parts = []
        while not self._ended.wait(rest):
            began = time.thread_time()
            notes = self.notes.waiting if self.notes else []
            if painted != (state := (self._turn.version, self._asked, notes)):
                painted = state
                parts = [
                    *self._turn.live(self._stage.feed().embed, state[1]),
                    *map(waiting, notes),
                    self._footer(),
                ]
                rest = max(PAINT_SECONDS, REST_PER_PAINT * (time.thread_time() - began))
            else:
                rest = PAINT_SECONDS
            if not self._ended.is_set():
                self._stage.paint(parts)
                stage = self._stage
                self.presence.check(stage.feed().call_roll, stage.show_again, asking=bool(self._asked))

    def _footer(self) -> Html:
        if self._turn.compacting and not self._turn.footer.started:
            return Html()  # the Summary card has its own Cancel
        busy = tag("span", "●", class_="dline-pulse", style=f"color:{style.ACCENT};", title="Working")
        return self._turn.footer.html(busy, style.button("Status", "status"), style.button("Stop", "stop"))
