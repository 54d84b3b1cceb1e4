"""What a trigger rule does to a long, steady task."""

from dataclasses import dataclass

from dline_jupyter.context.budget import Policy, divide
from dline_jupyter.context.economy import break_even
from dline_jupyter.context.sent import Context
from dline_jupyter.errors import SettingError
from dline_jupyter.messages import Rates
from dline_jupyter.settings.checks import checked_layer

RATES = Rates(read=0.30e-6, write=3.75e-6, output=15e-6)  # dollars a token, as an example
SUMMARY_TOKENS = 2_500
LEFT_TOKENS = 17_000  # after a compaction
MAX_REQUESTS = 1_000_000


@dataclass(frozen=True)
class Simulation:
    """A simulated task. `sizes` has the tokens of each request, and `cost_usd` leaves out the replies."""

    trigger: int
    compactions: int
    cost_usd: float
    sizes: tuple[int, ...]


def simulate(rule: str, *, window: int = 200_000, requests: int = 400, growth: int = 1_000) -> Simulation:
    """Run a rule, as `/autocompact` takes it, over a task whose every request adds `growth` tokens."""
    rule = checked_layer({"autocompact": rule, "context_window": window})["autocompact"]
    budget = divide(window, Policy(rule), break_even(Context(), RATES)) if rule not in ("on", "off") else None
    if not (budget and 0 < requests <= MAX_REQUESTS and growth > 0):
        raise SettingError(f"Give a rule, a window, a growth above 0, and 1 to {MAX_REQUESTS:,} requests.")
    left = min(LEFT_TOKENS, budget.trigger // 2)
    sizes = []
    size = compactions = 0
    dollars = 0.0
    for _ in range(requests):
        if size + growth >= budget.trigger:
            dollars += size * RATES.read + SUMMARY_TOKENS * RATES.output + left * RATES.write
            size = left
            compactions += 1
        dollars += size * RATES.read + growth * RATES.write
        size += growth
        sizes.append(size)
    return Simulation(budget.trigger, compactions, dollars, tuple(sizes))
