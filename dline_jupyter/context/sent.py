"""What is sent: a pure function of the path to the head, kept up entry by entry."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from dline_jupyter.archive.entries import (
    Clearing,
    MessageEntry,
    Node,
    Prompt,
    Reply,
    Result,
    Setup,
    Summary,
    Trim,
    recall_id,
)
from dline_jupyter.context import tokens
from dline_jupyter.context.meter import Meter
from dline_jupyter.context.reading import Sample
from dline_jupyter.messages import Call, Frozen, Message

BULKY_BYTES = 1_000
PLACEHOLDER_TOKENS = 40
CLEARED = '[This result was cleared to save context. recall(id="{}") returns it.]'
SUPERSEDED = '[This file was read again later. recall(id="{}") returns this earlier copy.]'

Kind = Literal["native", "summary", "brief", "prompt", "answer", "result", "note"]
LEADING: tuple[Kind, ...] = ("native", "summary", "brief")


class Item(Frozen, frozen=True):
    """One message that is sent."""

    id: int
    kind: Kind
    message: Message
    tokens: int
    thinking: int = 0  # the part of `tokens` that leaves with the reply's bound blocks
    call: Call | None = None  # the call that a result answers
    full: "Item | None" = None  # a cleared result, as it was
    covered: bool = False  # a prompt that stays, although a summary covers it

    def unbound(self) -> "Item":
        """Without the blocks that hold only while everything before them is unchanged."""
        if not (self.message.opaque and self.message.opaque.bound):
            return self
        message = replace(self.message, opaque=None)
        return replace(self, message=message, tokens=self.tokens - self.thinking, thinking=0)

    def placeholder(self, text: str) -> "Item":
        message = replace(self.message, text=text.format(recall_id(self.id)), images=())
        return replace(self, message=message, tokens=PLACEHOLDER_TOKENS, full=None)


def counted(items: Iterable[Item]) -> int:
    return sum(item.tokens for item in items)


def split(items: Sequence[Item], *, at: Literal["round", "turn"]) -> list[list[Item]]:
    """Cut before each prompt, or wherever that parts no call from its result."""
    groups: list[list[Item]] = []
    for item in items:
        if not groups or (item.kind == "prompt" if at == "turn" else item.kind != "result"):
            groups.append([])
        groups[-1].append(item)
    return groups


class Context:
    """The messages that a request would carry now, and the meter that sizes them. A conversation owns one."""

    def __init__(self) -> None:
        self.setup = Setup("", "", (), 0, 0)
        self.items: list[Item] = []
        self.messages: list[Message] = []  # those of `items`, ready for a request
        self.bulky: list[Item] = []  # results that a clearing would replace
        self.unanswered: dict[str, Call] = {}
        self.meter = Meter()
        self.samples: list[Sample] = []
        self.added = 0  # counted tokens of every message on the path, sent or not
        self._edit: Literal["", "clearing", "compaction", "trim"] = ""

    @property
    def used(self) -> int:
        return self.meter.used

    @property
    def lead(self) -> list[Item]:
        """What earlier compactions left at the front."""
        return [item for item in self.items[: len(LEADING)] if item.kind in LEADING]

    @property
    def timeline(self) -> list[Sample]:
        """The size of each request, and of the next if an edit has come since the last."""
        return [*self.samples, Sample(self.used, self._edit)] if self._edit else list(self.samples)

    def apply(self, node: Node) -> None:
        match entry := node.entry:
            case Reply():
                self._add_reply(node.id, entry)
            case MessageEntry():
                self._add_input(node.id, entry)
            case Setup():
                self.setup = entry
                self.meter.set_up(entry)
                self._rewrite(self.items)
            case Summary():
                self._rewrite(self.compacted(node.id, entry))
                self._edit = "compaction"
            case Clearing():
                bulky = {item.id for item in self.bulky if item.id <= entry.through}
                self._rewrite(
                    replace(item.placeholder(CLEARED), full=item) if item.id in bulky else item
                    for item in self.items
                )
                self._edit = "clearing"
            case Trim():
                superseded, dropped = set(entry.superseded), set(entry.dropped)
                self._rewrite(
                    item.placeholder(SUPERSEDED) if item.id in superseded else item
                    for item in self.items
                    if item.id not in dropped
                )
                self._edit = "trim"

    def compacted(self, id: int, summary: Summary) -> list[Item]:
        """What would be sent after this summary. A text summary leaves a native one in place."""
        lead = self.lead
        if summary.message.opaque:
            items = [Item(id, "native", summary.message, summary.tokens)]
        else:
            items = [item for item in lead if item.kind == "native"]
            items.append(Item(id, "summary", summary.message, summary.tokens))
        if summary.brief:
            items.append(Item(id, "brief", Message("user", summary.brief), summary.brief_tokens))
        for item in self.items[len(lead) :]:
            if item.id > summary.through:
                items.append((item.full or item).unbound())
            elif item.id == summary.kept:
                items.append(replace(item, covered=True))
        return items

    def _add_input(self, id: int, entry: MessageEntry) -> None:
        if isinstance(entry, Result):
            call = self.unanswered.pop(entry.message.call_id, None)
            item = Item(id, "result", entry.message, entry.tokens, call=call)
        else:
            item = Item(id, "prompt" if isinstance(entry, Prompt) else "note", entry.message, entry.tokens)
        self.meter.add(item.tokens)
        self.added += item.tokens
        self._push(item)

    def _add_reply(self, id: int, reply: Reply) -> None:
        message, usage, meter = reply.message, reply.usage, self.meter
        thought = bool(message.thinking or message.opaque)
        if usage and usage.prompt_tokens:
            size = usage.prompt_tokens
            thinking = max(0, round(usage.output_tokens / meter.ratio) - reply.tokens) if thought else 0
            meter.report(usage, reply.tokens + thinking, thought=thought)
        else:
            size, thinking = meter.used, tokens.count(message.thinking)
            meter.add(reply.tokens + thinking)
        self.samples.append(Sample(size, self._edit))
        self._edit = ""
        self.added += reply.tokens + thinking
        self.unanswered = {call.id: call for call in message.calls}
        self._push(Item(id, "answer", message, reply.tokens + thinking, thinking))

    def _push(self, item: Item) -> None:
        self.items.append(item)
        self.messages.append(message := item.message)
        if item.kind == "result" and (message.images or len(message.text.encode()) > BULKY_BYTES):
            self.bulky.append(item)

    def _rewrite(self, items: Iterable[Item]) -> None:
        kept = [item.unbound() for item in items]
        self.items, self.messages, self.bulky = [], [], []
        for item in kept:
            self._push(item)
        self.meter.edit(counted(kept))
