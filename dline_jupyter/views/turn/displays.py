"""What a call printed and displayed: text, tables and plots, in their order."""

import base64
import re
from dataclasses import dataclass
from typing import Any

from dline_jupyter.messages import Outcome, well_formed
from dline_jupyter.views.html import code, markdown, markup, style
from dline_jupyter.views.html.tags import Html, tag

MAX_HTML_CHARACTERS = 500_000
BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
HTML_TAGS = {
    "a", "b", "blockquote", "br", "caption", "code", "dd", "del", "details", "div", "dl", "dt", "em", "h1",
    "h2", "h3", "h4", "h5", "h6", "hr", "i", "li", "ol", "p", "pre", "s", "small", "span", "strong", "sub",
    "summary", "sup", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "u", "ul",
}  # fmt: skip
HTML_ATTRIBUTES = {"a": {"href"}, "td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}}
FRAME_CELL = markup.TABLE_CELL + "text-align:right;white-space:nowrap;"
HTML_STYLES = markup.STYLES | {
    "table": style.TABLE + "border:0;font-size:12px;",
    "th": FRAME_CELL + style.STRONG,
    "td": FRAME_CELL,
}
# Opens a long output scrolled to its end, where a traceback has its error and a command its verdict.
FROM_THE_END = "display:flex;flex-direction:column-reverse;"
SCRIPTED = "This output needs a script, so it is not shown. /code puts the code in a cell of your own."


@dataclass(frozen=True)
class Piece:
    html: Html
    markdown: str


def pieces(outcome: Outcome, *, live: bool) -> list[Piece]:
    """The output's text holds each display's plain form, so a rich form takes that place."""
    found: list[Piece | None] = []
    rest = outcome.text
    for bundle in outcome.displays:
        plain = str(bundle.get("text/markdown") or bundle.get("text/plain") or "")
        if rich := _rich(bundle, plain, live):
            if plain and plain + "\n" in rest:
                before, _, rest = rest.partition(plain + "\n")
                found.append(_printed(before))
            found.append(rich)
    found.append(_printed(rest, FROM_THE_END if outcome.is_error else ""))
    if not outcome.displays:
        found += [_picture(image.media_type, image.data, "Image") for image in outcome.images]
    colour = style.RED if outcome.is_error else style.AMBER
    tinted = f"background-color:{style.tint(colour, 0.08)};"
    found.append(_printed(outcome.stderr, FROM_THE_END + code.WRAPPED + tinted))
    return list(filter(None, found))


def _printed(text: str, more: str = "") -> Piece | None:
    return Piece(code.output(text, more), code.fenced(text, "text")) if text.strip() else None


def _rich(bundle: dict[str, Any], plain: str, live: bool) -> Piece | None:
    forms = {kind: well_formed(form) for kind, form in bundle.items() if isinstance(form, str)}
    for kind in ("image/png", "image/jpeg", "image/gif"):
        if kind in forms:
            return _picture(kind, forms[kind], plain)
    if svg := forms.get("image/svg+xml"):  # inside <img>, SVG runs and loads nothing
        return _picture("image/svg+xml", base64.b64encode(svg.encode()).decode(), plain)
    if 0 < len(html := forms.get("text/html", "")) <= MAX_HTML_CHARACTERS:
        return Piece(_padded(_sanitised(html)), code.fenced(plain, "text"))
    if 0 < len(source := forms.get("text/markdown") or forms.get("text/latex", "")) <= MAX_HTML_CHARACTERS:
        prose = markup.Prose(source)
        return Piece(_padded(prose.html(live)), markdown.of(prose))
    return None


def _picture(kind: str, data: str, label: str) -> Piece | None:
    if not (BASE64.fullmatch(data) and re.fullmatch(r"image/[a-z+]+", kind)):
        return None
    address = f"data:{kind};base64,{''.join(data.split())}"
    # Plots are drawn for white paper, and some leave their background clear.
    look = "display:block;max-width:100%;height:auto;margin:0;border-radius:4px;background-color:#ffffff;"
    image = tag("img", src=address, alt=label[:200] or "Image", style=look)
    return Piece(tag("div", image, style="padding:8px 12px;"), f"![Image]({address})")


def _padded(html: Html) -> Html:
    return tag("div", html, style="padding:8px 12px;overflow:auto;max-height:480px;font-size:13px;")


def _sanitised(html: str) -> Html:
    import nh3

    clean = nh3.clean(
        html,
        tags=HTML_TAGS,
        attributes=HTML_ATTRIBUTES,
        attribute_filter=lambda _, name, value: (
            None if name == "href" and not markup.LINK.match(value) else value
        ),
        set_tag_attribute_values={name: {"style": look} for name, look in HTML_STYLES.items()},
    )
    return Html(clean) if nh3.clean(clean, tags=set()).strip() else style.muted(SCRIPTED)
