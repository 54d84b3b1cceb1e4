"""Showing a turn or a compaction wherever it was started: in a cell, the chat box or a terminal."""

import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from dline_jupyter.events import Event, Verdict
from dline_jupyter.kernel.host import IPythonHost
from dline_jupyter.kernel.output import publisher
from dline_jupyter.kernel.tap import has_page, overhearing, tap
from dline_jupyter.session.run import Run
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import style
from dline_jupyter.views.html.static import FEED_PREFIX, Static
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.turn.live import Live, Stage
from dline_jupyter.views.turn.state import TurnState

if TYPE_CHECKING:
    from dline_jupyter.views.widgets.feed import Feed

T = TypeVar("T")


def watch(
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
        stack.callback(stage.finish, turn)
        if is_watched:
            live = Live(turn, stage, run.cancel, open_status, host.client())
            stack.callback(live.presence.spare_later_cells, host.shell.kernel)
            stack.enter_context(overhearing(live.presence.overhear))
            stack.enter_context(stage.attending(live))
            stack.enter_context(host.asking(live.ask))
            stack.enter_context(live.painting())
        return run.result()


class Output:
    """A cell's output: a widget from the first paint on, and in the end the static form in its place."""

    def __init__(self, host: IPythonHost, theme: str) -> None:
        self.cell = host.cell()
        self._publish = publisher(host.shell)
        self._theme = theme
        self._id = FEED_PREFIX + uuid.uuid4().hex
        self._opening = threading.Lock()
        self._feed: Feed | None = None

    def attending(self, live: Live) -> AbstractContextManager[None]:
        self._live = live
        return tap(self._id, lambda data: self.feed().receive(data.get("content", {})))

    def feed(self) -> "Feed":
        with self._opening:
            if self._feed is None:
                from dline_jupyter.views.widgets.feed import Feed

                html = style.frame(
                    tag("div", data_parts=True), tag("div", data_guests=True), theme=self._theme
                )
                self._feed = Feed(html, self._live.act, self._unfinished, self._id)
                self._publish(self._feed._repr_mimebundle_(), self._id)
            return self._feed

    def show_again(self) -> None:
        self._publish(self.feed()._repr_mimebundle_(), self._id)

    def paint(self, parts: list[Html]) -> None:
        self.feed().patch(parts)

    def finish(self, turn: TurnState) -> None:
        static = Static("")
        try:
            static = turn.static() or static
        finally:
            if self._feed:
                self._publish(static._repr_mimebundle_(), self._id, update=True)
                self._feed.close()
            elif static.text or static.records:
                self._publish(static._repr_mimebundle_(), self._id)

    def correct(self, turn: TurnState, event: Event) -> None:
        """Redraw a finished turn when a later cell shows whether its answer holds."""
        if isinstance(event, Verdict) and turn.footer.finished and (static := turn.static()):
            self._publish(static._repr_mimebundle_(), self._id, update=True)

    def _unfinished(self) -> Static:
        """What a notebook keeps if its kernel dies before the end."""
        text = "Dline is working. If the kernel has stopped, /history shows what was done."
        return Static(text, style.frame(style.muted(text), theme=self._theme))
