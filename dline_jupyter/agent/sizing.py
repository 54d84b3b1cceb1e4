"""The size of a conversation's next request, against its model's window."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from dline_jupyter.archive.entries import Reply
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.context.allowance import Allowance
from dline_jupyter.context.budget import Budget, Policy, divide
from dline_jupyter.context.clearing import COLD_TOKENS
from dline_jupyter.context.costs import LONG_LIFETIME_SECONDS, Outlook, Pace
from dline_jupyter.context.economy import break_even, outlook_of
from dline_jupyter.context.sent import Context
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import ContextOverflow
from dline_jupyter.events import Metered
from dline_jupyter.messages import Rates, Request, Usage
from dline_jupyter.model import Model
from dline_jupyter.providers import tariff
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.families import cache_seconds, family_of
from dline_jupyter.settings import Dline

LEAST_OUTPUT_TOKENS = 32
PACE_REQUESTS = 500
CLAUDES_PROPORTIONS = Rates(read=0.1, write=1.25, output=5, long_write=2)  # for one with no known price


def policy_of(settings: Dline) -> Policy:
    return Policy(
        settings.rule,
        settings.autocompact != "off",
        settings.compression_point,
        settings.min_reserve,
        settings.max_reserve,
        settings.max_context,
    )


def pace_of(ledger: Ledger, endpoint: Endpoint) -> Pace:
    return Pace.of(ledger.gaps(PACE_REQUESTS), cache_seconds(endpoint))


def budget_for(
    context: Context,
    endpoint: Endpoint | None,
    window: int | None,
    policy: Policy,
    pace: Callable[[], Pace] = Pace,
) -> Budget | None:
    rates = tariff.rates(endpoint) if endpoint else None
    pays = break_even(context, rates, pace()) if policy.rule == "economy" else math.inf
    return divide(window, policy, pays, rates.step if rates else None)


@dataclass(frozen=True)
class NextRequest:
    """The request that a conversation would make now, and the room around it. It changes nothing."""

    conversation: Conversation
    model: Model
    settings: Dline

    def build(self, max_output_tokens: int) -> Request:
        context = self.conversation.context
        return Request(
            context.setup.system,
            context.setup.tools,
            context.messages,
            max_output_tokens,
            self.settings.effort,
            cache_key=self.conversation.id,
            cache_long=self._buys_long_cache(),
            stable=context.boundaries,
            expected=self._expected(),
        )

    def budget(self, policy: Policy | None = None) -> Budget | None:
        policy = policy or policy_of(self.settings)
        model = self.model
        return budget_for(
            self.conversation.context, model.endpoint, model.limits.window, policy, lambda: self.pace
        )

    def outlook(self) -> Outlook | None:
        rates = tariff.rates(self.model.endpoint)
        return outlook_of(self.conversation.context, rates, self.pace) if rates else None

    @cached_property
    def pace(self) -> Pace:
        return pace_of(Ledger(self.conversation.tree.database), self.model.endpoint)

    @property
    def is_cold(self) -> bool:
        """Whether the provider's cache is known to hold none of the messages."""
        context = self.conversation.context
        lifetime = LONG_LIFETIME_SECONDS if context.is_cached_long else cache_seconds(self.model.endpoint)
        # A request on any branch keeps their common start alive.
        replies = (
            node for node in reversed(self.conversation.tree.nodes.values()) if isinstance(node.entry, Reply)
        )
        return not context.is_cached or time.time() - next(replies).at > lifetime

    def allowance(self, calls: int) -> Allowance:
        context = self.conversation.context
        if not (budget := self.budget()):
            return Allowance(None, calls)
        return Allowance(budget.window - context.used, calls, context.meter.cautious, budget.floor)

    def output_limit(self) -> int:
        """What the window has left, less a tolerance for the estimate."""
        if not (budget := self.budget()):
            return self.model.max_output
        context = self.conversation.context
        left = budget.model_window - context.used
        if left < LEAST_OUTPUT_TOKENS:
            # Refused here, because some servers would silently drop the start of the request instead.
            raise ContextOverflow(
                f"The request needs about {context.used:,} tokens, and the model's window is "
                f"{budget.model_window:,}. Run /rewind or /clear, or choose a model with a larger window."
            )
        tolerance = max(min(budget.margin, left // 4), context.meter.tolerance)
        return min(self.model.max_output, max(left - tolerance, left // 8))

    def metered(self) -> Metered:
        used = self.conversation.context.used
        if not (budget := self.budget()):
            return Metered(used, None, "", self.model.spend)
        return Metered(used, budget.window, budget.warning(used), self.model.spend)

    def _buys_long_cache(self) -> bool:
        endpoint = self.model.endpoint
        context = self.conversation.context
        if self.settings.cache_lifetime != "auto" or not tariff.sells_long_cache(endpoint):
            return self.settings.cache_lifetime == "1h" and tariff.sells_long_cache(endpoint)
        rates = tariff.rates(endpoint) or (
            CLAUDES_PROPORTIONS if family_of(endpoint.known_as).name == "claude" else None
        )
        if not rates or not context.samples:
            return False
        # What could be cleared need not be written again after a pause.
        size = context.used
        if context.bulky and size > COLD_TOKENS:
            size -= round(context.meter.scale * context.bulky[-1].gain_so_far)
        return outlook_of(context, rates, self.pace).long_lifetime_pays(size)

    def _expected(self) -> Usage:
        context = self.conversation.context
        last = context.last_usage
        has_cache = last.cache_read_tokens or last.cache_write_tokens
        read = min(last.prompt_tokens, context.used) if has_cache and not self.is_cold else 0
        new = context.used - read
        return Usage(0, read, new) if last.cache_write_tokens else Usage(new, read)
