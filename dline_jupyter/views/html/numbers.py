"""Numbers as people read them."""

from dline_jupyter.events import Spend

ESTIMATE_NOTE = "An estimate from reported usage and list prices. Your provider's bill decides."


def tokens(count: int) -> str:
    """842, 12.4K, 167K, 1.05M."""
    if abs(count) < 1_000:
        return str(count)
    for unit, size in (("K", 1e3), ("M", 1e6), ("B", 1e9)):
        if abs(count) < 999.5 * size:
            return f"{count / size:.3g}{unit}"
    return f"{count / 1e9:,.0f}B"


def dollars(amount: float) -> str:
    """Cents, or four places for an amount that cents would blur."""
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def cost(spend: Spend) -> str:
    """A total, labelled as an estimate. With an unpriced request it is unknown, beside the priced part."""
    priced = f"{dollars(spend.total_cost_usd)} est."
    if not spend.unpriced_requests:
        return priced
    if spend.unpriced_requests >= spend.requests:
        return "unknown (unpriced)"
    return f"unknown ({priced} + {spend.unpriced_requests:,} unpriced)"


def duration(seconds: float) -> str:
    """0.4s, 12s, 3m 5s, 2h 10m, 3d 4h."""
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes}m"
    return f"{minutes}m {rest}s" if minutes else f"{rest}s"
