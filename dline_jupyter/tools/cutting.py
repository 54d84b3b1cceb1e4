"""Making text shorter without splitting a character or leaving a piece of a secret behind."""

import re

from dline_jupyter import masking
from dline_jupyter.messages import well_formed

MARK = "\n[… {:,} bytes left out …]\n"
_MARKS = re.compile(re.escape(MARK).replace(re.escape("{:,}"), "([0-9,]{1,19})").encode())


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def joined(head: bytes | bytearray, tail: bytes | bytearray, total: int) -> str:
    """The two ends of `total` bytes around a mark, without the characters that the cuts split."""
    start, end = head.decode(errors="ignore"), tail.decode(errors="ignore")
    return start + MARK.format(total - size(start) - size(end)) + end


def cut(text: str, limit: int) -> str:
    """The head and tail of masked text within `limit` bytes, or the mark alone if no more fits."""
    if size(text) <= limit:
        return text
    data = text.encode(errors="replace")
    # Where an earlier cut's mark falls out, the new one counts what that one stood for.
    earlier = [(mark.span(), int(b"0" + mark[1].replace(b",", b""))) for mark in _MARKS.finditer(data)]
    half = max(0, limit - size(MARK.format(len(data) + sum(lost for _, lost in earlier)))) // 2
    head = half
    tail = len(data) - half
    total = len(data)
    for (start, end), lost in earlier:
        if end > head and start < tail:
            head, tail, total = min(head, start), max(tail, end), total + lost - (end - start)
    return joined(data[:head], data[tail:], total)


def cut_both(first: str, second: str, limit: int) -> tuple[str, str]:
    """Cut two texts to `limit` bytes in all. Each is sure of half, and gets what the other leaves."""
    first = cut(first, max(limit // 2, limit - size(second)))
    return first, cut(second, max(0, limit - size(first)))


def clip(text: str, characters: int) -> str:
    """The masked start of any text, with an ellipsis if there is more."""
    start = text[: characters + masking.CONTEXT_CHARACTERS]
    shown = well_formed(masking.covered(start, masking.find(start), end=characters))
    return f"{shown}…" if len(text) > characters else shown
