"""Small matplotlib plots. They are grey on transparent, so one image suits light and dark pages."""

import base64
import io
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from dline_jupyter.context.reading import Sample
from dline_jupyter.phrases import plural
from dline_jupyter.views.html import numbers, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.html.tags import tag

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH_POINTS, HEIGHT_POINTS = 420, 150
MAX_WIDTH_PIXELS = 560
MAX_PLOTTED_SAMPLES = 400
MAX_BARS = 6
MAX_NAME_CHARACTERS = 52
DATE_TICKS = 6
MAX_DATED_DAYS = 120
BAR_ROW_POINTS = 28
DIGIT_POINTS = 6.5
RULE_COLOUR = style.GREY + "40"
MARKS = {"compaction": ("v", style.VIOLET), "clearing": ("o", style.TEAL), "trim": ("X", style.RED)}
MARK_GLYPHS = {"compaction": "▼", "clearing": "●", "trim": "✖"}
LOOK: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dline",
    "font.size": 10.5,
    "text.parse_math": False,
    "text.color": style.GREY,
    "xtick.color": style.GREY,
    "ytick.color": style.GREY,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "ytick.major.pad": 6,
    "figure.facecolor": "none",
}

type Format = Callable[[float], str]


def timeline(samples: Sequence[Sample], trigger: int | None) -> Block:
    """The size of each request, with the edits that came before it."""
    sizes = [sample.tokens for sample in samples]
    edits = {kind: [i for i, sample in enumerate(samples) if sample.after == kind] for kind in MARKS}
    # A trigger far above would flatten the line.
    shown = trigger if trigger and trigger <= 4 * max(sizes) else 0

    def draw(axes: "Axes") -> None:
        kept = _outline(sizes)
        line = [i + 1 for i in kept], [sizes[i] for i in kept]
        axes.fill_between(*line, color=style.BLUE, alpha=0.12, linewidth=0)
        axes.plot(*line, color=style.BLUE, linewidth=1.6)
        for kind, (marker, colour) in MARKS.items():
            if at := edits[kind]:
                axes.plot([i + 1 for i in at], [sizes[i] for i in at], marker, color=colour, clip_on=False)
        if shown:
            axes.axhline(shown, color=style.AMBER, linewidth=1.2, linestyle=(0, (4, 3)))
        axes.set_xlim(1, len(sizes))
        axes.locator_params("x", integer=True, nbins=5)
        _scale(axes, max(shown, *sizes), lambda size: numbers.tokens(round(size)), integer=True)

    keys = [(MARK_GLYPHS[kind], MARKS[kind][1], plural(len(at), kind)) for kind, at in edits.items() if at]
    text = ", ".join([plural(len(sizes), "request"), *(label for _, _, label in keys)])
    text += f". The largest had {numbers.tokens(max(sizes))} tokens."
    keys += [("╍", style.AMBER, f"trigger at {numbers.tokens(shown)}")] if shown else []
    legend = (
        tag("span", style.coloured(colour, glyph), " ", style.muted(label)) for glyph, colour, label in keys
    )
    html = tag("div", legend, style=f"display:flex;flex-wrap:wrap;gap:0 14px;{style.SMALL}")
    return Block(_image(draw, text).html + html, text)


def by_day(amounts: Mapping[date, float], first: date, last: date, written: Format, title: str) -> Block:
    length = (last - first).days + 1

    def draw(axes: "Axes") -> None:
        width = min(24, max(1, 0.62 * WIDTH_POINTS / length))
        # One broken line is far quicker to draw than a bar for each day.
        days = [(day - first).days for day in amounts for _ in range(3)]
        heights = [height for amount in amounts.values() for height in (0, amount, math.nan)]
        axes.plot(days, heights, color=style.BLUE, linewidth=width, solid_capstyle="butt")
        axes.set_xlim(-0.6, length - 0.4)
        ticks = _date_ticks(first, length)
        axes.set_xticks(list(ticks), list(ticks.values()))
        _scale(axes, max(amounts.values()), written)

    return _image(draw, title)


