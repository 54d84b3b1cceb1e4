"""A surface for content that grows. It sends only what changed, and can show another surface inside it."""

import logging
import re
import threading
from collections.abc import Callable, Sequence

import ipywidgets

from dline_jupyter.messages import Display, well_formed
from dline_jupyter.phrases import shared_length
from dline_jupyter.views.html import style
from dline_jupyter.views.html.static import FEED_PREFIX, Static
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.widgets.surface import Gesture, Surface

EMBED = re.compile(r'<div data-embed="(\w+)"')


class Feed(Surface):
    """The parts go into the element of `html` that has `data-parts`, and a guest into `data-guests`.

    A new element with `data-summon` is scrolled to, if the reader is looking at this widget.
    """

    def __init__(
        self, html: Html, on_action: Callable[[Gesture], object], static: Callable[[], Static], id: str
    ) -> None:
        self.greeted = threading.Event()  # a page shows this widget, and its messages get through
        self._lock = threading.RLock()
        self._parts: Sequence[Html] = ()
        self._patches = 0
        self._guest: Surface | None = None
        self._embedded: dict[int, ipywidgets.Output] = {}  # by the key of the display in each
        logging.getLogger("Comm").addFilter(_is_not_a_late_message)
        super().__init__(html, on_action, static, model_id=id)

    def patch(self, parts: Sequence[Html]) -> None:
        with self._lock:
            old, self._parts = self._parts, parts
            self._patches += 1
            # A page misses what is sent before it draws the widget, and some pages can't say that they have.
            if not self.greeted.is_set() and self._patches.bit_count() == 1:
                self._send_since(())
            elif old != parts:
                self._send_since(old)
            if self._embedded and old != parts:
                self._close_embedded(keeping={match[1] for part in parts if (match := EMBED.match(part))})

    def embed(self, display: Display) -> Html:
        """An element in which the page draws this output with its own renderers."""
        with self._lock:
            if display.key not in self._embedded:
                output = {"output_type": "display_data", "data": display.bundle, "metadata": display.metadata}
                self._embedded[display.key] = ipywidgets.Output(outputs=(output,), layout=self.layout)
            model_id = self._embedded[display.key].model_id
        return tag("div", data_embed=model_id, data_key=model_id)

    def call_roll(self) -> None:
        """Each page that still shows this widget answers with the action "here"."""
        self.send({"roll_call": True})

    def give_back(self, text: str) -> None:
        """Put text that was not sent back into the chat box's field."""
        self.send({"draft": well_formed(text)})

    def host(self, guest: Surface | None) -> None:
        """Take over a surface, in place of the last one. Its clicks then need no tap of their own."""
        with self._lock:
            if self._guest:
                self._guest.close()
            self._guest = guest
            if guest:
                guest.observe(lambda _: self._show_guest(), "html")
            self._show_guest()

    def close(self) -> None:
        if self._guest:
            self._guest.close()
            self._guest = None
        self._close_embedded(keeping=set())
        super().close()

    def act(self, action: Gesture, guest: str = "") -> None:
        if guest:
            if self._guest and guest == self._guest.model_id:
                self._guest.act(action)
        elif action.name == "ready":
            with self._lock:
                self.greeted.set()
                self._send_since(())
                self._show_guest()
            super().act(action)
        elif action.name == "dismiss":
            self.host(None)
        else:
            super().act(action)

    def _close_embedded(self, keeping: set[str]) -> None:
        for key, output in list(self._embedded.items()):
            if output.model_id not in keeping:
                self._embedded.pop(key).close()

    def _show_guest(self) -> None:
        html = Html()
        if guest := self._guest:
            keys = "\n".join(guest.relayed_keys)
            html = tag(
                "div",
                tag(
                    "div",
                    Html(guest.html),
                    data_guest=guest.model_id,
                    data_keys=keys,
                    data_focus=True,
                    tabindex=0,
                ),
                tag("div", style.button("Close", "dismiss"), style="text-align:right;margin-top:6px;"),
                data_key=guest.model_id,
                style="margin:8px 0;",
            )
        self.send({"guest": str(html)})

    def _send_since(self, old: Sequence[Html]) -> None:
        edits = [
            (index, *_edit(old[index] if index < len(old) else "", part))
            for index, part in enumerate(self._parts)
            if index >= len(old) or old[index] != part
        ]
        self.send({"whole": not old, "count": len(self._parts), "edits": edits})


def _is_not_a_late_message(record: logging.LogRecord) -> bool:
    """Each message that the tap delivered reaches the kernel again, when its widget may be closed."""
    return FEED_PREFIX not in record.getMessage()


def _edit(old: str, new: str) -> tuple[int, str]:
    """How much to keep, in JavaScript's UTF-16 units, and what follows it."""
    kept = str(old)[: shared_length(str(old), str(new))]
    return len(well_formed(kept).encode("utf-16-le")) // 2, well_formed(str(new)[len(kept) :])
