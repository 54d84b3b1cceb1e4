"""Telling whether a call gave the same result as before."""

import hashlib
import re

from dline_jupyter.messages import Call, Outcome
from dline_jupyter.tools.results.shaping import whole

# What differs between two runs of the same code on the same data: addresses, counts, temporary names.
INCIDENTAL = re.compile(r"\b0x[0-9a-f]{6,16}\b|\bIn ?\[\d+\]|ipykernel_\d+[/\\]\d+|ipython-input-\d+-\w+")


class Findings(Outcome, frozen=True):
    """A subagent's answer, with the calls that it rests on and their digests."""

    evidence: tuple[tuple[Call, str], ...] = ()


def digest(outcome: Outcome) -> str:
    """What a replay compares. A later result agrees with this one if it has each of these parts."""
    images = (image.data for image in outcome.images)
    everything = "\0".join((str(outcome.is_error), INCIDENTAL.sub("", whole(outcome)), *images))
    return " ".join(hashlib.sha256(part.encode()).hexdigest()[:32] for part in outcome.basis or [everything])
