"""What one agent works with, from a prompt to its answer."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from dline_jupyter.agent.conversation import Conversation
from dline_jupyter.agent.inbox import Inbox
from dline_jupyter.agent.permissions import Permissions
from dline_jupyter.archive import calibrations
from dline_jupyter.archive.entries import ROOT, Setup
from dline_jupyter.archive.ledger import Purpose
from dline_jupyter.cancel import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.context.allowance import Allowance
from dline_jupyter.context.budget import Budget, Policy, divide
from dline_jupyter.context.economy import Rates, break_even
from dline_jupyter.events import Listener
from dline_jupyter.host import Host
from dline_jupyter.messages import Definition, Request
from dline_jupyter.model import Model, rates
from dline_jupyter.settings import Dline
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
    inbox: Inbox
    cancel: Cancel
    emit: Listener
    outputs: Path
    variables: Callable[[], list[str]]  # described, for the brief
    purpose: Purpose = "turn"
    prompt: int = ROOT  # the entry that is being answered

    def set_up(self) -> None:
        setup = setup_for(self.conversation, self.model.endpoint.origin, self.system, self.tools.values())
        if setup is not self.conversation.context.setup:
            self.conversation.append(setup)

    def budget(self, policy: Policy | None = None) -> Budget | None:
        policy = policy or policy_of(self.settings)
        pays = break_even(self.conversation.context, self._rates) if policy.rule == "economy" else math.inf
        return divide(self.model.provider.limits.window, policy, pays)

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

    @functools.cached_property
    def _rates(self) -> Rates | None:
        return rates(self.model.endpoint)


@dataclass(frozen=True)
class JobScope(Scope):
    """The scope that the agent gives every call. `recall` and `subagent` need the job itself."""

    job: Job


def job_of(scope: Scope) -> Job:
    assert isinstance(scope, JobScope)
    return scope.job
