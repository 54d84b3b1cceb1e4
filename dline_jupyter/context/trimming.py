"""Leaving messages out, which is all that can be done while auto-compact is off."""

from collections.abc import Container, Iterator

from dline_jupyter.archive.entries import Trim
from dline_jupyter.context.placeholders import PLACEHOLDER_TOKENS
from dline_jupyter.context.sent import Context, Item, counted, split

# Dropping goes well below the limit, so that the next requests share a prefix.
TARGET_SHARE = 0.75


def plan_trim(context: Context, limit: int, readers: Container[str]) -> Trim | None:
    """What to leave out of a request that has reached `limit`: earlier copies of files, then old turns.

    `readers` names the tools that return a file.
    """
    scale = context.meter.scale
    copies = {item.id: item.tokens - PLACEHOLDER_TOKENS for item in _earlier_copies(context.items, readers)}
    size = context.used - scale * sum(copies.values())
    dropped: list[int] = []
    if size >= limit:
        for group in _expendable(context.items[len(context.lead) :]):
            dropped += (item.id for item in group)
            size -= scale * (counted(group) - sum(copies.pop(item.id, 0) for item in group))
            if size < limit * TARGET_SHARE:
                break
    return Trim(tuple(copies), tuple(dropped)) if copies or dropped else None


def _earlier_copies(items: list[Item], readers: Container[str]) -> Iterator[Item]:
    read_later = set()
    for item in reversed(items):
        if item.call and item.call.name in readers and not item.message.is_error:
            if item.tokens <= PLACEHOLDER_TOKENS:
                continue
            if item.call.arguments in read_later:
                yield item
            read_later.add(item.call.arguments)


def _expendable(items: list[Item]) -> Iterator[list[Item]]:
    """The turns between the first and the current one, and then the current turn's older rounds."""
    turns = split(items, at="turn")
    yield from turns[1:-1]
    if turns:
        rounds = split(turns[-1], at="round")
        answers = [at for at, group in enumerate(rounds) if group[0].kind == "answer"]
        yield from rounds[1 : max(answers, default=0)]
