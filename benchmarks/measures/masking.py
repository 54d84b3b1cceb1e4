"""Masking secrets in 100 KiB, which is the most that is kept of a tool's result."""

import argparse
import json
import random
import uuid
from pathlib import Path

from benchmarks import histories
from benchmarks.figures import Figures, duration, in_turns, timed, under
from dline_jupyter.masking import MASK, mask

CHARACTERS = 100 * 1024
LIMIT_SECONDS = 0.005
SAMPLES_PER_ROUND = 7


def texts():
    chance = random.Random(0)
    ids = [uuid.UUID(int=chance.getrandbits(128)) for _ in range(3_000)]
    log = [f"2026-01-02 10:{n % 60:02}:00 INFO loaded part {id.hex}\n" for n, id in enumerate(ids)]
    log[::20] = [f"retrying postgresql://etl:{id.hex[:12]}@db/sales\n" for id in ids[::20]]
    return {
        "Prose": histories.prose(30_000),
        "Python source": Path(argparse.__file__).read_text("utf-8") * 2,
        "A table of ids and URLs": "".join(
            f"{id},https://example.com/a?page={n},1.5\n" for n, id in enumerate(ids)
        ),
        "JSON records": json.dumps([{"key": id.hex[:5], "name": "Müller", "password": None} for id in ids]),
        "A log with a password on every 20th line": "".join(log),
    }


def run(rounds):
    cut = {name: text[:CHARACTERS] for name, text in texts().items()}
    assert all(len(text) == CHARACTERS for text in cut.values())
    medians = in_turns(rounds * SAMPLES_PER_ROUND, cut, lambda name: [timed(mask, cut[name])])
    rows = [
        [name, duration(seconds), str(mask(cut[name]).count(MASK))] for name, (seconds,) in medians.items()
    ]
    slowest = max(seconds for (seconds,) in medians.values())
    return Figures(
        [["100 KiB of", "Time", "Masked"], *rows], [under("Masking 100 KiB", slowest, LIMIT_SECONDS)]
    )
