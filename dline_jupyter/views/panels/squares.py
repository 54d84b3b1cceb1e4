"""A reading as ten rows of ten cells, with its legend."""

from dataclasses import dataclass

from dline_jupyter.context.reading import Reading
from dline_jupyter.views.html import blocks, numbers, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.html.tags import Html, tag

SIDE_CELLS = 10
CELLS = SIDE_CELLS**2
CELL_STYLE = "flex:none;width:18px;height:18px;line-height:18px;border-radius:4px;"
PARTLY_FULL_GLYPH = "⛀"
PARTLY_FULL_BELOW = 0.7


@dataclass(frozen=True)
class Kind:
    label: str
    glyph: str
    mark: str  # within the cell, so that colour is not all that tells the kinds apart
    colour: str
    used: bool = True


SYSTEM = Kind("System prompt", "⛁", "S", style.VIOLET)
TOOLS = Kind("Tools", "⛁", "T", style.TEAL)
MESSAGES = Kind("Messages", "⛁", "M", style.BLUE)
FREE = Kind("Free space", "⛶", "", style.GREY, used=False)
RESERVE = Kind("Auto-compact reserve", "⛝", "×", style.AMBER, used=False)


def parts(reading: Reading) -> dict[Kind, int]:
    used = {SYSTEM: reading.system, TOOLS: reading.tools, MESSAGES: reading.messages}
    return used | ({FREE: reading.free, RESERVE: reading.reserved} if reading.window else {})


def apportion(sizes: dict[Kind, int]) -> dict[Kind, int]:
    """Share out exactly 100 cells, as near to the sizes as can be. Whatever has any tokens has a cell."""
    total = sum(sizes.values())
    if not total:
        return {FREE: CELLS}
    exact = {kind: CELLS * size / total for kind, size in sizes.items() if size}
    counts = {kind: max(1, int(share)) for kind, share in exact.items()}
    while missing := CELLS - sum(counts.values()):
        step = 1 if missing > 0 else -1
        able = [kind for kind in counts if counts[kind] + step >= 1]
        counts[max(able, key=lambda kind: step * (exact[kind] - counts[kind]))] += step
    return counts


def cells(reading: Reading) -> Block:
    sizes = parts(reading)
    total = sum(sizes.values()) or 1
    html = []
    glyphs = []
    for kind, count in apportion(sizes).items():
        size = sizes.get(kind, 0)
        title = f"{kind.label}: {size:,} tokens"
        partly = kind.used and not reading.excess and CELLS * size / total - (count - 1) < PARTLY_FULL_BELOW
        html += [_cell(kind, title=title)] * (count - 1) + [_cell(kind, title=title, partly=partly)]
        glyphs += [kind.glyph] * (count - 1) + [PARTLY_FULL_GLYPH if partly else kind.glyph]

    starts = range(0, CELLS, SIDE_CELLS)
    rows = (
        tag("div", html[i : i + SIDE_CELLS], style="display:flex;gap:3px;margin-bottom:3px;") for i in starts
    )
    whole = reading.window or total
    legend = {kind: (numbers.tokens(size), _share(size, whole)) for kind, size in sizes.items()}
    used, of = _headline(reading)
    standing = (
        f"The system prompt holds {numbers.tokens(reading.instructions)} from AGENTS.md."
        if reading.instructions
        else ""
    )
    beside = tag(
        "div",
        tag("div", tag("span", used, style=style.STRONG + "font-size:22px;"), " ", style.muted(of)),
        tag("div", _subtitle(reading), style=style.SMALL + style.MUTED + "margin-bottom:10px;"),
        (_legend_row(kind, *legend[kind]) for kind in legend),
        tag("div", standing, style=style.SMALL + style.MUTED + "margin-top:4px;") if standing else None,
        style="flex:1 1 230px;min-width:0;",
    )
    picture = tag("div", rows, class_="dline-grid", role="img", aria_label=f"{used} {of}")

    key = blocks.aligned([(f"{kind.glyph} {kind.label}", *legend[kind]) for kind in legend], right=True)
    lines = [f"{used} {of}", _subtitle(reading), "", *key.splitlines(), standing, *[""] * SIDE_CELLS]
    text = (
        f"{' '.join(glyphs[i : i + SIDE_CELLS])}    {lines[row]}".rstrip() for row, i in enumerate(starts)
    )
    return Block(tag("div", picture, beside, style=blocks.WRAPPING + "gap:12px 32px;"), "\n".join(text))


def caution(reading: Reading) -> Block | None:
    if reading.excess:
        return blocks.warning(f"Over the window by {reading.excess:,} tokens. {reading.warning}", style.RED)
    if not reading.window:
        return blocks.warning(
            "The window is not known, so the cells divide what is used, and nothing triggers a compaction. "
            "To set it: /config context_window=128000"
        )
    return blocks.warning(reading.warning) if reading.warning else None


def _headline(reading: Reading) -> tuple[str, str]:
    used = numbers.tokens(reading.used)
    if not reading.window:
        return used, "tokens"
    return used, f"of {numbers.tokens(reading.window)} tokens ({_share(reading.used, reading.window)})"


def _subtitle(reading: Reading) -> str:
    return (
        "As of the last request, with what changed since"
        if reading.measured
        else "An estimate: no request yet"
    )


def _share(size: int, whole: int) -> str:
    return "<0.1%" if 0 < size / whole < 0.0005 else f"{size / whole:.1%}"


def _cell(kind: Kind, *, title: str | None = None, partly: bool = False) -> Html:
    if kind.used:
        paint = f"background-color:{style.tint(kind.colour, 0.6) if partly else kind.colour};color:#ffffff;"
    else:
        paint = f"background-color:{style.tint(kind.colour, 0.16)};color:{kind.colour};"
    font = f"text-align:center;font-weight:600;font-size:{9 if kind.used else 13}px;"
    return tag(
        "div", kind.mark, class_="dline-cell" if title else None, title=title, style=CELL_STYLE + font + paint
    )


def _legend_row(kind: Kind, tokens: str, share: str) -> Html:
    return tag(
        "div",
        _cell(kind),
        tag("span", kind.label, style="flex:1;white-space:nowrap;"),
        tag("span", tokens, style=style.STRONG),
        tag("span", share, style=style.MUTED + "flex:0 0 46px;text-align:right;"),
        class_="dline-part",
        style=f"{style.ROW}font-size:13px;padding:4px 0;border-top:{style.LINE};",
    )
