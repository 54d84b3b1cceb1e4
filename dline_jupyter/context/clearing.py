"""Sending old, bulky tool results as placeholders."""

from dline_jupyter.archive.entries import Clearing
from dline_jupyter.context.sent import PLACEHOLDER_TOKENS, Context

RECENT_MESSAGES = 10
# Each move costs the prompt cache, so it must free at least this part of the window.
LEAST_GAIN_DIVISOR = 20


def plan_clearing(context: Context, window: int) -> tuple[Clearing, int] | None:
    """The next clearing point and the tokens that it frees, if the point is due to move."""
    if context.used <= window // 2 or len(context.items) <= RECENT_MESSAGES:
        return None
    through = context.items[-RECENT_MESSAGES - 1].id
    old = [item for item in context.bulky if item.id <= through]
    freed = round(context.meter.scale * sum(item.tokens - PLACEHOLDER_TOKENS for item in old))
    return (Clearing(old[-1].id), freed) if freed * LEAST_GAIN_DIVISOR >= window else None
