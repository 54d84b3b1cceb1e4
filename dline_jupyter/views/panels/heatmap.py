"""A year of use: a column for each week, and a row for each weekday."""

from bisect import bisect_right
from collections.abc import Mapping
from datetime import date, timedelta

from dline_jupyter.events import Spend
from dline_jupyter.phrases import plural
from dline_jupyter.views.html import numbers, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.html.tags import Child, Html, tag

WEEKS = 53
WEEKDAYS = ("Mon", "", "Wed", "", "Fri", "", "Sun")
GLYPHS = "·░▒▓█"
# They differ in strength alone, which needs no colour vision and reads on light and dark.
SHADES = ("rgba(128,134,144,0.14)", *(style.tint(style.BLUE, alpha) for alpha in (0.3, 0.52, 0.76, 1)))
MONTH_LABEL_WEEKS = 3
# A padding in percent is measured against the row's width, which keeps the days square at any size.
DAY_STYLE = "flex:1;padding-top:1.55%;border-radius:2px;"
SLOT_STYLE = "flex:1;min-width:0;"


def heatmap(days: Mapping[date, Spend], today: date) -> Block:
    start = today - timedelta(weeks=WEEKS - 1, days=today.weekday())
    weeks = [[start + timedelta(weeks=week, days=day) for day in range(7)] for week in range(WEEKS)]
    levels = _levels({day: spend for day, spend in days.items() if day >= start})
    months = _months([week[0] for week in weeks])

    def square(day: date) -> Html:
        if day > today:
            return tag("div", style=SLOT_STYLE)
        shade = f"{DAY_STYLE}background-color:{SHADES[levels.get(day, 0)]};"
        return tag("div", class_="dline-day", title=_tooltip(day, days.get(day)), style=shade)

    label_style = SLOT_STYLE + style.MUTED + "white-space:nowrap;"
    minor = [month for month in months if month][1::2]  # a narrow page leaves these out
    labels = (
        tag("div", month, class_="dline-minor" if month in minor else None, style=label_style)
        for month in months
    )
    rows = [_row(name, (square(week[row]) for week in weeks)) for row, name in enumerate(WEEKDAYS)]
    key = (
        tag("span", style=f"width:10px;height:10px;border-radius:2px;background-color:{s};") for s in SHADES
    )
    legend = tag(
        "div",
        tag("span", "Fewer tokens", style=style.MUTED + "margin-right:3px;"),
        key,
        tag("span", "More", style=style.MUTED + "margin-left:3px;"),
        style="display:flex;align-items:center;justify-content:flex-end;gap:2px;margin-top:4px;",
    )
    html = tag("div", _row("", labels), rows, legend, class_="dline-heatmap", style="font-size:11px;")

    top = ""
    for week, month in enumerate(months):
        top = top.ljust(week) + month
    lines = [
        f"{name:4}" + "".join(GLYPHS[levels.get(week[row], 0)] for week in weeks if week[row] <= today)
        for row, name in enumerate(WEEKDAYS)
    ]
    return Block(html, "\n".join([f"    {top}".rstrip(), *lines, f"    Fewer tokens {GLYPHS} More"]))


def _levels(days: Mapping[date, Spend]) -> dict[date, int]:
    """Each active day's quartile, from 1 to 4, so that one huge day doesn't wash out the others."""
    sizes = sorted(spend.usage.total_tokens for spend in days.values())
    steps = len(SHADES) - 1
    return {
        day: -(-steps * bisect_right(sizes, spend.usage.total_tokens) // len(sizes))
        for day, spend in days.items()
    }


def _months(mondays: list[date]) -> list[str]:
    """A name over the week in which each month begins, where there is room for it."""
    sundays = [monday + timedelta(days=6) for monday in mondays]
    return [
        f"{sunday:%b}" if sunday.day <= 7 and week <= WEEKS - MONTH_LABEL_WEEKS + 1 else ""
        for week, sunday in enumerate(sundays)
    ]


def _tooltip(day: date, spend: Spend | None) -> str:
    when = f"{day:%a, %b} {day.day}, {day.year}"
    if not spend:
        return f"{when}: no requests"
    tokens = numbers.tokens(spend.usage.total_tokens)
    return f"{when}: {plural(spend.requests, 'request')}, {tokens} tokens, cost {numbers.cost(spend)}"


def _row(name: str, slots: Child) -> Html:
    label = tag("div", name, style=style.MUTED + "flex:0 0 30px;line-height:0;")
    days = tag("div", slots, style="display:flex;gap:2px;flex:1;min-width:0;")
    return tag("div", label, days, style="display:flex;align-items:center;margin-bottom:2px;")
