"""The Markdown form of a view.

Other renderers allow raw HTML and remote images, so a model's Markdown is never passed on. It is written
again from what our parser understood, with everything else escaped.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from dline_jupyter.views.html import code, markup, maths
from dline_jupyter.views.html.static import printable

if TYPE_CHECKING:
    from markdown_it.token import Token

# A last "!" would make an image of the link that follows it.
SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|<|&(?=#?\w+;)|!\Z", re.MULTILINE)
ENTITIES = {"<": "&lt;", "&": "&amp;", "[": "&#91;", "`": "&#96;"}
RULES = {"text-align:right": "--:", "text-align:center": ":-:"}


def text(plain: str) -> str:
    """Text that stays text."""
    return SPECIAL.sub(lambda match: ENTITIES.get(match[0], "\\" + match[0]), printable(plain))


def line(plain: str) -> str:
    return text(" ".join(plain.split()))


def of(prose: markup.Prose) -> str:
    return paragraphs(part for block in prose.blocks() for part in _blocks(iter(block.tokens)))


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _blocks(tokens: Iterator["Token"]) -> Iterator[str]:
    """Each block up to the token that closes the present one."""
    for token in tokens:
        if token.nesting < 0:
            return
        inner = list(_blocks(tokens)) if token.nesting else []
        match token.type:
            case "inline":
                yield _inline(token.children or ())
            case "fence" | "code_block":
                yield code.fenced(token.content, markup.language(token))
            case "math":
                yield _maths(token)
            case "hr":
                yield "---"
            case "heading_open":
                yield "#" * int(token.tag[1]) + " " + "".join(inner).replace("\n", " ")
            case "blockquote_open":
                yield "> " + paragraphs(inner).replace("\n", "\n> ")
            case "list_item_open":
                marker = f"{token.info}{token.markup} "
                yield marker + paragraphs(inner).replace("\n", "\n" + " " * len(marker))
            case "th_open" | "td_open":
                yield re.sub(r"(?<!\\)\|", r"\\|", "".join(inner)).replace("  \n", "<br>")
                if token.tag == "th":
                    yield RULES.get(str(token.attrs["style"]).rpartition(";")[2], "---")
            case "tr_open":
                yield "\0".join(inner)
            case "thead_open":
                cells = inner[0].split("\0")
                yield f"| {' | '.join(cells[::2])} |\n| {' | '.join(cells[1::2])} |"
            case "tbody_open":
                yield "\n".join("| " + row.replace("\0", " | ") + " |" for row in inner)
            case _:
                yield "\n".join(inner)


def _inline(tokens: Sequence["Token"]) -> str:
    written = []
    addresses = []
    for token in tokens:
        match token.type:
            case "text" if token.content:
                written.append(text(token.content) or " ")  # two code spans must never touch
            case "code_inline":
                written.append(_code(token.content))
            case "softbreak" | "hardbreak":
                written.append("  \n")
            case "link_open":
                addresses.append(_address(token, "href"))
                written.append("[")
            case "link_close":
                written.append(f"]({addresses.pop()})")
            case "image":
                written.append(f"[{line(markup.image_label(token))}]({_address(token, 'src')})")
            case "math":
                written.append(_maths(token))
            case _:
                written.append(token.markup)
    return "".join(written)


def _address(token: "Token", attribute: str) -> str:
    return str(token.attrs[attribute]).replace("(", "%28").replace(")", "%29")


def _code(source: str) -> str:
    # Renderers disagree on where such a span ends, and what one leaves outside it would be markup.
    if re.search(r"[`|$]", source) and re.search(r"[<\[]", source):
        return text(source)
    ticks = "`" * (code.longest_backticks(source) + 1)
    return f"{ticks} {source} {ticks}" if "`" in source else f"`{source}`"


def _maths(token: "Token") -> str:
    tex = " ".join(token.content.split())
    if maths.UNSAFE.search(tex):
        return text(tex)
    # A renderer with no maths reads this as Markdown. TeX ignores the spaces.
    return token.markup + re.sub(r"<|!(?=\[)|\](?=[(:\[])", r"\g<0> ", tex) + token.markup
