"""Ranking texts for a query by BM25, with stemming.

There is no index: counting a query's few words through 10,000 texts is quicker than building one.
"""

import math
import re
import string
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

SATURATION = 1.2  # BM25's k1
LENGTH_WEIGHT = 0.75  # and its b
MAX_TERMS = 40
UNSPACED = re.compile(
    "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"
)  # Thai, Japanese, Chinese, Korean
SEPARATORS = str.maketrans(dict.fromkeys(string.punctuation + string.whitespace, " "))
OTHER_SEPARATORS = re.compile(r"[^\w\x00-\x7f]")
COMMON_WORDS = re.compile(
    "a|an|and|are|as|at|be|by|did|do|does|for|from|had|has|have|how|i|in|is|it|of|on|or|that|the|this|to|was"
    "|we|were|what|when|where|which|who|why|with|you"
)


@dataclass(frozen=True)
class Hit:
    index: int
    score: float
    rarest: str  # of the query's terms that the text holds, as it writes it in lower case


def ranked(query: str, texts: Sequence[str]) -> list[Hit]:
    """Every text that holds any of the query's terms, the best first. Of equals, the later comes first."""
    spaced = [_spaced(text) for text in texts]
    mean = sum(map(len, spaced)) / max(1, len(spaced))
    scores: dict[int, float] = {}
    rarest: dict[int, tuple[float, list[str]]] = {}
    for forms in _terms(query, "".join(spaced)):
        counts = _counts(forms, spaced)
        weight = math.log(1 + (len(texts) - len(counts) + 0.5) / (len(counts) + 0.5))
        for at, count in counts:
            damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * len(spaced[at]) / mean)
            scores[at] = scores.get(at, 0) + weight * count * (SATURATION + 1) / (count + damping)
            if at not in rarest or weight > rarest[at][0]:
                rarest[at] = weight, forms
    order = sorted(scores, key=lambda at: (scores[at], at), reverse=True)
    return [
        Hit(at, scores[at], next(form for form in rarest[at][1] if form in spaced[at]).strip())
        for at in order
    ]


def _spaced(text: str) -> str:
    """In lower case, with a space on each side of every word."""
    if not text.isascii():
        text = UNSPACED.sub(r" \g<0> ", OTHER_SEPARATORS.sub(" ", unicodedata.normalize("NFKC", text)))
    return f" {text.lower().translate(SEPARATORS)} "


def _counts(forms: list[str], spaced: list[str]) -> list[tuple[int, int]]:
    counts = [text.count(forms[0]) for text in spaced]
    for form in forms[1:]:
        counts = [count + text.count(form) for count, text in zip(counts, spaced, strict=True)]
    return [(at, count) for at, count in enumerate(counts) if count]


def _terms(query: str, corpus: str) -> Iterator[list[str]]:
    """Each term, as the strings that stand for it in the spaced texts."""
    from snowballstemmer.english_stemmer import EnglishStemmer

    stem = EnglishStemmer().stemWord
    words = _spaced(query).split()
    telling = [word for word in words if not COMMON_WORDS.fullmatch(word)] or words
    for root, word in list({stem(word): word for word in telling}.items())[:MAX_TERMS]:
        if UNSPACED.match(word):
            pairs = {word, *(word[at : at + 2] for at in range(len(word) - 1))}
            yield from ([pair] for pair in sorted(pairs)[:MAX_TERMS])
            continue
        # A stem may end otherwise than its words do, as "studi" of "study".
        start = root[:-1] if len(root) > 3 and root.isalpha() else root
        candidates = set(re.findall(f" {re.escape(start)}[^ ]*", corpus))
        forms = [f"{each} " for each in sorted(candidates) if stem(each[1:]) == root]
        forms += [f" {word} "] if f" {word} " not in forms and f" {word}" not in candidates else []
        yield forms if any(form in corpus for form in forms) else [word]  # part of a longer name
    # An identifier such as total_sales counts as a whole too, and so does the whole query.
    for phrase in dict.fromkeys([*query.split()[:MAX_TERMS], query]):
        if len(_spaced(phrase).split()) > 1:
            yield [f" {_spaced(phrase).strip()} "]
