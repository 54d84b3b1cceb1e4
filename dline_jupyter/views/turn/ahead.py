"""The card of a summary that is written after its turn has ended, while the user reads."""

import threading
import time
from collections.abc import Callable

from dline_jupyter.compaction.preparation import Preparation
from dline_jupyter.concurrency import Cancel
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import style
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Html
from dline_jupyter.views.turn.state import TurnState
from dline_jupyter.views.turn.summary import READY
from dline_jupyter.views.widgets.surface import Gesture, Surface

PAINT_SECONDS = 0.25
LEAST_SECONDS = 1  # a widget that closes before the page has drawn it is an error there
UNDER_WAY = "A summary was being written here, for the next compaction."


class AheadCard(Surface):
    """The kernel is idle, so its Cancel button needs no tap."""

    def __init__(self, preparation: Preparation, settings: Dline) -> None:
        self._preparation = preparation
        self._state = TurnState(settings)
        preparation.follow(self._state.apply)
        super().__init__(self._html(), self._act, self._still)

    def when_over(self, callback: Callable[[], None]) -> None:
        """Keep the card up to date, and call this once the summary has ended."""

        def keep_painting() -> None:
            earliest_end = time.monotonic() + LEAST_SECONDS
            while self._preparation.is_running:
                self._preparation.wait(PAINT_SECONDS, Cancel())
                self.show(self._html())
            time.sleep(max(0, earliest_end - time.monotonic()))
            callback()

        threading.Thread(target=keep_painting, name="dline-painter", daemon=True).start()

    def _html(self) -> Html:
        return style.frame(self._state.live(lambda _: Html()), theme=self._state.settings.theme)

    def _act(self, action: Gesture) -> None:
        if action.name == "cancel":
            self._state.cancel_summary()

    def _still(self) -> Static:
        text = READY if self._preparation.written else UNDER_WAY
        if self._preparation.error:
            text = f"No summary was prepared. {self._preparation.failure}"
        return Static(text, style.frame(style.muted(text), theme=self._state.settings.theme))
