"""A model's Markdown as HTML that can't run, load or hide anything."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from dline_jupyter.views.html import code, maths, style
from dline_jupyter.views.html.static import printable
from dline_jupyter.views.html.tags import Html, join, tag

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
MAX_NESTING = 40  # a run of brackets takes time in proportion to this

HEADING = "font-weight:600;line-height:1.3;margin:16px 0 6px;font-size:"
LIST = "margin:6px 0;padding-left:24px;"
TABLE_CELL = "padding:4px 12px;border:0;border-bottom:" + style.LINE + ";"
STYLES = {
    "p": "margin:8px 0;",
    "h1": HEADING + "19px;",
    "h2": HEADING + "16px;",
    **dict.fromkeys(("h3", "h4", "h5", "h6"), HEADING + "14px;"),
    "ul": LIST,
    "ol": LIST,
    "li": "margin:2px 0;",
    "blockquote": "margin:8px 0;padding:0 12px;border-left:3px solid rgba(128,134,144,0.35);opacity:0.85;",
    "hr": f"margin:14px 0;border:0;border-top:{style.LINE};height:0;",
    "a": f"color:{style.ACCENT};text-decoration:underline;",
    "strong": style.STRONG,
    "table": style.TABLE + "border:0;",
    "tr": style.TABLE_ROW,
    "thead": "border:0;",
    "th": TABLE_CELL + style.STRONG,
    "td": TABLE_CELL,
}
SIDEWAYS = "overflow-x:auto;margin:8px 0;"


class ProseBlock:
    """One top-level block, such as a paragraph or a list. It is rendered at most once in each form."""

    def __init__(self, tokens: Sequence["Token"]) -> None:
        self.tokens = tokens
        self._rendered: dict[bool, Html] = {}

    @cached_property
    def _has_maths(self) -> bool:
        return any(part.type == "math" for token in self.tokens for part in token.children or (token,))

    def html(self, live: bool) -> Html:
        live = live and self._has_maths
        if live not in self._rendered:
            parser = _parser()
            html = Html(parser.renderer.render(self.tokens, parser.options, {"live": live}))
            self._rendered[live] = tag("div", html, style=SIDEWAYS) if self.tokens[0].tag == "table" else html
        return self._rendered[live]


class Prose:
    """Markdown that may still be growing. One thread may append while another renders."""

    def __init__(self, text: str = "") -> None:
        self.pieces = [text] if text else []
        self._pieces_read = 0
        self._settled: list[ProseBlock] = []
        self._tail = ""
        self._tail_blocks: list[ProseBlock] = []

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def blocks(self) -> list[ProseBlock]:
        """Only the text after the last block that can no longer change is parsed again."""
        if fresh := self.pieces[self._pieces_read :]:
            self._pieces_read += len(fresh)
            self._tail += printable("".join(fresh))
            self._parse_tail()
        return self._settled + self._tail_blocks

    def html(self, live: bool = False) -> Html:
        return join(block.html(live) for block in self.blocks())

    def _parse_tail(self) -> None:
        blocks = self._tail_blocks = list(_split(_parser().parse(self._tail)))
        lines = self._tail.split("\n")
        for index in range(len(blocks) - 1, 0, -1):
            first = (blocks[index].tokens[0].map or [0])[0]
            # An unfinished first line may yet turn out to continue the block before it, as "1" becomes "1.".
            if 0 < first < len(lines) - 1 and not lines[first - 1].strip():
                self._settled += blocks[:index]
                self._tail = "\n".join(lines[first:])
                self._tail_blocks = blocks[index:]
                return


def _split(tokens: list["Token"]) -> Iterator[ProseBlock]:
    start = 0
    for index, token in enumerate(tokens):
        for part in (token, *(token.children or ())):
            if part.nesting >= 0 and part.tag in STYLES:
                aligned = part.attrs.get("style", "text-align:left") if part.tag in ("th", "td") else ""
                part.attrs["style"] = f"{STYLES[part.tag]}{aligned}"
            if part.type == "link_open":
                part.attrs.update(target="_blank", rel="noopener noreferrer")
        if token.level == 0 and token.nesting <= 0:
            yield ProseBlock(tokens[start : index + 1])
            start = index + 1


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(LINK.match(url))

    # A reference's definition would be hidden, and could change a block that is already settled.
    parser = (
        Parser("js-default", {"breaks": True, "maxNesting": MAX_NESTING})
        .disable("reference")
        .use(maths.plugin)
    )
    parser.inline.ruler.before("escape", "line_break", _line_break)
    for kind in ("fence", "code_block", "code_inline", "image", "math"):
        parser.add_render_rule(kind, _render)
    return parser


def _line_break(state: "StateInline", silent: bool) -> bool:
    """The one tag that is read, because a table's cell has no other way to break a line."""
    if match := LINE_BREAK.match(state.src, state.pos, state.posMax):
        if not silent:
            state.push("hardbreak", "br", 0)
        state.pos = match.end()
    return bool(match)


def _render(_renderer: object, tokens: Sequence["Token"], index: int, _options: object, env: Any) -> str:
    token = tokens[index]
    match token.type:
        case "math":
            html = maths.html(token.content, displayed=token.markup == "$$", live=env["live"])
        case "code_inline":
            html = style.mono(token.content)
        case "image":  # loading it would tell its server whatever the address holds
            link = {"href": token.attrs["src"], "target": "_blank", "rel": "noopener noreferrer"}
            html = tag("a", image_label(token), style=STYLES["a"], **link)
        case _:
            source = code.block(token.content.removesuffix("\n"), language(token))
            html = tag("div", source, style=f"margin:8px 0;border-radius:6px;background-color:{style.WASH};")
    return str(html)  # added to a plain string, Html would escape it


def language(token: "Token") -> str:
    return token.info.strip().partition(" ")[0]


def image_label(token: "Token") -> str:
    return f"Image: {token.content}" if token.content else "Image"
