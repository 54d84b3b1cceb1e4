"""What every analyst is asked, and within which limits."""

import json
import os
import signal
import sys
import time

import pandas as pd

MAX_STEPS = 6
OUTPUT_TOKENS = 768
WARM_UP = "How many rows does df have?"  # so that no question pays for reading the system prompt

order = json.load(sys.stdin)


def sit(answer):
    """Put each question to `answer(prompt, df)`, and write a line of JSON with what it said."""
    sheet = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    answer(WARM_UP, pd.DataFrame({"x": [1, 2, 3]}))
    for question in order["questions"]:
        df, began = pd.read_csv(question["table"]), time.monotonic()
        signal.alarm(order["seconds"])
        try:
            text = str(answer(question["prompt"], df))
        except (Exception, KeyboardInterrupt) as error:
            text = ""
            print(f"No answer: {error!r}", file=sys.stderr)
        signal.alarm(0)
        print(json.dumps({"text": text, "seconds": time.monotonic() - began}), file=sheet, flush=True)
