"""What is sent: a pure function of the path to the head, kept up entry by entry."""

import copy
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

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
from dline_jupyter.context.placeholders import (
    CLEARED,
    PLACEHOLDER_TOKENS,
    SUPERSEDED,
    cleared,
    is_bulky_result,
)
from dline_jupyter.context.reading import Sample
from dline_jupyter.messages import Call, Frozen, Message, Usage

TURNS_OF_GROWTH = 5
SURELY_WARM_SECONDS = 300
TELLING_TOKENS = 5_000

type Kind = Literal["native", "summary", "brief", "prompt", "answer", "result", "note"]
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


class Bulky(NamedTuple):
    """A message that a clearing would shorten."""

    place: int  # among the items
    tokens_before: int
    gain_so_far: int  # from clearing it and those before it
    cleared: Item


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
        self.bulky: list[Bulky] = []
        self.unanswered: dict[str, Call] = {}
        self.meter = Meter()
        self.samples: list[Sample] = []
        self.added = 0  # counted tokens of every message on the path, sent or not
        self.used_after_reply = 0  # what the meter last showed
        self.last_usage = Usage()  # as long as no edit has come since
        self.is_cached = False  # a request has been made since the system prompt or the tools last changed
        self.is_cached_long = False
        self._turn_starts: list[int] = []  # in `added`
        self.rewrites_all = False  # a clearing has shown that this provider keeps no start of the messages
        self._cleared_from: tuple[int, int] | None = None  # a place, and the counted tokens before it
        self._replied_at = 0.0
        self._counted = 0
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

    @property
    def turn_growth(self) -> int:
        """How much the next turn is likely to add, going by the last few."""
        starts = self._turn_starts[-TURNS_OF_GROWTH:]
        return round(self.meter.ratio * (self.added - starts[0]) / len(starts)) if starts else 0

    @property
    def boundaries(self) -> tuple[int, ...]:
        """Among the items: where a clearing began, if no request has followed it, and where the next will."""
        last = [self._cleared_from[0]] if self._cleared_from else []
        return (*last, *(each.place for each in self.bulky[:1]))

    def copy(self) -> "Context":
        """One that stays as this is now, for another thread to read."""
        other = copy.copy(self)
        other.items = list(self.items)
        other.meter = copy.copy(self.meter)
        return other

    def apply(self, node: Node) -> None:
        match entry := node.entry:
            case Reply():
                self._learn_of_cache(entry.usage, node.at)
                self._add_reply(node.id, entry)
            case MessageEntry():
                self._add_input(node.id, entry)
            case Setup():
                self.setup = entry
                self.is_cached = False
                self.meter.set_up(entry)
                self._rewrite(self.items)
            case Summary():
                self._rewrite(self.compacted(node.id, entry))
                self._edit = "compaction"
            case Clearing():
                self._clear(entry)
                self._edit = "clearing"
            case Trim():
                superseded = set(entry.superseded)
                dropped = set(entry.dropped)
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

    def _clear(self, clearing: Clearing) -> None:
        if clearing.with_excerpts:
            old = {each.place: each.cleared for each in self.bulky if each.cleared.id <= clearing.through}
            # What precedes the first placeholder is as it was, so its thinking holds and its cache does.
            intact = min(old, default=len(self.items))
        else:
            results = ((at, item) for at, item in enumerate(self.items) if item.id <= clearing.through)
            old = {at: item.placeholder(CLEARED) for at, item in results if is_bulky_result(item.message)}
            intact = 0
        items = (replace(old[at], full=item) if at in old else item for at, item in enumerate(self.items))
        self._rewrite(items, intact)
        self._cleared_from = intact, counted(self.items[:intact])

    def _learn_of_cache(self, usage: Usage | None, at: float) -> None:
        if usage and self._cleared_from and self.is_cached and at - self._replied_at < SURELY_WARM_SECONDS:
            intact = self.meter.scale * self._cleared_from[1]
            if intact > self.meter.setup + TELLING_TOKENS:
                self.rewrites_all = usage.cache_read_tokens < self.meter.setup + intact / 2
        self._cleared_from = None
        self._replied_at = at

    def _add_input(self, id: int, entry: MessageEntry) -> None:
        if isinstance(entry, Prompt):
            self._turn_starts.append(self.added)
        if isinstance(entry, Result):
            call = self.unanswered.pop(entry.message.call_id, None)
            item = Item(id, "result", entry.message, entry.tokens, call=call)
        else:
            item = Item(id, "prompt" if isinstance(entry, Prompt) else "note", entry.message, entry.tokens)
        self.meter.add(item.tokens)
        self.added += item.tokens
        self._push(item)

    def _add_reply(self, id: int, reply: Reply) -> None:
        message = reply.message
        usage = reply.usage
        meter = self.meter
        thought = bool(message.thinking or message.opaque)
        if usage and usage.prompt_tokens:
            size = usage.prompt_tokens
            thinking = max(0, round(usage.output_tokens / meter.ratio) - reply.tokens) if thought else 0
            meter.report(usage, reply.tokens + thinking, thought=thought)
        else:
            size = meter.used
            thinking = tokens.count(message.thinking)
            meter.add(reply.tokens + thinking)
        self.samples.append(Sample(size, self._edit))
        self._edit = ""
        self.used_after_reply = meter.used
        self.last_usage = usage or Usage()
        self.is_cached = True
        self.is_cached_long = reply.is_cached_long
        self.added += reply.tokens + thinking
        self.unanswered = {call.id: call for call in message.calls}
        self._push(Item(id, "answer", message, reply.tokens + thinking, thinking))

    def _push(self, item: Item) -> None:
        if not item.full and (shorter := cleared(item.message, item.tokens - item.thinking, item.id)):
            message, size = shorter
            stand_in = replace(item, message=message, tokens=size + item.thinking)
            gain = item.tokens - stand_in.tokens + (self.bulky[-1].gain_so_far if self.bulky else 0)
            self.bulky.append(Bulky(len(self.items), self._counted, gain, stand_in))
        self.items.append(item)
        self.messages.append(item.message)
        self._counted += item.tokens

    def _rewrite(self, items: Iterable[Item], intact: int = 0) -> None:
        kept = [item if at < intact else item.unbound() for at, item in enumerate(items)]
        self.items = []
        self.messages = []
        self.bulky = []
        self._counted = 0
        self._cleared_from = None
        self.last_usage = Usage()
        for item in kept:
            self._push(item)
        self.meter.edit(self._counted)
