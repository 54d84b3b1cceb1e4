"""Text in the form that the patterns search.

Each pattern starts with a fixed string, and looks behind it for anything earlier. `re` then skips from one
occurrence to the next, some thirty times faster than it would try every position.
"""

import re

type Span = tuple[int, int]

# Plain, escaped inside another string, or as HTML writes it.
QUOTE = r"""(?:\\{0,3}["']|&(?:quot|\#39|\#x27);)"""


class Text:
    """Two copies with one byte for each character, so that their positions are the original's."""

    def __init__(self, original: str) -> None:
        self.exact = original.encode("ascii", "replace")
        self.lower = self.exact.lower()


def pattern(source: str) -> re.Pattern[bytes]:
    return re.compile(source.encode(), re.VERBOSE)


def word(start: str) -> str:
    """A pattern for this fixed string, where no letter or digit comes before it."""
    fixed = re.escape(start)
    return rf"{fixed}(?:(?<![A-Za-z0-9]{fixed})|(?<=\\[nt]{fixed}))"
