"""The pieces that panels are made of. Each is built once, as HTML and as plain text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from dline_jupyter.views.html import style
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Child, Html, join, tag

ELLIPSIS = "overflow:hidden;text-overflow:ellipsis;white-space:nowrap;min-width:0;"
WRAPPING = "display:flex;flex-wrap:wrap;"
BREAKING = "min-width:0;overflow-wrap:anywhere;"
COLUMN_PIXELS = 340


@dataclass(frozen=True)
class Block:
    html: Html
    text: str = ""


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    note: str = ""


def static(block: Block, theme: str) -> Static:
    return Static(block.text, framed(block, theme))


def framed(block: Block, theme: str) -> Html:
    return style.frame(style.card(block.html), theme=theme)


def stack(*blocks: Block | None) -> Block:
    """One below another."""
    present = [block for block in blocks if block]
    html = (
        tag("div", block.html, style="margin-top:16px;" if i else None) for i, block in enumerate(present)
    )
    return Block(join(html), _paragraphs(present))


def columns(*blocks: Block | None) -> Block | None:
    """Side by side where there is room."""
    present = [block for block in blocks if block]
    html = (tag("div", block.html, style=f"flex:1 1 {COLUMN_PIXELS}px;min-width:0;") for block in present)
    return (
        Block(tag("div", html, style=WRAPPING + "gap:16px 32px;"), _paragraphs(present)) if present else None
    )


def titled(title: str, aside: Block, body: Block) -> Block:
    """The whole of a card."""
    text = " · ".join(filter(None, (title, aside.text)))
    return Block(join(style.heading(title, aside.html), body.html), f"{text}\n\n{body.text}")


def section(title: str, body: Block) -> Block:
    heading = tag("div", title, style=style.SMALL + style.STRONG + "margin-bottom:4px;")
    return Block(join(heading, body.html), f"{title}\n{body.text}" if body.text else "")


def note(text: str) -> Block:
    return Block(tag("div", text, style=style.SMALL + style.MUTED + BREAKING), text)


def warning(text: str, colour: str = style.AMBER) -> Block:
    return Block(tag("div", style.callout(colour, "⚠", text), role="alert"), text)


def tiles(facts: Sequence[Fact], *, across: int) -> Block:
    """Headline figures."""
    width = f"flex:1 1 {100 // across - 4}%;min-width:120px;box-sizing:border-box;"
    shape = f"{width}padding:8px 12px;border-radius:6px;background-color:{style.WASH};"
    html = (
        tag(
            "div",
            tag("div", fact.label, style=style.SMALL + style.MUTED),
            tag("div", fact.value, style=style.STRONG + ELLIPSIS + "font-size:17px;", title=fact.value),
            tag("div", fact.note, style=style.MUTED + "font-size:11px;"),
            class_="dline-tile",
            style=shape,
        )
        for fact in facts
    )
    return Block(tag("div", html, style=WRAPPING + "gap:8px;"), _listed(facts))


def listing(facts: Sequence[Fact]) -> Block:
    """Labels and values, one to a line."""
    html = (
        tag(
            "div",
            tag("span", fact.label, style=style.MUTED + "flex:0 0 150px;max-width:40%;"),
            tag("span", fact.value, fact.note and style.muted(" · ", fact.note), style=BREAKING),
            style="display:flex;gap:8px;padding:2px 0;font-size:13px;",
        )
        for fact in facts
    )
    return Block(join(html), _listed(facts))


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Block:
    """A column of names, and columns of figures."""
    name = f"{style.CELL}overflow-wrap:anywhere;min-width:110px;"
    figure = "padding:4px 0 4px 12px;text-align:right;vertical-align:top;white-space:nowrap;max-width:none;"

    def row(cells: Sequence[str], kind: str, more: str) -> Html:
        html = (
            tag(kind, cell, data_column=column, style=(figure if i else name) + more)
            for i, (column, cell) in enumerate(zip(header, cells, strict=True))
        )
        return tag("tr", html, style=f"{style.TABLE_ROW}border-bottom:{style.LINE};")

    head = row(header, "th", style.SMALL + style.MUTED + "font-weight:400;")
    html = tag("table", head, (row(cells, "td", "") for cells in rows), style=style.TABLE + "width:100%;")
    frame = tag("div", html, class_="dline-figures", style="overflow-x:auto;")
    return Block(frame, aligned([header, *rows], right=True))


def swatch(colour: str) -> Html:
    shape = "display:inline-block;flex:none;width:9px;height:9px;border-radius:2px;"
    return tag("span", style=f"{shape}background-color:{colour};")


def divided_bar(parts: Iterable[tuple[int, str, str]]) -> Html:
    """One bar, shared out among (size, colour, tooltip)."""
    parts = [part for part in parts if part[0] > 0]
    total = sum(size for size, _, _ in parts)
    shape = "min-width:3px;height:8px;border-radius:2px;"
    html = (
        tag("div", title=title, style=f"{shape}width:{100 * size / total:.2f}%;background-color:{colour};")
        for size, colour, title in parts
    )
    return tag("div", html, style="display:flex;gap:2px;margin:6px 0;")


def segments(action: str, labels: Mapping[str, Child], chosen: str) -> Html:
    """A choice among a few. For live views only."""
    html = (
        tag(
            "button",
            label,
            type="button",
            aria_pressed=str(value == chosen).lower(),
            data_action=action,
            data_value=value,
        )
        for value, label in labels.items()
    )
    return tag("span", html, class_="dline-segments")


def aligned(rows: Sequence[Sequence[str]], *, right: bool = False) -> str:
    """Text in columns. With `right`, all but the first are set flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust, *[str.rjust if right else str.ljust] * len(widths)]
    lines = ("  ".join(pads[i](cell, widths[i]) for i, cell in enumerate(row)).rstrip() for row in rows)
    return "\n".join(lines)


def _listed(facts: Sequence[Fact]) -> str:
    return aligned([(fact.label, fact.value + (f" ({fact.note})" if fact.note else "")) for fact in facts])


def _paragraphs(blocks: Iterable[Block]) -> str:
    return "\n\n".join(block.text for block in blocks if block.text)
