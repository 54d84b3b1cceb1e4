"""A conversation's messages as JSON, encoded once and kept, so that a request costs only what it adds."""

import bisect
import itertools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from dline_jupyter.messages import Call, Message

# The strictest rules of any server: Anthropic's characters, and the length that Chat Completions allows.
PORTABLE_ID = re.compile("[A-Za-z0-9_-]{1,40}")
MAX_NAME_CHARACTERS = 64
MAX_BREAKPOINTS = 3  # the system prompt has the fourth

type Encode = Callable[[Sequence[Message], dict[str, Any]], bytes]
"""Turns a group into comma-separated items, with the given cache breakpoint at its end."""


class Transcript:
    """Messages in groups: each is a user's message, or an assistant's with the results of its calls."""

    def __init__(self, encode: Encode, keeps_id: Callable[[str], object]) -> None:
        self._encode = encode
        self._keeps_id = keeps_id
        self._messages: list[Message] = []
        self._starts: list[int] = []
        self._fragments: list[bytes] = []
        self._first_use: dict[str, int] = {}  # of each call id, as the start of its group
        self._cached: list[int] = []  # the lengths of the requests whose end was marked for the cache

    def update(self, messages: Sequence[Message]) -> None:
        shared = min(len(messages), len(self._messages))
        if messages[:shared] != self._messages:  # far quicker than the search, and usually false
            differing = itertools.compress(itertools.count(), map(operator.ne, self._messages, messages))
            shared = next(differing, shared)
        del self._cached[bisect.bisect_right(self._cached, shared) :]

        # The last shared group is encoded again, because it may have gained or lost results.
        kept = max(0, bisect.bisect_left(self._starts, shared) - 1)
        start = self._starts[kept] if kept else 0
        del self._starts[kept:], self._fragments[kept:]
        while self._first_use and next(reversed(self._first_use.values())) >= start:
            self._first_use.popitem()
        self._messages[start:] = messages[start:]

        for end in range(start + 1, len(messages) + 1):
            if end == len(messages) or messages[end].role != "tool":
                if fragment := self._encode(self._group(start, end), {}):
                    self._starts.append(start)
                    self._fragments.append(fragment)
                start = end

    def fragments(self) -> list[bytes]:
        return self._fragments.copy()

    def marked_fragments(
        self, mark: dict[str, Any], cache_tail: bool, stable: Sequence[int] = ()
    ) -> list[bytes]:
        """With breakpoints. One is where an earlier request ended, so the lookback never matters.

        One is before each of the messages `stable`, so that the cache has what a clearing leaves as it is.
        """
        messages = self._messages
        if cache_tail:
            replies = (at for at in reversed(range(len(messages))) if messages[at].role == "assistant")
            groups = (bisect.bisect_right(self._starts, place) - 1 for place in stable)
            wanted = [
                len(messages),
                *(self._starts[group] for group in groups if group > 0),
                next(replies, 0),
            ]
            ends = set(list(dict.fromkeys(wanted))[:MAX_BREAKPOINTS])
            if len(messages) not in self._cached[-1:]:
                self._cached.append(len(messages))
        else:
            # A breakpoint on what was never cached would pay for a write that nothing reads.
            ends = set(self._cached[-1:])
        fragments = self.fragments()
        for end in ends:
            if (index := bisect.bisect_left(self._starts, end) - 1) >= 0:
                start = self._starts[index]
                results = itertools.takewhile(
                    lambda message: message.role == "tool", messages[start + 1 : end]
                )
                fragments[index] = self._encode(self._group(start, start + 1 + len(list(results))), mark)
        return fragments

    def _group(self, start: int, end: int) -> list[Message]:
        """These messages, with new ids and names for calls whose own this server could refuse."""
        first, *results = group = self._messages[start:end]
        ids = {
            call.id: f"R{start:06x}{number:02x}"  # nine letters and digits, which even Mistral takes
            for number, call in enumerate(first.calls)
            if self._first_use.setdefault(call.id, start) != start or not self._keeps_id(call.id)
        }
        calls = tuple(Call(ids.get(call.id, call.id), _name(call), call.arguments) for call in first.calls)
        if calls == first.calls:
            return group
        results = [replace(result, call_id=ids.get(result.call_id, result.call_id)) for result in results]
        return [replace(first, calls=calls), *results]


def _name(call: Call) -> str:
    """A name that a model made up, such as "functions.read", would get every later request refused."""
    return re.sub("[^A-Za-z0-9_-]", "_", call.name[:MAX_NAME_CHARACTERS])
