"""Reading a conversation's meter for the views. Nothing here connects, asks or starts a model."""

import heapq

from dline_jupyter.agent.conversation import Conversation
from dline_jupyter.agent.job import budget_for, setup_for
from dline_jupyter.agent.record import argument
from dline_jupyter.agent.runtime import Runtime
from dline_jupyter.archive.entries import recall_id
from dline_jupyter.context.budget import Policy
from dline_jupyter.context.meter import Meter
from dline_jupyter.context.reading import Reading, Weight
from dline_jupyter.messages import Call

EXCERPT_CHARACTERS = 120
SUBJECTS = ("code", "command", "pattern", "path", "task", "query")  # the arguments that say what a call is


def reading(runtime: Runtime, conversation: Conversation, policy: Policy) -> Reading:
    endpoint, window = runtime.model()
    context = conversation.context
    meter, origin = context.meter, endpoint.origin if endpoint else context.setup.origin
    if not context.setup.origin or origin != context.setup.origin:
        system, tools = runtime.equipment(window)
        meter = Meter()
        meter.add(context.meter.counted)
        meter.set_up(setup_for(conversation, origin, system, tools.values()))
    parts = meter.system, meter.setup - meter.system, meter.used - meter.setup
    budget = budget_for(context, endpoint, window, policy)
    return Reading(endpoint.model if endpoint else "", *parts, budget, meter.measured)


def largest(conversation: Conversation, n: int) -> list[Weight]:
    context, prompts = conversation.context, conversation.prompts
    weights = []
    for item in heapq.nlargest(n, list(context.items), key=lambda item: item.tokens):
        text = prompts[item.id].text if item.id in prompts else item.message.text
        if item.call:  # the list is saved in the notebook, where a result's body must not be
            text = _subject(item.call)
        text = text or " ".join(map(_subject, item.message.calls))
        excerpt = " ".join(text[: 4 * EXCERPT_CHARACTERS].split())[:EXCERPT_CHARACTERS]
        label, size = item.call.name if item.call else item.kind, round(item.tokens * context.meter.scale)
        weights.append(Weight(recall_id(item.id), label, excerpt, size))
    return weights


def _subject(call: Call) -> str:
    return next(filter(None, (argument(call, name) for name in SUBJECTS)), call.arguments or "{}")
