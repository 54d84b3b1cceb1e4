"""What a conversation would have cost under another rule. It goes by sizes alone, to follow a drag."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dline_jupyter.archive.entries import MessageEntry, Node, Prompt, Reply, Setup, Summary
from dline_jupyter.context import placeholders
from dline_jupyter.context.budget import MAX_BRIEF_TOKENS, Budget, Policy, divide
from dline_jupyter.context.clearing import RECENT_MESSAGES, Move
from dline_jupyter.context.costs import LONG_LIFETIME_SECONDS, SUMMARY_TOKENS, Outlook, Pace
from dline_jupyter.messages import Rates

BRIEF_TOKENS_A_PROMPT = 16
SUMMARY_REQUEST_TOKENS = 300


class Footprint(NamedTuple):
    """One entry of a conversation, as far as costs go. Sizes are in the model's tokens."""

    kind: Literal["prompt", "reply", "other", "compact", "setup"]  # "compact" is a compaction by hand
    size: int = 0
    gain: int = 0  # from clearing it
    output: int = 0  # of a reply, as it was billed
    at: float = 0.0
    is_long: bool = False


@dataclass(frozen=True)
class Terms:
    """All that a forecast takes from the conversation as it really went."""

    footprints: list[Footprint]
    setup: int
    summary: int  # the size of a summary
    rates: Rates
    lifetime: float
    pace: Pace
    window: int | None


@dataclass(frozen=True)
class Forecast:
    """Beside what the conversation did cost."""

    cost_usd: float
    summaries: int
    real_cost_usd: float
    real_summaries: int


def footprints(path: Iterable[Node], scale: float) -> Iterator[Footprint]:
    for node in path:
        match entry := node.entry:
            case MessageEntry(message, tokens):
                shorter = placeholders.cleared(message, tokens, node.id)
                size = round(scale * tokens)
                gain = round(scale * (tokens - shorter[1])) if shorter else 0
                if not isinstance(entry, Reply):
                    yield Footprint("prompt" if isinstance(entry, Prompt) else "other", size, gain)
                    continue
                output = entry.usage.output_tokens if entry.usage else size
                # Thinking goes back with the reply.
                size = max(size, output) if message.thinking or message.opaque else size
                yield Footprint("reply", size, gain, output, node.at, entry.is_cached_long)
            case Summary(automatic=False):
                yield Footprint("compact")
            case Setup():
                yield Footprint("setup")


def summary_size(path: Iterable[Node], scale: float) -> int:
    sizes = [node.entry.tokens for node in path if isinstance(node.entry, Summary)]
    return round(scale * sum(sizes) / len(sizes)) if sizes else SUMMARY_TOKENS


class Rehearsal:
    """A conversation gone through again under one rule, with the decisions that the agent would make."""

    def __init__(self, terms: Terms, policy: Policy) -> None:
        self.cost_usd = 0.0
        self.summaries = 0
        self._terms = terms
        self._policy = policy
        self._size = terms.setup
        self._cached = 0  # the start of the context that the cache holds
        self._expires = 0.0
        self._added = 0
        self._requests = 0
        self._messages = 0
        self._prompts = 0  # what the brief would hold of them
        self._round = 0  # the latest round's size
        self._prompt = 0
        self._recent: deque[tuple[int, int, int]] = deque()  # bulky: its number, what precedes it, its gain
        self._gain = 0  # from those that are old enough
        self._before_gain = 0
        for each in terms.footprints:
            self._take(each)

    def _take(self, each: Footprint) -> None:
        if each.kind == "setup":
            self._expires = 0
        elif each.kind == "compact":
            self._compact(MAX_BRIEF_TOKENS)
        else:
            if each.kind == "reply":
                self._request(each)
            elif each.kind == "prompt":
                self._prompt = each.size
                self._prompts += each.size + BRIEF_TOKENS_A_PROMPT
            self._add(each)

    def _add(self, each: Footprint) -> None:
        if each.gain > 0:
            self._recent.append((self._messages, self._size, each.gain))
        self._messages += 1
        self._size += each.size
        self._added += each.size
        self._round += each.size
        while self._recent and self._recent[0][0] < self._messages - RECENT_MESSAGES:
            _, before, gain = self._recent.popleft()
            self._before_gain = self._before_gain if self._gain else before
            self._gain += gain

    def _request(self, reply: Footprint) -> None:
        terms = self._terms
        if is_cold := reply.at > self._expires:
            self._cached = 0
        outlook = Outlook(terms.rates, terms.setup, self._added, self._requests, terms.pace, reply.is_long)
        break_even = outlook.break_even() if self._policy.rule == "economy" else float("inf")
        if budget := divide(terms.window, self._policy, break_even, terms.rates.step):
            self._make_room(budget, outlook, is_cold)
        self.cost_usd += self._cached * terms.rates.read + (self._size - self._cached) * outlook.write
        self.cost_usd += reply.output * terms.rates.output
        self._cached = self._size
        self._expires = reply.at + (LONG_LIFETIME_SECONDS if reply.is_long else terms.lifetime)
        self._requests += 1
        self._round = 0

    def _make_room(self, budget: Budget, outlook: Outlook, is_cold: bool) -> None:
        move = Move(self._size, self._gain, self._size - self._before_gain - self._gain)
        freed = self._gain if move.is_due(budget, outlook, is_cold=is_cold) else 0
        if budget.automatic and self._size - freed >= budget.trigger:
            self._compact(budget.brief)
        elif freed:
            self._size -= freed
            self._cached = min(self._cached, self._before_gain)
            self._recent = deque((number, before - freed, gain) for number, before, gain in self._recent)
            self._gain = 0
        if not budget.automatic and self._size >= budget.window - budget.margin - budget.floor:
            self._start_over(self._size * 3 // 4)

    def _compact(self, brief: int) -> None:
        terms = self._terms
        rates = self._terms.rates
        after = terms.setup + terms.summary + min(brief, self._prompts) + self._round + self._prompt
        if after < self._size:
            unread = max(0, self._size - self._round - self._cached) + SUMMARY_REQUEST_TOKENS
            self.cost_usd += self._cached * rates.read + unread * rates.write + terms.summary * rates.output
            self.summaries += 1
            self._start_over(after)

    def _start_over(self, size: int) -> None:
        self._size = size
        self._cached = min(self._cached, self._terms.setup)
        self._recent.clear()
        self._gain = 0
