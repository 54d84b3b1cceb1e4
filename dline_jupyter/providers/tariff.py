"""What one endpoint charges: for a request that was made, and for each kind of token."""

import functools
from datetime import UTC, datetime

from msgspec.structs import replace

from dline_jupyter.messages import Rates, Usage
from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.providers.catalogue import listed_prices, listing_of
from dline_jupyter.providers.families import family_of
from dline_jupyter.usage.pricing import PRICED_TOKENS, price, price_step

RATE_SAMPLE_TOKENS = 10_000
LONG_WRITE_FACTOR = 2  # Anthropic's, times the price of plain input


def cost(
    endpoint: Endpoint, usage: Usage | None, reported: float | None, long_writes: int = 0
) -> float | None:
    """None is unpriced. `long_writes` is how many of the tokens written to the cache stay for an hour."""
    if usage is None and reported is None and endpoint.vendor != LOCAL:
        return None
    usage = usage or Usage()
    dollars = _price(endpoint, usage, reported)
    if dollars is None or reported is not None or not long_writes:
        return dollars
    # Priced as plain input, at this size of request, and then scaled.
    rest = replace(usage, cache_write_tokens=usage.cache_write_tokens - long_writes)
    as_plain = _price(endpoint, replace(rest, input_tokens=rest.input_tokens + long_writes)) or 0.0
    return as_plain + long_writes * (_long_write(endpoint) - plain_rate(endpoint)) * _tier(endpoint, usage)


@functools.lru_cache(maxsize=4)
def rates(endpoint: Endpoint) -> Rates | None:
    """This model's prices per token, or None if it has none."""
    plain = _rate(endpoint, "input_tokens")
    output = _rate(endpoint, "output_tokens")
    if plain is None or output is None:
        return None
    read = _rate(endpoint, "cache_read_tokens")
    write = _rate(endpoint, "cache_write_tokens")
    long_write = _long_write(endpoint) if sells_long_cache(endpoint) else None
    vendor, model = listing_of(endpoint)
    step = None if endpoint.prices else price_step(model, vendor, datetime.now(UTC))
    return Rates(plain if read is None else read, write or plain, output, long_write, step)


def sells_long_cache(endpoint: Endpoint) -> bool:
    is_claude = family_of(endpoint.known_as).name == "claude"
    return endpoint.protocol == "anthropic" or (endpoint.protocol == "openai-chat" and is_claude)


def _price(endpoint: Endpoint, usage: Usage, reported: float | None = None) -> float | None:
    now = datetime.now(UTC)
    vendor, model = listing_of(endpoint)
    return price(
        usage,
        model=model,
        vendor=vendor,
        prices=endpoint.prices,
        listed=listed_prices(endpoint.known_as, now),
        reported=reported,
        at=now,
    )


def _rate(endpoint: Endpoint, kind: str, tokens: int = RATE_SAMPLE_TOKENS) -> float | None:
    dollars = _price(endpoint, Usage(**{kind: tokens}))
    return None if dollars is None else dollars / tokens


def plain_rate(endpoint: Endpoint) -> float:
    return _rate(endpoint, "input_tokens") or 0.0


def _long_write(endpoint: Endpoint) -> float:
    own = endpoint.prices and endpoint.prices.cache_write_1h
    return own / PRICED_TOKENS if own else LONG_WRITE_FACTOR * plain_rate(endpoint)


def _tier(endpoint: Endpoint, usage: Usage) -> float:
    """How many times the lowest prices a request of this size pays."""
    plain = plain_rate(endpoint)
    return (_rate(endpoint, "input_tokens", usage.prompt_tokens) or 0.0) / plain if plain else 1.0
