"""The dialog's Stats page: every conversation, by local day."""

from datetime import date

from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.events import Spend
from dline_jupyter.phrases import plural
from dline_jupyter.usage.statistics import Statistics, statistics
from dline_jupyter.views.html import blocks, numbers, style
from dline_jupyter.views.html.blocks import Block, Fact
from dline_jupyter.views.html.tags import tag
from dline_jupyter.views.panels import plots
from dline_jupyter.views.panels.heatmap import heatmap
from dline_jupyter.views.panels.usage_page import cost_fact, price_note, tokens_by_kind, tokens_by_model

RANGES = {"All time": None, "Last 7 days": 7, "Last 30 days": 30}


class StatsPage:
    """Reads the ledger when it is opened or its range changes, and not for every redraw."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._range = next(iter(RANGES))
        self._drawn: tuple[Block, Block] | None = None

    def forget(self) -> None:
        self._drawn = None

    def choose(self, label: str) -> None:
        self._range = label
        self.forget()

    def cycle(self) -> None:
        labels = list(RANGES)
        self.choose(labels[(labels.index(self._range) + 1) % len(labels)])

    def content(self, *, live: bool) -> Block:
        year, details = self._drawn = self._drawn or self._draw()
        if live:
            chooser = blocks.segments("range", {label: label for label in RANGES}, self._range)
        else:
            chooser = tag("span", self._range, style=style.STRONG)
        return blocks.stack(year, Block(chooser, self._range), details)

    def _draw(self) -> tuple[Block, Block]:
        today = date.today()
        length = RANGES[self._range]
        ever = statistics(self._ledger, today)
        return heatmap(ever.days, ever.last), _details(
            statistics(self._ledger, today, length) if length else ever
        )


def _details(stats: Statistics) -> Block:
    model = stats.favourite_model
    busiest = stats.most_active_day
    if model is None or busiest is None:
        return blocks.note("No requests in this time.")
    total = stats.spend.usage.total_tokens
    favourite = stats.models[model].usage.total_tokens
    facts = [
        Fact("Favourite model", model, f"{favourite / (total or 1):.0%} of tokens"),
        Fact(
            "Total tokens", numbers.tokens(total), f"{numbers.tokens(total // len(stats.days))} an active day"
        ),
        cost_fact("Total cost", stats.spend),
        Fact("Sessions", f"{stats.sessions:,}"),
        Fact("Longest session", numbers.duration(stats.longest_session_seconds)),
        Fact("Most active day", f"{busiest:%b} {busiest.day}, {busiest.year}"),
        Fact("Active days", f"{len(stats.days):,} of {stats.length_days:,}"),
        Fact("Current streak", plural(stats.current_streak, "day")),
        Fact("Longest streak", plural(stats.longest_streak, "day")),
    ]
    return blocks.stack(
        blocks.tiles(facts, across=3),
        _plots(stats),
        tokens_by_kind(stats.spend.usage),
        tokens_by_model(stats.models),
        price_note(stats.spend),
    )


def _plots(stats: Statistics) -> Block | None:
    """Of cost, or of tokens for somebody whose models are all free or unpriced."""
    priced = stats.spend.total_cost_usd > 0
    if not (priced or stats.spend.usage.total_tokens):
        return None

    def amount(spend: Spend) -> float:
        return spend.total_cost_usd if priced else spend.usage.total_tokens

    def written(value: float) -> str:
        return numbers.dollars(value) if priced else numbers.tokens(round(value))

    noun = "Tokens" if not priced else "Priced cost" if stats.spend.unpriced_requests else "Cost"
    days = {day: amount(spend) for day, spend in stats.days.items()}
    models = {model: amount(spend) for model, spend in stats.models.items() if amount(spend)}
    daily = f"{noun} by day"
    ranked = f"{noun} by model"
    return blocks.columns(
        blocks.section(
            daily, plots.by_day(days, stats.first, stats.last, _dollar_tick if priced else written, daily)
        ),
        blocks.section(ranked, plots.by_model(models, written, ranked)),
    )


def _dollar_tick(amount: float) -> str:
    """$20, $0.50, $0.002."""
    whole, _, fraction = f"{amount:,.6f}".rstrip("0").partition(".")
    return f"${whole}.{fraction:0<2}" if fraction else f"${whole}"
