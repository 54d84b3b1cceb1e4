"""TeX in Markdown: finding it, and showing it."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from dline_jupyter.views.html import style
from dline_jupyter.views.html.tags import Html, tag

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

MAX_BLOCK_LINES = 60
DISPLAYED = re.compile(r"\$\$([^$]{1,4000})\$\$|\\\[((?:(?!\\\[).){1,4000}?)\\\]", re.DOTALL)
# Pandoc's rule for single dollars, under which "$5 or $6" is two prices. "Price ($)" is a unit.
# Straight after a word, as in "10$-20$" or R's "df$price", only a script or a command is maths: "CO$_2$".
INLINE = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?=\$[\^_\\]))"
    r"\$(?![\s)\],;/])([^$`\n]{1,1000})(?<![\s\\(\[])\$(?!\d)|\\\(((?:(?!\\\().){1,1000}?)\\\)"
)
# latex2mathml knows none of these, but it knows arrays.
ALIGNMENT = re.compile(r"\\(begin|end)\{(aligned|split|gathered|gather\*?|align\*?)\}")
# With these MathJax would link, load, restyle the page, or change the meaning of the notebook's other maths.
UNSAFE = re.compile(
    r"\\(href|url|style|class|cssId|data|require|bbox|unicode|mmlToken|includegraphics|setOptions|[gex]?def|let"
    r"|(re)?new(command|environment)|DeclareMathOperator)(?![A-Za-z])|url\s*\(|javascript:|\\[)\]]|`"
)
MATHML_TAGS = {
    "math", "menclose", "mfrac", "mi", "mn", "mo", "mover", "mpadded", "mphantom", "mroot", "mrow",
    "mspace", "msqrt", "mstyle", "msub", "msubsup", "msup", "mtable", "mtd", "mtext", "mtr", "munder",
    "munderover",
}  # fmt: skip
MATHML_ATTRIBUTES = {
    "accent", "columnalign", "display", "displaystyle", "fence", "form", "linethickness", "lspace",
    "mathvariant", "movablelimits", "rspace", "stretchy",
}  # fmt: skip


def plugin(parser: "MarkdownIt") -> None:
    """Adds `math` tokens, whose markup is "$" or "$$". Models write brackets as often as dollars."""
    parser.inline.ruler.before("escape", "math", _inline)
    parser.block.ruler.before("fence", "math", _block, {"alt": ["paragraph"]})


def html(tex: str, *, displayed: bool, live: bool) -> Html:
    """MathJax never visits a widget, and sanitisers drop MathML, so each form gets the other."""
    look = "display:block;margin:8px 0;overflow-x:auto;overflow-y:hidden;" if displayed else None
    if UNSAFE.search(tex):
        return tag("span", style.mono(tex), style=look)
    if live:
        return tag("span", _mathml(tex, displayed), style=look)
    delimited = rf"\[{tex}\]" if displayed else rf"\({tex}\)"
    return tag("span", delimited, class_="mathjax_process tex2jax_process", style=look)


@lru_cache(maxsize=256)
def _mathml(tex: str, displayed: bool) -> Html:
    import nh3
    from latex2mathml.converter import convert

    try:
        mathml = convert(ALIGNMENT.sub(_as_array, tex), display="block" if displayed else "inline")
    except Exception:  # its errors share no base class
        return style.mono(tex)
    return Html(nh3.clean(mathml, tags=MATHML_TAGS, attributes={"*": MATHML_ATTRIBUTES}))


def _as_array(match: re.Match[str]) -> str:
    columns = "{c}" if match[2].startswith("gather") else "{rlrlrl}"
    return rf"\{match[1]}{{array}}" + (columns if match[1] == "begin" else "")


def _inline(state: "StateInline", silent: bool) -> bool:
    for pattern, markup in ((DISPLAYED, "$$"), (INLINE, "$")):
        if match := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                token = state.push("math", "math", 0)
                token.content = (match[1] or match[2]).strip()
                token.markup = markup
            state.pos = match.end()
            return True
    return False


def _block(state: "StateBlock", first: int, end: int, silent: bool) -> bool:
    """Takes a formula on lines of its own, before a line such as "+ b" can start a list."""
    if not state.src.startswith(("$$", "\\["), state.bMarks[first] + state.tShift[first]):
        return False
    source = ""
    for line in range(first, min(end, first + MAX_BLOCK_LINES)):
        if state.isEmpty(line):
            break
        source += state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]] + "\n"
        if match := DISPLAYED.fullmatch(source.rstrip()):
            if not silent:
                token = state.push("math", "math", 0)
                token.content = (match[1] or match[2]).strip()
                token.markup = "$$"
                token.map = [first, line + 1]
                state.line = line + 1
            return True
    return False
