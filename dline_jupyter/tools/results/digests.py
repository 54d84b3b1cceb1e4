"""Telling whether a call gave the same result as before, without keeping the result.

A digest has parts with spaces between, and a later result agrees if it has each of them. A part is one hash,
or three with dots between: of the result without what varies by itself, of all of it, and of its first lines.
"""

import base64
import hashlib
import re
import zlib

import msgspec

from dline_jupyter.messages import Call, Outcome, Rendering
from dline_jupyter.tools.results.shaping import whole
from dline_jupyter.tools.results.volatile import steadied

HASH_CHARACTERS = 12
MAX_LINES = 24  # whose changes can be pointed to
LINE_HASH_CHARACTERS = 2
# A chart that is data rather than a picture. Its random ids are no difference.
CHART_TYPE = re.compile(r"application/(?!vnd\.jupyter\.widget).*json")
RANDOM_ID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}")


class Findings(Outcome, frozen=True):
    """A subagent's answer, with the calls that it rests on and their digests."""

    evidence: tuple[tuple[Call, str], ...] = ()


def digest(outcome: Outcome, began: float | None = None, ended: float | None = None) -> str:
    """For a call that ran between these moments. By default, just now."""
    if outcome.basis:
        return " ".join(map(_hash, outcome.basis))
    text = whole(outcome)
    steady = steadied(text, began, ended)
    pictures = [image.data for image in outcome.images if not isinstance(image, Rendering)]
    pictures += [*_charts(outcome), *outcome.chart_digests]
    hashes = (_hash("\0".join((str(outcome.is_error), each, *pictures))) for each in (steady, text))
    parts = [".".join([*hashes, "".join(map(_line_hash, _lines(steady)))])]
    if outcome.clue:
        parts.append(_hash(steadied(outcome.clue, began, ended)))
    return " ".join(parts)


def agrees(then: str, now: str) -> bool:
    """Data that holds today's date looks like the clock today, and so either of two hashes will do."""
    hashes = {each for part in now.split() for each in part.split(".")[:2]}
    return all(any(each[:HASH_CHARACTERS] in hashes for each in part.split(".")[:2]) for part in then.split())


def steady_part(digest: str) -> str:
    return " ".join(part.partition(".")[0] for part in digest.split())


def is_unsteady(digest: str) -> bool:
    """Whether the result held something that varies by itself."""
    return len(set(digest.split(".")[:2])) == 2


def first_change(then: str, now: str, outcome: Outcome) -> str:
    """The first line of the outcome that differs from before, if the digests can tell."""
    old, new = (re.findall("." * LINE_HASH_CHARACTERS, _line_hashes(each)) for each in (then, now))
    changed = (at for at, mark in enumerate(new) if old[at : at + 1] != [mark])
    lines = _lines(whole(outcome))
    at = next(changed, len(lines)) if old else len(lines)
    return lines[at].rpartition("\r")[2] if at < len(lines) else ""


def _line_hashes(digest: str) -> str:
    return "".join(digest.partition(" ")[0].split(".")[2:3])


def _lines(text: str) -> list[str]:
    return text.split("\n", MAX_LINES)[:MAX_LINES]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:HASH_CHARACTERS]


def _line_hash(line: str) -> str:
    return base64.b64encode(zlib.crc32(line.encode(errors="replace")).to_bytes(4)).decode()[
        :LINE_HASH_CHARACTERS
    ]


def _charts(outcome: Outcome) -> list[str]:
    forms = (
        form for bundle in outcome.displays for kind, form in bundle.items() if CHART_TYPE.fullmatch(kind)
    )
    return [RANDOM_ID.sub("", msgspec.json.encode(form).decode()) for form in forms]
