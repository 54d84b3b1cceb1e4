"""The gist of one output: its text for the model, and its picture."""

import base64
import html
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dline_jupyter.messages import WIDGET_TYPE
from dline_jupyter.tools.displays import bokeh, figures, frames, plotly, vega, widgets

MAX_HTML_CHARACTERS = 300_000
MAX_LABELS = 100
JUST_A_NAME = re.compile(r"(?s)\s*(?:<.*>)?\s*")
UNREAD = re.compile(r"(?is)<(script|style)\b.*?(?:</\1\s*>|\Z)|(?<=[\"'])data:[^\"']{100,}")


@dataclass(frozen=True)
class Gist:
    text: str = ""
    picture: bytes | None = None
    caption: str = ""  # for a model that is not sent the picture
    is_rendering: bool = False  # the picture was made for the model alone, and another machine may make none
    data_digest: str = ""  # of a chart whose text only sums its data up


def of_object(source: object, bundle: Mapping[str, Any]) -> Gist | None:
    """For an object that says more than its output does. Call it at once, as the object may change."""
    if frames.is_pandas_frame(source):
        return Gist(repr(source))
    if not figures.is_figure(source):
        return None
    caption = ""
    with suppress(Exception):  # an artist of some other library's
        caption = str(figures.read(source))
    picture = _picture(bundle) or figures.picture(source)
    return Gist(str(bundle.get("text/plain", "")), picture, caption)


def of_bundle(bundle: Mapping[str, Any], source: object = None, *, rendering: bool = True) -> Gist:
    """`source` is the object that was displayed, where that is known."""
    if WIDGET_TYPE in bundle:
        shown = widgets.text_of(source) if source is not None else bundle.get("text/plain", "")
        return Gist(f"[Widget, shown to the user] {shown}")
    if chart := _chart(bundle, rendering):
        return chart
    if bokeh.is_scaffolding(bundle):
        return Gist("[Bokeh was loaded.]" if "application/javascript" in bundle else "")
    picture = _picture(bundle)
    if picture is not None:
        return Gist(str(bundle.get("text/markdown") or bundle.get("text/plain", "")), picture)
    kinds = ", ".join(kind for kind in bundle if kind != "text/plain")
    return Gist(_text(bundle) or f"[An output with no text was shown to the user: {kinds}]")


def _chart(bundle: Mapping[str, Any], rendering: bool) -> Gist | None:
    for library in (plotly, vega, bokeh):
        # What can't be read as a chart is still told as whatever else it is.
        with suppress(LookupError, TypeError, ValueError, AttributeError, OSError):
            if specification := library.specification(bundle):
                chart = library.read(specification)
                picture = _picture(bundle)
                if rendering and not picture:
                    with suppress(Exception):  # a renderer can fail in any way, and the text is enough
                        picture = library.picture(specification)
                return Gist(str(chart), picture, is_rendering=True, data_digest=chart.digest())
    return None


def _picture(bundle: Mapping[str, Any]) -> bytes | None:
    for kind in ("image/png", "image/jpeg", "image/gif"):
        if kind in bundle:
            try:
                return base64.b64decode(bundle[kind])
            except (ValueError, TypeError):
                return b""
    return None


def _text(bundle: Mapping[str, Any]) -> str:
    plain = str(bundle.get("text/plain", ""))
    plain = "" if JUST_A_NAME.fullmatch(plain) else plain
    page = str(bundle.get("text/html", ""))
    if markdown := bundle.get("text/markdown"):
        return str(markdown)
    # Several lines are a rendering in their own right. scikit-learn's HTML is mostly its manual.
    if "\n" in plain.strip() or "sk-top-container" in page:
        return plain
    if page and (text := _as_markdown(page)):
        return text
    if svg := bundle.get("image/svg+xml"):
        labels = re.findall(r"<(?:text|tspan|title)\b[^<>]*>([^<>]+)<", str(svg))[:MAX_LABELS]
        return f"[SVG picture, shown to the user] {html.unescape(' | '.join(labels))}".strip()
    for kind, form in bundle.items():
        if kind.endswith("json") and form:
            return json.dumps(form, ensure_ascii=False)
    return plain or str(bundle.get("text/latex", ""))


def _as_markdown(page: str) -> str:
    from markdownify import markdownify

    page = UNREAD.sub("", page)
    try:
        text = markdownify(page[:MAX_HTML_CHARACTERS], escape_underscores=False, escape_asterisks=False)
    except RecursionError:
        text = re.sub(r"<[^<>]*>", " ", page[:MAX_HTML_CHARACTERS])
    return str(text).strip() + ("\n[… the rest is left out]" if len(page) > MAX_HTML_CHARACTERS else "")
