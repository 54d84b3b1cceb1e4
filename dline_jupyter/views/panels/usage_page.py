"""The dialog's Usage page: what this conversation has cost."""

from collections.abc import Mapping

from msgspec.structs import asdict, astuple

from dline_jupyter.events import Spend
from dline_jupyter.messages import Usage
from dline_jupyter.phrases import plural
from dline_jupyter.session.report import Report
from dline_jupyter.usage.statistics import bill, cache_hit_rate
from dline_jupyter.views.html import blocks, numbers, style
from dline_jupyter.views.html.blocks import Block, Fact
from dline_jupyter.views.html.tags import join, tag

# In the order of Usage's fields.
TOKEN_KINDS = {
    "Input": style.BLUE,
    "Cache read": style.TEAL,
    "Cache write": style.VIOLET,
    "Output": style.AMBER,
}
UNPRICED_NOTE = "A request is unpriced if its model has no known price. Add yours to config.toml."


def usage_json(report: Report) -> dict[str, object]:
    owed = bill(report.ledger, report.conversation_id)
    added, removed = report.lines_changed()
    return {
        **_spend_json(owed.spend),
        "api_seconds": round(owed.api_seconds, 3),
        "wall_seconds": round(owed.wall_seconds, 3),
        "lines_added": added,
        "lines_removed": removed,
        "models": {model: _spend_json(spend) for model, spend in owed.models.items()},
    }


def usage_page(report: Report) -> Block:
    owed = bill(report.ledger, report.conversation_id)
    added, removed = report.lines_changed()
    rate = cache_hit_rate(owed.spend.usage)
    facts = [
        cost_fact("Total cost", owed.spend),
        Fact("API time", numbers.duration(owed.api_seconds), "waiting for the model"),
        Fact("Wall time", numbers.duration(owed.wall_seconds), "first request to last"),
        Fact("Lines changed", f"+{added:,} −{removed:,}", "added and removed"),
        Fact("Cache hit rate", "–" if rate is None else f"{rate:.0%}", "of the tokens sent"),
        cost_fact("Summaries", owed.summaries),
    ]
    if not owed.models:
        return blocks.stack(
            blocks.tiles(facts, across=3), blocks.note("This conversation has made no request yet.")
        )
    return blocks.stack(
        blocks.tiles(facts, across=3),
        tokens_by_kind(owed.spend.usage),
        tokens_by_model(owed.models),
        price_note(owed.spend),
    )


def cost_fact(label: str, spend: Spend) -> Fact:
    priced = numbers.dollars(spend.total_cost_usd)
    requests = plural(spend.requests, "request")
    if not spend.unpriced_requests:
        return Fact(label, priced, f"estimate, {requests}")
    unpriced = plural(spend.unpriced_requests, "unpriced request")
    return Fact(label, "unknown", f"{priced} est. + {unpriced}" if spend.total_cost_usd else unpriced)


def price_note(spend: Spend) -> Block:
    return blocks.note(f"{numbers.ESTIMATE_NOTE} {UNPRICED_NOTE if spend.unpriced_requests else ''}".rstrip())


def tokens_by_kind(usage: Usage) -> Block:
    kinds = list(zip(TOKEN_KINDS, TOKEN_KINDS.values(), astuple(usage), strict=True))
    bar = blocks.divided_bar((count, colour, f"{name}: {count:,}") for name, colour, count in kinds)
    keys = (
        tag("span", blocks.swatch(colour), " ", style.muted(name), " ", numbers.tokens(count))
        for name, colour, count in kinds
    )
    html = join(bar, tag("div", keys, style=blocks.WRAPPING + style.SMALL + "gap:0 20px;"))
    text = " · ".join(f"{name} {numbers.tokens(count)}" for name, _, count in kinds)
    return blocks.section("Tokens by kind", Block(html, text))


def tokens_by_model(models: Mapping[str, Spend]) -> Block:
    rows = [
        (model, f"{spend.requests:,}", *map(numbers.tokens, astuple(spend.usage)), _short_cost(spend))
        for model, spend in models.items()
    ]
    return blocks.section("Tokens by model", blocks.table(("Model", "Requests", *TOKEN_KINDS, "Cost"), rows))


def _short_cost(spend: Spend) -> str:
    priced = numbers.dollars(spend.total_cost_usd)
    if not spend.unpriced_requests:
        return priced
    return f"{priced} + unpriced" if spend.total_cost_usd else "unpriced"


def _spend_json(spend: Spend) -> dict[str, object]:
    return {
        "total_cost_usd": spend.total_cost_usd,
        "requests": spend.requests,
        "unpriced_requests": spend.unpriced_requests,
        **asdict(spend.usage),
    }
