"""What the grid, the sliders and the dialog share: a card that is drawn again after each action."""

import threading
from collections.abc import Iterable, Sequence

from dline_jupyter import folders, interrupts
from dline_jupyter.agent.session import Session
from dline_jupyter.errors import DlineError
from dline_jupyter.settings import NAMES
from dline_jupyter.views import blocks, style
from dline_jupyter.views.blocks import Block
from dline_jupyter.views.html import Html, tag
from dline_jupyter.views.surface import Action, Surface
from dline_jupyter.views.view import Static


class Panel(Surface):
    """Actions may come from any thread. An expected failure is shown in the card, until the next action."""

    follows_settings = True
    _drawing = threading.RLock()  # one for all, because an action in one panel redraws the others

    def __init__(self, session: Session, keys: Sequence[str] = ()) -> None:
        self.session = session
        self.outcome: Block | None = None  # of the last action, for `content` to place
        self._acting = False
        self._following = False
        super().__init__(self._html(), self._handle, self._still, keys)
        if self.follows_settings:
            session.settings.observe(self._follow, NAMES)
            self._following = True

    def content(self, *, live: bool) -> Block:
        raise NotImplementedError

    def respond(self, action: Action) -> None:
        raise NotImplementedError

    def _handle(self, action: Action) -> None:
        if action.name == "ready":
            return
        with interrupts.handled(), self._drawing:
            self.outcome, self._acting = None, True
            try:
                self.respond(action)
            except DlineError as error:
                self.outcome = blocks.warning(str(error), style.RED)
            finally:
                self._acting = False
            self.show(self._html())

    def save(self, names: Iterable[str]) -> None:
        self.session.settings.save(names)
        self.session.settings.refresh()
        saved = style.callout(style.GREEN, "✓", f"Saved to {folders.config_file()}")
        self.outcome = Block(tag("div", saved, role="status"))

    def close(self) -> None:
        if self._following:
            self.session.settings.unobserve(self._follow, NAMES)
            self._following = False
        super().close()

    def _follow(self, _change: object) -> None:
        if not self._acting:
            with self._drawing:
                self.outcome = None
                self.show(self._html())

    def _html(self) -> Html:
        return blocks.framed(self._block(live=True), self.session.settings.theme)

    def _still(self) -> Static:
        with self._drawing:
            return blocks.static(self._block(live=False), self.session.settings.theme)

    def _block(self, *, live: bool) -> Block:
        try:
            return self.content(live=live)
        except DlineError as error:
            return blocks.warning(str(error), style.RED)
