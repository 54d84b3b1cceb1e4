"""The provider's own compaction, whose output only that provider can read."""

import dataclasses
import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from dline_jupyter.archive.entries import recall_id
from dline_jupyter.compaction import plan
from dline_jupyter.compaction.writer import TooLarge, Writer
from dline_jupyter.context import tokens
from dline_jupyter.context.sent import Item
from dline_jupyter.errors import CompactionError, ContextOverflow, ProviderError
from dline_jupyter.events import CompactionProgress
from dline_jupyter.messages import Usage

ATTEMPT_SECONDS = 600
FOCUS = "In compacting this conversation, the user wants the focus on:"
WAY_OUT = "The conversation is unchanged. For a text summary instead, run /config summary_strategy=merge."


def compact(writer: Writer, lead: Sequence[Item], items: Sequence[Item], focus: str) -> Item:
    """One item that stands for `lead` and `items`. What one request can't hold goes into the next."""
    sizes = writer.sizes
    numbers = itertools.count(1)
    if focus:  # among the instructions: a user's message would come back word for word, for good
        system = f"{writer.ordinary.system}\n\n{FOCUS} {focus}"
        writer = dataclasses.replace(writer, ordinary=replace(writer.ordinary, system=system))
    while items:
        taken = plan.native_prefix(items, sizes.request(lead), sizes)
        if not taken:
            raise CompactionError(
                f"Message {recall_id(items[0].id)} cannot be compacted by the provider, because it does not "
                f"fit the window beside what is compacted already. {WAY_OUT}"
            )
        writer.emit(CompactionProgress("native", next(numbers)))
        lead, items = [_compact(writer, [*lead, *items[:taken]])], items[taken:]
    return lead[0]


def _compact(writer: Writer, items: list[Item]) -> Item:
    messages = [item.message for item in items]
    request = replace(
        writer.ordinary,
        messages=messages,
        deadline_seconds=ATTEMPT_SECONDS,
        expected=Usage(writer.sizes.request(items)),
    )
    try:
        completion = writer.model.send(request, "summary", writer.cancel, on_retry=writer.emit, native=True)
    except ContextOverflow as error:
        raise TooLarge(writer.sizes.request(items), error.window) from None
    except ProviderError as error:
        raise CompactionError(f"The provider's own compaction failed. {error} {WAY_OUT}") from None
    # Ciphertext says nothing of its size, but the tokens that were generated for it do.
    hidden = completion.usage.output_tokens if completion.usage else writer.sizes.summary
    return Item(0, "native", completion.message, tokens.of_message(completion.message) + hidden)
