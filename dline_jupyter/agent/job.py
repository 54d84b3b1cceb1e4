"""What one agent works with, from a prompt to its answer."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from dline_jupyter.agent.conversation import Conversation
from dline_jupyter.agent.limits import TurnLimits
from dline_jupyter.agent.permissions import Permissions
from dline_jupyter.archive import calibrations
from dline_jupyter.archive.entries import ROOT, Setup, Summary
from dline_jupyter.archive.ledger import Purpose
from dline_jupyter.cancel import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.context.allowance import Allowance
from dline_jupyter.context.budget import Budget, Policy, divide
from dline_jupyter.context.economy import break_even
from dline_jupyter.context.sent import Context
from dline_jupyter.errors import SettingError
from dline_jupyter.events import Listener
from dline_jupyter.host import Host
from dline_jupyter.messages import Definition, Request
from dline_jupyter.model import Model, rates
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.settings import Dline
from dline_jupyter.threads import Inbox
from dline_jupyter.tools.base import Scope, Tool

ROUGH_SETUP_CHARACTERS = 10_000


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


def setup_for(conversation: Conversation, origin: str, system: str, tools: Iterable[Tool]) -> Setup:
    """The setup in force, or a new one if any of these differ from it."""
    definitions: tuple[Definition, ...] = tuple(tool.definition for tool in tools)
    context, encoded = conversation.context, msgspec.json.encode(definitions)
    current = context.setup
    if (current.origin, current.system, msgspec.json.encode(current.tools)) == (origin, system, encoded):
        return current
    same_model = current.origin == origin
    return Setup(
        origin,
        system,
        definitions,
        tokens.rough(system, ROUGH_SETUP_CHARACTERS),
        tokens.rough(encoded.decode(), ROUGH_SETUP_CHARACTERS),
        context.meter.calibration() if same_model else calibrations.load(conversation.tree.database, origin),
    )


@dataclass
class Job:
    conversation: Conversation
    model: Model
    settings: Dline
    host: Host
    system: str
    tools: Mapping[str, Tool]
    permissions: Permissions
    limits: TurnLimits
    inbox: Inbox
    cancel: Cancel
    emit: Listener
    outputs: Path
    variables: Callable[[], list[str]]  # described, for the brief
    purpose: Purpose = "turn"
    prompt: int = ROOT  # the entry that is being answered
    assigned: dict[str, object] = field(default_factory=dict)

    def get_ready(self) -> None:
        """Make the conversation one that this model can be sent."""
        conversation, origin = self.conversation, self.model.endpoint.origin
        _check_native_compaction(conversation, origin)
        conversation.close_calls()
        setup = setup_for(conversation, origin, self.system, self.tools.values())
        if setup is not conversation.context.setup:
            conversation.append(setup)

    def budget(self, policy: Policy | None = None) -> Budget | None:
        model, policy = self.model, policy or policy_of(self.settings)
        return budget_for(self.conversation.context, model.endpoint, model.provider.limits.window, policy)

    def allowance(self, calls: int) -> Allowance:
        budget, context = self.budget(), self.conversation.context
        return Allowance(budget.window - context.used if budget else None, calls, context.meter.cautious)

    def request(self, max_output_tokens: int) -> Request:
        context = self.conversation.context
        return Request(
            context.setup.system,
            context.setup.tools,
            context.messages,
            max_output_tokens,
            self.settings.effort,
            cache_key=self.conversation.id,
        )


def _check_native_compaction(conversation: Conversation, origin: str) -> None:
    """It can be read only by the model that wrote it."""
    for item in conversation.context.lead:
        if item.message.opaque and item.message.opaque.origin != origin:
            first = next(n.id for n in conversation.path if isinstance(n.entry, Summary) and not n.entry.text)
            number = next(point.number for point in conversation.checkpoints() if point.entry == first)
            raise SettingError(
                f"This conversation was compacted by {item.message.opaque.origin}, and no other model can "
                "read that. Switch back with /model, or branch from before the compaction with "
                f"/restore {number}."
            )


@dataclass(frozen=True)
class JobScope(Scope):
    """The scope that the agent gives every call. `recall` and `subagent` need the job itself."""

    job: Job


def job_of(scope: Scope) -> Job:
    assert isinstance(scope, JobScope)
    return scope.job
