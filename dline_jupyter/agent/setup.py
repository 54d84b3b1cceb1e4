"""What every request begins with: the system prompt and the tools, for one model."""

from collections.abc import Iterable

import msgspec

from dline_jupyter.archive import calibrations
from dline_jupyter.archive.entries import Setup, Summary
from dline_jupyter.context import tokens
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import SettingError
from dline_jupyter.tools.base import Tool

ROUGH_SETUP_CHARACTERS = 10_000


def set_up(conversation: Conversation, origin: str, system: str, tools: Iterable[Tool]) -> None:
    """Make the conversation one that the model at `origin` can be sent."""
    _check_native_compaction(conversation, origin)
    conversation.close_calls()
    setup = setup_for(conversation, origin, system, tools)
    if setup is not conversation.context.setup:
        if setup.origin != conversation.context.setup.origin:
            conversation.drop_preparation()
        conversation.append(setup)


def setup_for(conversation: Conversation, origin: str, system: str, tools: Iterable[Tool]) -> Setup:
    """The setup in force, or a new one if any of these differ from it."""
    definitions = tuple(tool.definition for tool in tools)
    encoded = msgspec.json.encode(definitions)
    context = conversation.context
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
