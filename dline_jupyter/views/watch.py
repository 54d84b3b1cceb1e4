"""Showing a turn or a compaction wherever it was started: in a cell, the chat box or a terminal."""

import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from dline_jupyter.agent.session import Session
from dline_jupyter.kernel.host import IPythonHost
from dline_jupyter.kernel.output import publisher
from dline_jupyter.kernel.tap import has_page, overhearing, tap
from dline_jupyter.views import style
from dline_jupyter.views.html import Html, tag
from dline_jupyter.views.live import Live, Stage
from dline_jupyter.views.turn import Turn
from dline_jupyter.views.view import FEED_PREFIX, Static

if TYPE_CHECKING:
    from dline_jupyter.views.feed import Feed

# The chat box sets this while it runs what was typed into it.
chosen_stage: ContextVar[Stage | None] = ContextVar("chosen_stage", default=None)


@contextmanager
def watching(session: Session, host: IPythonHost, open_status: Callable[[], object]) -> Iterator[None]:
    """Show what the session does within the block."""
    if not has_page(host.shell):
        from dline_jupyter.views.terminal import Terminal

        with session.events.listening((terminal := Terminal(session.settings, sys.stdout)).apply):
            try:
                yield
            finally:
                terminal.end_line()
        return

    turn = Turn(session.settings)
    stage = chosen_stage.get() or Output(host, session.settings.theme)
    with ExitStack() as stack:
        stack.callback(stage.finish, turn)
        stack.enter_context(session.events.listening(turn.apply))
        # nbclient and papermill take no input. Nobody is watching, and they would save the widget's state.
        if chosen_stage.get() or host.can_click():
            live = Live(turn, stage, open_status, host.client())
            stack.callback(live.presence.spare_later_cells, host.shell.kernel)
            stack.enter_context(overhearing(live.presence.overhear))
            stack.enter_context(stage.attending(live))
            stack.enter_context(host.asking(live.ask))
            stack.enter_context(live.painting())
        yield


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
                from dline_jupyter.views.feed import Feed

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

    def finish(self, turn: Turn) -> None:
        static = Static("")
        try:
            static = turn.static() or static
        finally:
            if self._feed:
                self._publish(static._repr_mimebundle_(), self._id, update=True)
                self._feed.close()
            elif static.text:
                self._publish(static._repr_mimebundle_())

    def _unfinished(self) -> Static:
        """What a notebook keeps if its kernel dies before the end."""
        text = "Dline is working. If the kernel has stopped, /history shows what was done."
        return Static(text, style.frame(style.muted(text), theme=self._theme))
