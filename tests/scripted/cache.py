"""The providers' prefix caches. Each takes a request and returns the tokens that it reads and writes."""

from itertools import accumulate

LOOKBACK_POSITIONS = 20
AUTOMATIC_STEP_TOKENS = 128


class Cache:
    def __init__(self):
        self._prefixes = set()

    def expire(self):
        self._prefixes.clear()

    def automatic(self, request, factor, minimum):
        """OpenAI's: the longest prefix seen before, in steps of 128 tokens."""
        prefixes, sizes = _prefixes(request, factor)
        known = next((at for at in reversed(range(len(sizes))) if prefixes[at] in self._prefixes), -1)
        self._prefixes.update(prefixes[known + 1 :])
        read = sizes[known] if known >= 0 else 0
        return (read - read % AUTOMATIC_STEP_TOKENS if read >= minimum else 0), 0

    def marked(self, request, factor, minimum):
        """Anthropic's: written at breakpoints alone, and found at most 20 positions before one."""
        prefixes, sizes = _prefixes(request, factor)
        marks = [at for at, block in enumerate(request.blocks) if block.marked and sizes[at] >= minimum]
        found = [at for mark in marks for at in _lookback(request.blocks, mark)]
        read = max((sizes[at] for at in found if prefixes[at] in self._prefixes), default=0)
        self._prefixes.update(prefixes[at] for at in marks)
        return read, (sizes[marks[-1]] - read if marks else 0)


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
