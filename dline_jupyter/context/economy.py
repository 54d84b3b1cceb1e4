"""The `economy` rule: the size at which a summary pays for itself."""

import math

from dline_jupyter.context.costs import Outlook, Pace
from dline_jupyter.context.sent import Context
from dline_jupyter.messages import Rates

__all__ = ["Rates", "break_even", "outlook_of"]

STEADY = Pace()


def outlook_of(context: Context, rates: Rates, pace: Pace = STEADY) -> Outlook:
    added = context.meter.ratio * context.added
    return Outlook(rates, context.meter.setup, added, len(context.samples), pace, context.is_cached_long)


def break_even(context: Context, rates: Rates | None, pace: Pace = STEADY) -> float:
    return outlook_of(context, rates, pace).break_even() if rates else math.inf
