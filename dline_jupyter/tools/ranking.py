"""Ranking texts for a query by BM25, with stemming.

There is no index: counting a query's few words through 10,000 texts is quicker than building one.
"""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

SATURATION = 1.2  # BM25's k1
LENGTH_WEIGHT = 0.75  # and its b
MAX_TERMS = 40
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese and Korean
WORD = re.compile(rf"(?P<unspaced>[{UNSPACED}]+)|[^\W_{UNSPACED}]+")
# Lower case for letters, and a space for all but those and digits.
SPACING = bytes(byte if chr(byte).isascii() and chr(byte).isalnum() else 32 for byte in range(256)).lower()
COMMON_WORDS = re.compile(
    "a|an|and|are|as|at|be|by|did|do|does|for|from|had|has|have|how|i|in|is|it|of|on|or|that|the|this|to|was"
    "|we|were|what|when|where|which|who|why|with|you"
)


class _Term(NamedTuple):
    forms: list[Any]  # what stands for it: bytes among the spaced words, or a string anywhere
    counts: list[int]  # by text
    weight: float


class Ranking:
    """`order` holds the index of each text with any of the query's terms: the best first, then the latest."""

    def __init__(self, query: str, texts: Sequence[str]) -> None:
        self._texts = texts
        self._spaced = [_spaced(text) for text in texts]
        self._terms = list(filter(None, map(self._counted, self._forms(_folded(query)))))
        mean = sum(map(len, texts)) / max(1, len(texts)) or 1
        dampings = [SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * len(text) / mean) for text in texts]
        scores = [0.0] * len(texts)
        for _, counts, weight in self._terms:
            for at in itertools.compress(range(len(texts)), counts):
                scores[at] += weight * counts[at] / (counts[at] + dampings[at])
        self.order = sorted(itertools.compress(range(len(texts)), scores), key=scores.__getitem__)[::-1]

    def rarest(self, index: int) -> str:
        """Of the query's terms that this text holds, in lower case and with spaces for punctuation."""
        term = max((term for term in self._terms if term.counts[index]), key=lambda term: term.weight)
        form = next(form for form in term.forms if isinstance(form, str) or form in self._spaced[index])
        return form if isinstance(form, str) else str(form.decode().strip())

    @cached_property
    def _corpus(self) -> bytes:
        return b"".join(self._spaced)

    @cached_property
    def _lowered(self) -> list[str]:
        return ["" if text.isascii() else _folded(text) for text in self._texts]

    def _counted(self, forms: list[Any]) -> _Term | None:
        texts: list[Any] = self._lowered if isinstance(forms[0], str) else self._spaced
        each = [map(type(form).count, texts, itertools.repeat(form)) for form in forms]
        counts = list(each[0] if len(each) == 1 else map(sum, zip(*each, strict=True)))
        holders = len(counts) - counts.count(0)
        return (
            _Term(forms, counts, math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5)))
            if holders
            else None
        )

    def _forms(self, query: str) -> Iterator[list[Any]]:
        from Stemmer import Stemmer

        stem = Stemmer("english").stemWord
        words = list(WORD.finditer(query))
        telling = [word for word in words if not COMMON_WORDS.fullmatch(word[0])] or words
        for root, word in list({stem(word[0]): word for word in telling}.items())[:MAX_TERMS]:
            text = word[0]
            if word["unspaced"]:
                pairs = {text, *(text[at : at + 2] for at in range(len(text) - 1))}
                yield from ([pair] for pair in sorted(pairs)[:MAX_TERMS])
            elif not text.isascii():
                yield [text]
            else:
                # A stem may end otherwise than its words do, as "studi" of "study".
                start = root[:-1] if len(root) > 3 and root.isalpha() else root
                found = self._starting(start) if root.isalpha() and len(root) > 2 else []
                forms = {_spaced(each) for each in found if stem(each) == root}
                forms |= {own} if (own := _spaced(text)) in self._corpus else set()
                yield sorted(forms) or [text.encode()]  # or else it may be part of a longer name
        # An identifier such as total_sales counts as a whole too, and so does the whole query.
        for phrase in dict.fromkeys([*query.split()[:MAX_TERMS], query.strip()]):
            whole = b" %b " % _spaced(phrase).strip()
            if phrase.isascii() and len(whole.split()) > 1 and whole in self._corpus:
                yield [whole]

    def _starting(self, start: str) -> list[str]:
        """The words that begin so."""
        endings = set(re.findall(b"%b(?<= %b)([a-z]*) " % (start.encode(), start.encode()), self._corpus))
        return [start + ending.decode() for ending in endings]


def _spaced(text: str) -> bytes:
    """Its Latin letters and digits, in lower case and with a space on each side of every word."""
    return b" %b " % text.encode(errors="replace").translate(SPACING)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()
