"""Hiding secrets in text from the kernel, a file or a tool, before the model or the archive sees it."""

from dline_jupyter.masking import named, placed, shaped
from dline_jupyter.masking.named import is_secret
from dline_jupyter.masking.scan import Span, Text
from dline_jupyter.messages import well_formed
from dline_jupyter.settings import keys
from dline_jupyter.settings.keys import MASK

__all__ = ["CONTEXT_CHARACTERS", "MASK", "Span", "covered", "find", "is_secret", "mask"]

# A secret is told by what surrounds it. So text is masked with this much on each side, and only then cut.
CONTEXT_CHARACTERS = 4_096


def mask(text: str, known_keys: list[str] | None = None) -> str:
    """The text with each secret replaced, and fit to be stored. No line break is added or removed.

    Whoever masks many short texts passes `keys.known()`, to spare each a look at the environment.
    """
    return well_formed(covered(text, find(text, known_keys)))


def find(text: str, known_keys: list[str] | None = None) -> list[Span]:
    """Where the secrets are: in order, and apart from each other."""
    scanned = Text(text)
    known_keys = keys.known() if known_keys is None else known_keys
    found = [*keys.find(text, known_keys), *shaped.find(scanned), *placed.find(scanned), *named.find(scanned)]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def covered(text: str, spans: list[Span], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]`, with a mask in place of whatever it holds of each span."""
    end = len(text) if end is None else end
    parts: list[str] = []
    for left, right in spans:
        if right > start and left < end:
            parts += text[start:left], MASK
            start = right
    return "".join([*parts, text[start:end]])
