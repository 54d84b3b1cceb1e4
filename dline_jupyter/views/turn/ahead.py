"""The card of a summary that is written after its turn has ended, while the user reads."""

import threading
import time
from collections.abc import Callable

from dline_jupyter.compaction.preparation import Preparation
from dline_jupyter.events import CompactionFailed, Event, SummaryWritten
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import style
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Html
from dline_jupyter.views.turn.state import TurnState
from dline_jupyter.views.turn.summary import READY
from dline_jupyter.views.widgets.surface import Gesture, Surface

PAINT_SECONDS = 0.25
UNDER_WAY = "A summary was being written here, for the next compaction."


class AheadCard(Surface):
    """The kernel is idle, so its Cancel button needs no tap."""

    def __init__(self, preparation: Preparation, settings: Dline) -> None:
        self._state = TurnState(settings)
        self._ending = ""  # what stands in its place in the end
        self._on_end: Callable[[], None] = lambda: None
        self._painted_at = 0.0
        self._ending_lock = threading.Lock()
        super().__init__(Html(), self._act, self._still)
        preparation.follow(self._hear)
        self._paint()

    def when_over(self, callback: Callable[[], None]) -> None:
        with self._ending_lock:
            self._on_end = callback
            is_over = self._ending
        if is_over:
            callback()

    def _hear(self, event: Event) -> None:
        self._state.apply(event)
        is_last = isinstance(event, SummaryWritten | CompactionFailed)
        if is_last or time.monotonic() - self._painted_at > PAINT_SECONDS:
            self._paint()
        if is_last:
            with self._ending_lock:
                self._ending = (
                    f"No summary was prepared. {event.reason}"
                    if isinstance(event, CompactionFailed)
                    else READY
                )
                callback = self._on_end
            callback()

    def _paint(self) -> None:
        self._painted_at = time.monotonic()
        self.show(style.frame(self._state.live(lambda _: Html()), theme=self._state.settings.theme))

    def _act(self, action: Gesture) -> None:
        if action.name == "cancel":
            self._state.cancel_summary()

    def _still(self) -> Static:
        text = self._ending or UNDER_WAY
        return Static(text, style.frame(style.muted(text), theme=self._state.settings.theme))
