"""The size of a conversation's next request, against its model's window."""

import math
from dataclasses import dataclass

from dline_jupyter.context.allowance import Allowance
from dline_jupyter.context.budget import Budget, Policy, divide
from dline_jupyter.context.economy import break_even
from dline_jupyter.context.sent import Context
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import ContextOverflow
from dline_jupyter.events import Metered
from dline_jupyter.messages import Request
from dline_jupyter.model import Model, rates
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.settings import Dline

LEAST_OUTPUT_TOKENS = 32


def policy_of(settings: Dline) -> Policy:
    return Policy(
        settings.rule,
        settings.autocompact != "off",
        settings.compression_point,
        settings.min_reserve,
        settings.max_reserve,
        settings.max_context,
    )


def budget_for(
    context: Context, endpoint: Endpoint | None, window: int | None, policy: Policy
) -> Budget | None:
    pays = break_even(context, rates(endpoint)) if endpoint and policy.rule == "economy" else math.inf
    return divide(window, policy, pays)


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
        )

    def budget(self, policy: Policy | None = None) -> Budget | None:
        policy = policy or policy_of(self.settings)
        return budget_for(self.conversation.context, self.model.endpoint, self.model.limits.window, policy)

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
