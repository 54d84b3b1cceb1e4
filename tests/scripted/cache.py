"""The providers' prefix caches. Each takes a request and returns the tokens that it reads and writes."""

import math
import time
from itertools import accumulate

LOOKBACK_POSITIONS = 20
AUTOMATIC_STEP_TOKENS = 128


class Cache:
    """An entry lasts from when it was last written or read. Set `clock` to simulate time."""

    def __init__(self):
        self.clock = lambda: time.time()
        self.automatic_seconds = math.inf
        self._entries = {}  # by prefix: when it was last used, and for how long it lasts

    def expire(self):
        self._entries.clear()

    def automatic(self, request, factor, minimum):
        """OpenAI's: the longest prefix seen before, in steps of 128 tokens."""
        prefixes, sizes = _prefixes(request, factor)
        now = self.clock()
        known = next((at for at in reversed(range(len(sizes))) if self._holds(prefixes[at], now)), -1)
        lasts = self.automatic_seconds
        self._entries.update(dict.fromkeys(prefixes[known + 1 if lasts == math.inf else 0 :], (now, lasts)))
        read = sizes[known] if known >= 0 else 0
        return (read - read % AUTOMATIC_STEP_TOKENS if read >= minimum else 0), 0

    def marked(self, request, factor, minimum):
        """Anthropic's: written at breakpoints alone, and found at most 20 positions before one."""
        prefixes, sizes = _prefixes(request, factor)
        now = self.clock()
        marks = [at for at, block in enumerate(request.blocks) if block.marked and sizes[at] >= minimum]
        found = [at for mark in marks for at in _lookback(request.blocks, mark)]
        hit = max((at for at in found if self._holds(prefixes[at], now)), default=None)
        read = 0 if hit is None else sizes[hit]
        for at in marks if hit is None else [hit, *marks]:
            # One that is there already keeps its own lifetime.
            lasts = (
                self._entries[prefixes[at]][1]
                if self._holds(prefixes[at], now)
                else request.blocks[at].marked
            )
            self._entries[prefixes[at]] = now, lasts
        return read, (sizes[marks[-1]] - read if marks else 0)

    def _holds(self, prefix, now):
        used, lasts = self._entries.get(prefix, (0, -math.inf))
        return now - used <= lasts


def _prefixes(request, factor):
    keys = (block.key for block in request.blocks)
    prefixes = list(accumulate(keys, lambda prefix, key: hash((prefix, key)), initial=hash(request.model)))
    return prefixes[1:], [int(size * factor) for size in accumulate(b.tokens for b in request.blocks)]


def _lookback(blocks, at):
    positions = 0
    while at >= 0 and positions < LOOKBACK_POSITIONS:
        yield at
        kind = blocks[at].kind
        at -= 1
        positions += not (kind in ("tool_use", "tool_result") and blocks[at].kind == kind)
