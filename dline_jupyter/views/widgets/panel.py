"""What the grid, the sliders and the dialog share: a card that is drawn again after each action."""

import threading
from collections.abc import Iterable, Sequence

from dline_jupyter import interrupts
from dline_jupyter.errors import DlineError
from dline_jupyter.session.report import Report
from dline_jupyter.settings import Dline
from dline_jupyter.settings.schema import NAMES
from dline_jupyter.views.html import blocks, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.widgets.surface import Gesture, Surface


class Panel(Surface):
    """A card that draws itself from the report, and again when the settings that it is `following` change.

    Actions may come from any thread. An expected failure is shown in the card, until the next action.
    """

    _drawing = threading.RLock()  # one for all, because an action in one panel redraws the others

    def __init__(self, report: Report, following: Dline | None = None, keys: Sequence[str] = ()) -> None:
        self.report = report
        self.outcome: Block | None = None  # of the last action, for `content` to place
        self._acting = False
        self._following = following
        super().__init__(self._html(), self._handle, self._still, keys)
        if following:
            following.observe(self._follow, NAMES)

    def content(self, *, live: bool) -> Block:
        raise NotImplementedError

    def respond(self, action: Gesture) -> None:
        raise NotImplementedError

    def _handle(self, action: Gesture) -> None:
        if action.name == "ready":
            return
        with interrupts.handled(), self._drawing:
            self.outcome = None
            self._acting = True
            try:
                self.respond(action)
            except DlineError as error:
                self.outcome = blocks.warning(str(error), style.RED)
            finally:
                self._acting = False
            self.show(self._html())

    def save(self, settings: Dline, names: Iterable[str]) -> None:
        said = settings.save(names)
        settings.refresh()
        saved = style.callout(style.GREEN, "✓", said)
        self.outcome = Block(tag("div", saved, role="status"))

    def redraw(self) -> None:
        with self._drawing:
            self.show(self._html())

    def close(self) -> None:
        if self._following:
            self._following.unobserve(self._follow, NAMES)
            self._following = None
        super().close()

    def _follow(self, _change: object) -> None:
        if not self._acting:
            self.outcome = None
            self.redraw()

    def _html(self) -> Html:
        return blocks.framed(self._block(live=True), self.report.theme)

    def _still(self) -> Static:
        with self._drawing:
            return blocks.static(self._block(live=False), self.report.theme)

    def _block(self, *, live: bool) -> Block:
        try:
            return self.content(live=live)
        except DlineError as error:
            return blocks.warning(str(error), style.RED)
