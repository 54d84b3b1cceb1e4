"""What a test tells the provider to answer."""

import json
import threading
from dataclasses import dataclass, field, replace

from tests.scripted.request import Call

PATIENCE_SECONDS = 120
DELTA_CHARACTERS = 12


class Gate:
    """Holds a reply half way until the test opens it."""

    def __init__(self):
        self.reached = threading.Event()
        self.opened = threading.Event()

    def wait(self):
        assert self.reached.wait(PATIENCE_SECONDS), "no reply reached the gate"

    def open(self):
        self.opened.set()


@dataclass(frozen=True)
class Reply:
    text: str = ""
    thinking: str = ""
    calls: tuple[Call, ...] = ()
    stop: str = ""  # "length" or "refusal"; otherwise it follows from the calls
    status: int = 200  # with any other, `text` is the error's message
    headers: dict = field(default_factory=dict)
    overflow: bool = False
    fault: str = ""
    delay: float = 0
    gate: Gate | None = None
    deltas: int = 0
    pace: float = 0  # deltas a second; 0 is as fast as they can be written
    usage: bool = True
    cost: float | None = None

    def but(self, **changes):
        return replace(self, **changes)

    def __add__(self, other):
        return self.but(
            text=self.text + other.text,
            thinking=self.thinking + other.thinking,
            calls=self.calls + other.calls,
        )

    def pieces(self, text):
        """`text` as the deltas that carry it: at least two, so that there is a half way."""
        wanted = self.deltas if self.deltas and text is self.text else max(2, len(text) // DELTA_CHARACTERS)
        count = min(wanted, len(text))
        return [text[len(text) * n // count : len(text) * (n + 1) // count] for n in range(count)]


def say(text="", **fields):
    return Reply(text, **fields)


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, arguments, id=""):
    return Reply(calls=(Call(id, name, arguments),))


def fail(status, message="The server could not answer.", *, retry_after=None, **fields):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Reply(message, status=status, **{"headers": headers, **fields})


def overflow():
    return Reply(overflow=True)