def by_model(amounts: Mapping[str, float], written: Format, title: str) -> Block:
    ranked = sorted(amounts.items(), key=lambda item: -item[1])
    if len(ranked) > MAX_BARS:
        rest = ranked[MAX_BARS - 1 :]
        ranked = [*ranked[: MAX_BARS - 1], (f"{len(rest)} others", sum(amount for _, amount in rest))]

    def draw(axes: "Axes") -> None:
        axes.set(xlim=(0, ranked[0][1]), ylim=(len(ranked), 0), xticks=[], yticks=[])
        axes.barh(
            [row + 0.76 for row in range(len(ranked))],
            [amount for _, amount in ranked],
            0.2,
            color=style.BLUE,
        )
        for row, (name, amount) in enumerate(ranked):
            axes.text(0, row + 0.47, _drawable(name))
            axes.text(ranked[0][1], row + 0.47, written(amount), horizontalalignment="right")

    return _image(draw, title, BAR_ROW_POINTS * len(ranked))


def _date_ticks(first: date, length: int) -> dict[int, str]:
    """A few days, counted back from the last. Over a long range, they are the starts of months."""
    days = [(offset, first + timedelta(offset)) for offset in reversed(range(length))]
    if length > MAX_DATED_DAYS:
        ticks = [(offset, f"{day:%b} ’{day:%y}") for offset, day in days if day.day == 1]
    else:
        ticks = [(offset, f"{day:%b} {day.day}") for offset, day in days]
    return dict(ticks[:: math.ceil(len(ticks) / DATE_TICKS)])


def _outline(sizes: Sequence[int]) -> list[int]:
    """The indexes that keep a long line's shape: its ends, and the highest and lowest of each stretch."""
    step = math.ceil(2 * len(sizes) / MAX_PLOTTED_SAMPLES)
    stretches = (range(start, min(start + step, len(sizes))) for start in range(0, len(sizes), step))
    peaks = {pick(stretch, key=sizes.__getitem__) for stretch in stretches for pick in (min, max)}
    return sorted({0, len(sizes) - 1, *peaks})


def _scale(axes: "Axes", highest: float, written: Format, *, integer: bool = False) -> None:
    axes.set_ylim(0, 1.08 * highest or 1)
    axes.locator_params("y", nbins=4, steps=[1, 2, 5, 10], integer=integer)
    axes.yaxis.set_major_formatter(lambda value, _: written(value))
    axes.grid(axis="y", color=RULE_COLOUR, linewidth=0.8)
    axes.set_axisbelow(True)
    # A layout engine would measure the labels exactly, and double the time that a plot takes.
    left = DIGIT_POINTS * (1.5 + max(len(written(tick)) for tick in axes.get_yticks())) / WIDTH_POINTS
    axes.set_position((left, 0.15, 0.955 - left, 0.81))


def _drawable(name: str) -> str:
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= MAX_NAME_CHARACTERS else f"…{name[1 - MAX_NAME_CHARACTERS :]}"


def _image(draw: Callable[["Axes"], None], description: str, height_points: int = HEIGHT_POINTS) -> Block:
    import matplotlib
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    # The user's own style must neither reach this plot nor be changed by it.
    look: Any = {name: value for name, value in dict.items(matplotlib.rcParamsDefault) if name != "backend"}
    with matplotlib.rc_context(look | LOOK), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((WIDTH_POINTS / 72, height_points / 72))
        draw(figure.add_axes((0, 0, 1, 1), frameon=False))
        FigureCanvasSVG(figure).print_figure(drawing := io.StringIO(), format="svg", metadata={"Date": None})
    svg = re.sub("(<svg[^>]*>)", rf"\1<style>text{{{style.SANS[:-1]}!important}}</style>", drawing.getvalue())
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    shape = f"display:block;margin:0;width:100%;max-width:{MAX_WIDTH_PIXELS}px;"
    return Block(tag("img", src=source, alt=description, style=shape))
