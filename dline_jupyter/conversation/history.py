"""A conversation as the user reads it: its turns, its checkpoints and the full record."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dline_jupyter.archive.entries import (
    Clearing,
    MessageEntry,
    Node,
    Prompt,
    Recap,
    Remark,
    Reply,
    Result,
    Summary,
    Trim,
    recall_id,
)
from dline_jupyter.events import CompactionFinished, Spend
from dline_jupyter.messages import Call, CallStatus, Outcome
from dline_jupyter.tools.results.shaping import whole

PAGE_BYTES = 500_000
ENTRY_BYTES = 1_000  # about what its HTML adds
NATIVE_SUMMARY = "The provider compacted this conversation into a form that only it can read."


@dataclass(frozen=True)
class Exchange:
    """A turn as just its prompt and its answer."""

    number: int
    prompt: str
    answer: str = ""


@dataclass(frozen=True)
class Checkpoint:
    """A compaction, which `/restore` can go back before."""

    number: int
    tokens_before: int
    tokens_after: int
    automatic: bool
    at: float
    summary: str
    entry: int
    restores: int  # where the conversation stood before

    def finished(self, conversation: str, spend: Spend, *, replayed: bool = False) -> CompactionFinished:
        sizes = self.tokens_before, self.tokens_after
        return CompactionFinished(self.summary, *sizes, spend, self.number, conversation, replayed)


@dataclass(frozen=True)
class Listing:
    """A conversation or a branch that `/resume` can open."""

    reference: str  # for /resume
    title: str
    notebook: str
    updated: float
    turns: int
    current: bool
    branch: bool


@dataclass(frozen=True)
class HistoryItem:
    """One entry of the full record."""

    id: str
    kind: Literal["prompt", "answer", "result", "summary", "note", "typed", "edit"]
    text: str
    thinking: str = ""
    calls: tuple[Call, ...] = ()
    outcome: Outcome | None = None
    turn: int = 0
    call: Call | None = None  # the one that a result answers
    status: CallStatus = "finished"


def exchanges(path: Iterable[Node]) -> list[Exchange]:
    found: list[Exchange] = []
    continued = False
    for node in path:
        match entry := node.entry:
            case Prompt():
                found.append(Exchange(len(found) + 1, entry.text))
            case Reply(message=message):
                earlier = found[-1].answer if continued else ""
                found[-1] = replace(found[-1], answer=earlier + message.text)
                continued = entry.continues
    return found


def checkpoints(nodes: Iterable[Node]) -> list[Checkpoint]:
    """They are numbered over all branches, so that the number on a card stays true."""
    found: list[Checkpoint] = []
    for node in nodes:
        if isinstance(entry := node.entry, Summary | Recap):
            automatic, restores = (
                (entry.automatic, node.parent) if isinstance(entry, Summary) else (False, entry.source)
            )
            sizes = (entry.tokens_before, entry.tokens_after)
            text = entry.text or NATIVE_SUMMARY
            found.append(Checkpoint(len(found) + 1, *sizes, automatic, node.at, text, node.id, restores))
    return found


def pages(path: Sequence[Node], original_sizes: Mapping[int, int]) -> list[slice]:
    """The path in stretches of a bounded size, the newest first. No result is parted from its call."""
    found: list[slice] = []
    end = len(path)
    size = 0
    for at in reversed(range(len(path))):
        node = path[at]
        if isinstance(entry := node.entry, MessageEntry):
            message = entry.message
            texts = [message.text, message.thinking, *(call.arguments for call in message.calls)]
            own = sum(map(len, texts)) + sum(len(image.data) for image in message.images)
            size += original_sizes.get(node.id, own) + ENTRY_BYTES
        # A page ends with a whole turn, unless the turn is far too long for one.
        is_full = size >= (PAGE_BYTES if isinstance(entry, Prompt) else 2 * PAGE_BYTES)
        if is_full and isinstance(entry, Prompt | Reply):
            found.append(slice(at, end))
            end = at
            size = 0
    return [*found, slice(0, end)] if size else found


def items(path: Iterable[Node], originals: Mapping[int, Outcome], turn: int = 0) -> Iterator[HistoryItem]:
    """`turn` is the number of the one before the path's first."""
    calls: dict[str, Call] = {}
    for node in path:
        id = recall_id(node.id)
        match entry := node.entry:
            case Prompt():
                turn += 1
                yield HistoryItem(id, "prompt", entry.text, turn=turn)
            case Reply(message=message):
                calls = {call.id: call for call in message.calls}
                yield HistoryItem(id, "answer", message.text, message.thinking, message.calls, turn=turn)
            case Result():
                outcome = originals.get(node.id) or entry.outcome
                call = calls.get(entry.message.call_id)
                yield HistoryItem(
                    id, "result", whole(outcome), outcome=outcome, turn=turn, call=call, status=entry.status
                )
            case Summary() | Recap():
                yield HistoryItem(id, "summary", entry.text or NATIVE_SUMMARY, turn=turn)
            case Remark(typed=typed) if typed:
                yield HistoryItem(id, "typed", typed, turn=turn)
            case Remark():
                yield HistoryItem(id, "note", entry.message.text, turn=turn)
            case Clearing():
                yield HistoryItem(
                    id, "edit", f"Bulky results up to {recall_id(entry.through)} were cleared.", turn=turn
                )
            case Trim():
                left_out = len(entry.dropped) + len(entry.superseded)
                yield HistoryItem(id, "edit", f"{left_out} messages were left out.", turn=turn)


def lines_changed(nodes: Iterable[Node]) -> tuple[int, int]:
    """Added and removed, on every branch: going back does not undo a change to a file."""
    changes = [node.entry.change for node in nodes if isinstance(node.entry, Result) and node.entry.change]
    return sum(change.added for change in changes), sum(change.removed for change in changes)
