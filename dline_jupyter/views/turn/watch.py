"""Showing a turn or a compaction wherever it was started: in a cell, the chat box or a terminal."""

import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import TYPE_CHECKING

from dline_jupyter.errors import DlineError
from dline_jupyter.events import Event, Notice, Undone, Verdict
from dline_jupyter.kernel.host import IPythonHost
from dline_jupyter.kernel.output import publisher
from dline_jupyter.kernel.tap import has_page, overhearing, tap
from dline_jupyter.messages import Display
from dline_jupyter.session.run import Run
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import style
from dline_jupyter.views.html.static import FEED_PREFIX, Static
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.turn.live import Live, Stage
from dline_jupyter.views.turn.saved import Saved
from dline_jupyter.views.turn.state import TurnState

if TYPE_CHECKING:
    from dline_jupyter.views.widgets.feed import Feed


def watch[T](
    run: Run[T], settings: Dline, host: IPythonHost, stage: Stage | None, open_status: Callable[[], object]
) -> T:
    """Do the run, and show it on `stage`, or else in the running cell."""
    if not has_page(host.shell):
        from dline_jupyter.views.turn.terminal import Terminal

        run.events.add((terminal := Terminal(settings, sys.stdout)).apply)
        try:
            return run.result()
        finally:
            terminal.end_line()

    # nbclient and papermill take no input. Nobody is watching, and they would save the widget's state.
    is_watched = stage is not None or host.can_click()
    run.events.add((turn := TurnState(settings)).apply)
    if not stage:
        stage = Output(host, settings.theme)
        run.events.add(partial(stage.correct, turn))
    with ExitStack() as stack:
        stack.callback(lambda: stage.finish(turn, run.notes.take() if run.notes else []))
        if is_watched:
            live = Live(turn, stage, run, open_status, host.client())
            stack.callback(live.presence.spare_later_cells, host.shell.kernel)
            stack.enter_context(overhearing(live.presence.overhear))
            stack.enter_context(stage.attending(live))
            stack.enter_context(host.asking(live.ask))
            stack.enter_context(live.painting())
        try:
            return run.result()
        except DlineError:
            turn.drop_failed_compaction()
            raise


class Output:
    """A cell's output: a widget from the first paint on, and in the end the static form in its place."""

    def __init__(self, host: IPythonHost, theme: str) -> None:
        self.cell = host.cell()
        self._publish = publisher(host.shell)
        self._theme = theme
        self._id = FEED_PREFIX + uuid.uuid4().hex
        self._opening = threading.Lock()
        self._feed: Feed | None = None
        self._shown: dict[int, Static] = {}  # the finished turn's own views, by their place among its outputs

    def attending(self, live: Live) -> AbstractContextManager[None]:
        self._live = live
        return tap(self._id, lambda data: self.feed().receive(data.get("content", {})))

    def feed(self) -> "Feed":
        with self._opening:
            if self._feed is None:
                from dline_jupyter.views.widgets.feed import Feed

                parts = tag("div", data_parts=True)
                guests = tag("div", data_guests=True)
                html = style.frame(
                    parts, _note_form() if self._live.notes else None, guests, theme=self._theme
                )
                self._feed = Feed(html, self._live.act, self._unfinished, self._id)
                self._publish(self._feed._repr_mimebundle_(), self._id)
            return self._feed

    def show_again(self) -> None:
        self._publish(self.feed()._repr_mimebundle_(), self._id)

    def paint(self, parts: list[Html]) -> None:
        self.feed().patch(parts)

    def finish(self, turn: TurnState, notes: list[str]) -> None:
        for text in notes:
            turn.apply(Notice(f"The turn ended before this note was sent: {text}", "warning"))
        outputs: list[Saved] = [Static("")]
        try:
            outputs = turn.saved()
        finally:
            for place, output in enumerate(outputs):
                if isinstance(output, Display):
                    self._publish(output.bundle, output.id, metadata=output.metadata)
                elif output.text or output.records or (self._feed and not place):
                    self._show(place, output, update=bool(self._feed) and not place)
            if self._feed:
                self._feed.close()

    def correct(self, turn: TurnState, event: Event) -> None:
        """Redraw a finished turn when it is undone, or a later cell shows whether its answer holds."""
        if isinstance(event, Verdict | Undone) and turn.footer.finished:
            for place, output in enumerate(turn.saved()):
                if isinstance(output, Static) and self._shown.get(place, output) != output:
                    self._show(place, output, update=True)

    def _show(self, place: int, view: Static, *, update: bool) -> None:
        self._shown[place] = view
        self._publish(view._repr_mimebundle_(), f"{self._id}-{place}" if place else self._id, update)

    def _unfinished(self) -> Static:
        """What a notebook keeps if its kernel dies before the end."""
        text = "Dline is working. If the kernel has stopped, /history shows what was done."
        return Static(text, style.frame(style.muted(text), theme=self._theme))


def _note_form() -> Html:
    field = tag(
        "input",
        class_="dline-field",
        data_field="note",
        placeholder="Add a note. The model gets it at its next step.",
        aria_label="Note",
        style="flex:1;",
    )
    send = style.button("Send", "note", data_submit=True)
    return tag("div", field, send, data_form=True, style=style.ROW + "margin:6px 0 2px;")
