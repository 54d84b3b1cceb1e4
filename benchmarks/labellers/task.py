"""The rows, the prompt and the type that every labeller gets, and how it reports."""

import json
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

PROMPT = "Rate this customer's review."

order = json.load(sys.stdin)


@dataclass
class Rating:
    mood: Literal["good", "bad", "mixed"]
    stars: int


def review(number):
    return f"Order {number} came two days late, but the tea was fresh and the box was whole. Thank you."


def measure(label):
    """`label(rows)` returns a Rating for each. Loading the libraries is not timed."""
    label([review(-1)])
    rows = [review(number) for number in range(order["rows"])]
    began, processor = time.perf_counter(), time.process_time()
    ratings = label(rows)
    seconds, processor = time.perf_counter() - began, time.process_time() - processor
    assert list(ratings) == [Rating("good", 4)] * len(rows)
    # getrusage would give the peak of the process that started this one, if that is higher.
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(json.dumps([seconds, processor, peak]))
