"""What a widget shows, as text."""

import html
import re
from typing import Any

from dline_jupyter.tools.cutting import clip

WIDGET_CHARACTERS = 4_000


def text_of(widget: Any) -> str:
    return clip(" ".join(_text(widget).split()), WIDGET_CHARACTERS)


def is_closed(widget: Any) -> bool:
    return getattr(widget, "comm", True) is None


def _text(widget: Any) -> str:
    name = type(widget).__name__
    if children := getattr(widget, "children", ()):
        return " ".join(map(_text, children))
    if name in ("HTML", "Label"):
        return html.unescape(re.sub(r"<[^<>]*>", " ", widget.value))
    if name.endswith("Progress"):
        return f"{widget.description} (bar at {widget.value:g} of {widget.max:g})"
    return repr(widget)
