"""What a request costs, in US dollars."""

import functools
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from dline_jupyter.messages import Usage
from dline_jupyter.settings.config import Prices

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

EMBEDDED_VENDOR = "local"
PRICED_TOKENS = 1_000


def price(
    usage: Usage,
    *,
    model: str,
    vendor: str | None,
    prices: Prices | None,
    listed: Prices | None,
    reported: float | None,
    at: datetime,
) -> float | None:
    """By the first that applies: the reported cost, the user's prices, the vendor's list, the catalogue."""
    if reported is not None:
        return reported
    if prices and (prices.cache_read is not None or not usage.cache_read_tokens):
        return _charged(usage, prices)
    if vendor == EMBEDDED_VENDOR:
        return 0.0
    if listed:
        return _charged(usage, listed)
    entry = _catalogued(model, vendor)
    return _catalogue_price(usage, entry, at) if entry else None


def catalogue_window(model: str, vendor: str | None) -> int | None:
    entry = _catalogued(model, vendor)
    return entry.context_window if entry else None


@functools.cache
def window_elsewhere(model: str) -> int | None:
    """The least window that the catalogue gives a model of this name, whoever serves it."""
    from genai_prices.data_snapshot import get_snapshot

    entries = (entry for vendor in get_snapshot().providers for entry in vendor.models)
    windows = (entry.context_window for entry in entries if _bare(entry.id) == _bare(model))
    return min(filter(None, windows), default=None)


def _bare(model: str) -> str:
    """Without the maker that hosts put in front, as in `google/` or `openai.`, or Vertex's `-maas`."""
    return re.sub(r"^.*/|^[a-z]+\.|-maas$", "", model.lower())


def price_step(model: str, vendor: str | None, at: datetime) -> int | None:
    """The least size of a request past which the catalogue's price of input rises."""
    entry = _catalogued(model, vendor)
    tiers = getattr(entry.get_prices(at).input_mtok, "tiers", ()) if entry else ()
    return min((int(tier.start) for tier in tiers), default=None)


def _charged(usage: Usage, prices: Prices) -> float:
    write = prices.input if prices.cache_write is None else prices.cache_write
    return (
        usage.input_tokens * prices.input
        + usage.cache_read_tokens * (prices.cache_read or 0)
        + usage.cache_write_tokens * write
        + usage.output_tokens * prices.output
    ) / PRICED_TOKENS


@functools.cache
def _catalogued(model: str, vendor: str | None) -> "ModelInfo | None":
    if vendor in (None, EMBEDDED_VENDOR):
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, vendor, None)[1]
    except LookupError:
        return None


def _catalogue_price(usage: Usage, entry: "ModelInfo", at: datetime) -> float:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.prompt_tokens,  # the catalogue's input includes what was cached
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    return float(entry.get_prices(at.astimezone(UTC)).calc_price(counts)["total_price"])
