"""The one widget. It shows HTML that Python rendered, and relays what the user does.

In the HTML:
- `data-action="name"` sends `Gesture(name, value)`. A field sends its value as it is typed, dragged or ticked
  ("true" or "false"). Anything else sends its `data-value` when clicked.
  With `data-settled`, a field waits for Enter or blur. A `data-filter` field takes typing from anywhere.
- `data-field="name"` marks a field that stays in the page until an action in the same `data-form` element
  sends it as the value and empties it. Enter in the field clicks that form's `data-submit`.
- `data-key="id"` keeps an element's identity when its neighbours come and go.
- `data-embed="id"` holds a view of the widget with that id.
- `data-reveal` scrolls an element into view within its scrolling parent, and `data-focus` focuses a new one.

New HTML is merged into the page, so focus, a drag, scrolling and open <details> survive it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import anywidget
import traitlets

from dline_jupyter.messages import WIDGET_TYPE, well_formed
from dline_jupyter.views.html.static import Bundle, Static
from dline_jupyter.views.html.tags import Html


@dataclass(frozen=True)
class Gesture:
    """A `data-action`; or "key" with one of the surface's `keys`; or news of a page's view.

    That is "ready" when it is first shown, "here" at a roll call, and "gone" if it closes during a turn.
    """

    name: str
    value: str = ""


class Surface(anywidget.AnyWidget):
    """A live view. `static` gives the form that goes in the same bundle, for readers without a kernel."""

    _esm = files(__package__).joinpath("surface.js").read_text(encoding="utf-8")
    _css = files(__package__).joinpath("surface.css").read_text(encoding="utf-8")

    html = traitlets.Unicode().tag(sync=True)
    # As KeyboardEvent.key names them. In a text field, characters and ←/→ within its text stay the field's.
    relayed_keys = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def __init__(
        self,
        html: Html,
        on_action: Callable[[Gesture], object],
        static: Callable[[], Static],
        keys: Sequence[str] = (),
        **widget: Any,
    ) -> None:
        self._on_action = on_action
        self.static = static
        self._heard: dict[str, int] = {}
        super().__init__(html=well_formed(str(html)), relayed_keys=list(keys), **widget)
        self.on_msg(lambda _widget, content, _buffers: self.receive(content))

    def show(self, html: Html) -> None:
        self.html = well_formed(str(html))

    def when_over(self, callback: Callable[[], None]) -> None:
        """Call this once the view has been shown. One that ends by itself will then call `callback`."""

    def follow_conversation(self) -> None:
        """Called after each prompt and command. Most views are of one moment, and do nothing."""

    def close(self) -> None:
        if self.comm is not None:
            self.layout.close()  # a widget of its own, which ipywidgets would leave open
        super().close()

    def receive(self, content: dict[str, Any]) -> None:
        """Act on a page's message, once: one that a tap delivered comes again when the kernel is free."""
        if "page" in content:
            if content["number"] <= self._heard.get(content["page"], 0):
                return
            self._heard[content["page"]] = content["number"]
        self.act(Gesture(str(content.get("name")), str(content.get("value", ""))), content.get("guest", ""))

    def act(self, action: Gesture, guest: str = "") -> None:
        self._on_action(action)

    def _repr_mimebundle_(self, **kwargs: Any) -> Bundle:  # type: ignore[override]
        view = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        return {**self.static()._repr_mimebundle_(), WIDGET_TYPE: view}
