"""Rolling passes: each folds the next run of turns into the summary so far."""

import functools
import itertools
from collections.abc import Callable, Sequence

from dline_jupyter.archive.entries import recall_id
from dline_jupyter.compaction import plan, wording
from dline_jupyter.compaction.writer import Writer
from dline_jupyter.context.sent import Item
from dline_jupyter.errors import CompactionError
from dline_jupyter.events import CompactionProgress


def roll(
    writer: Writer, lead: Sequence[Item], items: Sequence[Item], enough: Callable[[str, int], bool]
) -> tuple[str, int]:
    """The summary, and the id of the last message that it covers. `enough` may end it after any pass."""
    sizes = writer.sizes
    summary = ""
    through = 0

    def announce(number: int, reused: bool) -> None:
        writer.emit(CompactionProgress("pass", number, reused=reused))

    for number in itertools.count(1):
        taken = plan.next_pass(items, sizes.request(lead), sizes)
        if not taken:
            break
        summary = writer.write(
            [*lead, *items[:taken]], sizes.summary, announce=functools.partial(announce, number)
        )
        through = items[taken - 1].id
        lead, items = [wording.notes(summary)], [item.unbound() for item in items[taken:]]
        if not items or enough(summary, through):
            break
    if not summary:
        raise CompactionError(
            f"Message {recall_id(items[0].id)} cannot be compacted: with its results, it is larger than the "
            "model's window. Run /config summary_strategy=auto to summarise it in pieces."
        )
    return summary, through
