"""The rows, the prompt and the type that every labeller gets, and how it reports."""

import json
import resource
import sys
import time
from dataclasses import dataclass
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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps([seconds, processor, peak]))
