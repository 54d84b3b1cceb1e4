"""Code, diffs and printed output, as HTML and as Markdown."""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from dline_jupyter.kernel.invisible import labelled
from dline_jupyter.views.html import style
from dline_jupyter.views.html.static import printable
from dline_jupyter.views.html.tags import Child, Html, join, tag

if TYPE_CHECKING:
    from pygments.lexer import Lexer

# Pygments takes about 50 ms for this much, and a block that streams in is coloured again on each repaint.
HIGHLIGHTED_CHARACTERS = 20_000

PRE = (
    f"{style.MONO}line-height:1.55;margin:0;padding:8px 12px;border:0;color:inherit;"
    "background-color:transparent;word-break:normal;"
)
SCROLLED = "white-space:pre;overflow:auto;"
WRAPPED = "white-space:pre-wrap;overflow-wrap:break-word;"

TOKEN_STYLES = {
    "Token.Comment": f"color:{style.GREY};font-style:italic",
    "Token.Keyword": f"color:{style.VIOLET}",
    "Token.Operator.Word": f"color:{style.VIOLET}",
    "Token.Literal.String": f"color:{style.GREEN}",
    "Token.Literal.Number": f"color:{style.AMBER}",
    "Token.Name.Builtin": f"color:{style.TEAL}",
    "Token.Name.Class": f"color:{style.BLUE}",
    "Token.Name.Decorator": f"color:{style.BLUE}",
    "Token.Name.Function": f"color:{style.BLUE}",
    "Token.Name.Tag": f"color:{style.BLUE}",
}
DIFF_STYLES = {
    "+": f"background-color:{style.tint(style.GREEN, 0.16)};",
    "-": f"background-color:{style.tint(style.RED, 0.14)};",
    "@": style.MUTED,
}


def block(source: str, language: str, more: str = "") -> Html:
    """Code whose text in the page is exactly `source`."""
    if language == "diff":
        return tag("pre", _diff(source), style=f"{PRE}{WRAPPED}padding:6px 0;{more}")
    # A parser drops a newline that comes straight after <pre>.
    text = tag("span", _highlighted(source, language))
    return tag("pre", text, class_="dline-code", style=PRE + WRAPPED + more)


def exact(source: str, language: str) -> Html:
    """Code to be approved: none of it is out of sight, and no character is invisible or reorders others."""
    return revealed(block(source, language, "unicode-bidi:bidi-override;direction:ltr;"))


def in_order(html: Html) -> Html:
    """HTML whose direction controls are still in its text, for copying, but reorder nothing."""
    return Html(
        re.sub("[\u202a-\u202e\u2066-\u2069]+", r'<span style="display:none">\g<0></span>', str(html))
    )


def revealed(html: Html) -> Html:
    """HTML in which each invisible character is replaced by a label."""
    return Html(labelled(str(html), _label))


def output(text: str, more: str = "") -> Html:
    """What a program printed, with each progress bar as it ended."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.strip("\n").split("\n"))
    return tag("pre", printable("\n".join(lines)), style=f"{PRE}{SCROLLED}max-height:320px;{more}")


def fenced(source: str, language: str = "") -> str:
    """A Markdown code block that nothing in `source` can close."""
    fence = "`" * max(3, longest_backticks(source) + 1)
    name = language if re.fullmatch(r"[\w+#.-]+", language) else ""
    return "\n".join((fence + name, printable(source).rstrip("\n"), fence))


def longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _label(character: str) -> str:
    return style.badge(f"U+{ord(character):04X}", style.RED, unicodedata.name(character, "control character"))


def _diff(source: str) -> Child:
    lines = source.removesuffix("\n").split("\n")
    if len(lines) > 2 and lines[0].startswith("--- ") and lines[1].startswith("+++ "):
        del lines[:2]  # the card's title names the file
    return (
        tag("span", "\n".join(run), "\n", style=f"display:block;padding:0 12px;{look}")
        for look, run in groupby(lines, lambda line: DIFF_STYLES.get(line[:1], ""))
    )


def _highlighted(source: str, language: str) -> Html:
    lexer = _lexer(language.lower()) if len(source) <= HIGHLIGHTED_CHARACTERS else None
    if lexer is None:
        return join(source)
    # Lexers expect a last newline. Slicing `source` by their offsets leaves it out again.
    tokens = list(lexer.get_tokens_unprocessed(source + "\n"))
    if "".join(text for _, _, text in tokens) != source + "\n":
        return join(source)
    runs = []
    start = 0
    for look, run in groupby(tokens, lambda token: _look(token[1])):
        end = start + sum(len(text) for _, _, text in run)
        runs.append(tag("span", source[start:end], style=look) if look else source[start:end])
        start = end
    return join(runs)


@lru_cache(maxsize=512)
def _look(kind: object) -> str:
    return next((look for name, look in TOKEN_STYLES.items() if str(kind).startswith(name)), "")


@lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    if language in ("", "text"):
        return None
    from pygments import lexers
    from pygments.util import ClassNotFound

    # Pygments 3 renamed it, and Colab has Pygments 2.
    find = getattr(lexers, "get_lexer_by_alias", None) or lexers.get_lexer_by_name
    try:
        return find(language)
    except ClassNotFound:
        return None
