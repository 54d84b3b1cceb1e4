"""When old, bulky results and arguments are to be sent as placeholders."""

from typing import NamedTuple

from dline_jupyter.archive.entries import Clearing
from dline_jupyter.context.budget import Budget
from dline_jupyter.context.costs import Outlook
from dline_jupyter.context.sent import Context

RECENT_MESSAGES = 10
COLD_TOKENS = 30_000  # past this, a context whose cache has expired is cleared at once
# A move costs the prompt cache, so where prices are unknown it must free at least this part of the window.
LEAST_GAIN_DIVISOR = 20


class Move(NamedTuple):
    """What moving the clearing point would do now, in the model's tokens."""

    size: int
    freed: int
    rewritten: int  # from the first placeholder on

    def is_due(self, budget: Budget, outlook: Outlook | None, *, is_cold: bool) -> bool:
        half = budget.window // 2
        threshold = min(COLD_TOKENS, half) if is_cold else half
        if self.freed <= 0 or self.size <= threshold:
            return False
        if is_cold:
            return True
        # With no compaction to come, the choice at the limit is between this and leaving turns out.
        if not outlook or not outlook.holding or (not budget.automatic and budget.warning(self.size)):
            return self.freed * LEAST_GAIN_DIVISOR >= budget.window
        return outlook.clearing_pays(*self, budget.trigger if budget.automatic else None)


def plan_clearing(
    context: Context, budget: Budget, outlook: Outlook | None = None, *, is_cold: bool = False
) -> tuple[Clearing, int] | None:
    """The next clearing point and the tokens that it frees, if the point is due to move."""
    bulky = context.bulky
    scale = context.meter.scale
    old = len(bulky)
    while old and bulky[old - 1].place >= len(context.items) - RECENT_MESSAGES:
        old -= 1
    if not old:
        return None
    freed = round(scale * bulky[old - 1].gain_so_far)
    intact = 0 if context.rewrites_all else bulky[0].tokens_before
    rewritten = round(scale * (context.meter.counted - intact)) - freed
    if not Move(context.used, freed, rewritten).is_due(budget, outlook, is_cold=is_cold):
        return None
    return Clearing(bulky[old - 1].cleared.id, with_excerpts=True), freed
