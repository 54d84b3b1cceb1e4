"""What the agent tells its listeners: views, the terminal, hooks and the Lab extension."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import astuple

from dline_jupyter.messages import Call, CallStatus, Display, Frozen, Message, Outcome, Task, Usage


@dataclass(frozen=True)
class Spend:
    """What some requests used. `total_cost_usd` is the priced part."""

    usage: Usage = Usage()  # noqa: RUF009 (frozen)
    total_cost_usd: float = 0.0
    requests: int = 0
    unpriced_requests: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            self.usage + other.usage,
            self.total_cost_usd + other.total_cost_usd,
            self.requests + other.requests,
            self.unpriced_requests + other.unpriced_requests,
        )

    def __sub__(self, earlier: "Spend") -> "Spend":
        usage = Usage(
            *(now - then for now, then in zip(astuple(self.usage), astuple(earlier.usage), strict=True))
        )
        return Spend(
            usage,
            self.total_cost_usd - earlier.total_cost_usd,
            self.requests - earlier.requests,
            self.unpriced_requests - earlier.unpriced_requests,
        )


class Event:
    """The base of all events."""


@dataclass(frozen=True)
class TurnStarted(Event):
    prompt: str
    model: str
    number: int
    replayed: bool = False


@dataclass(frozen=True)
class TextDelta(Event):
    text: str


@dataclass(frozen=True)
class ThinkingDelta(Event):
    text: str


@dataclass(frozen=True)
class Retrying(Event):
    """A request failed and will be sent again. The deltas since the last `Replied` are void."""

    reason: str
    seconds: float


@dataclass(frozen=True)
class Retracted(Event):
    """The deltas since the last `Replied` are void: they were thinking, or a reply to a cut request."""


@dataclass(frozen=True)
class Replied(Event):
    """A reply is whole. Its text has already come as deltas, in a replay too."""

    message: Message
    continues: bool = False  # it hit the output limit, and the next deltas carry on from its last character


@dataclass(frozen=True)
class AnswerWithdrawn(Event):
    """The answer that just came is void. It was sent back to the model, and another follows."""

    reason: str


@dataclass(frozen=True)
class CallStarted(Event):
    """Sent for every call, before any approval is asked."""

    call: Call
    title: str
    detail: str = ""  # the exact code, command, diff or arguments
    language: str = "text"


@dataclass(frozen=True)
class CallOutput(Event):
    """More output from a running call. It may be sampled; `CallFinished` replaces all of it."""

    call_id: str
    text: str


@dataclass(frozen=True)
class CallDisplayed(Event):
    """All the rich outputs of a running call so far, each time that they change."""

    call_id: str
    displays: tuple[Display, ...]


@dataclass(frozen=True)
class CallFinished(Event):
    """Carries the original result, before it is shaped for the model."""

    call: Call
    outcome: Outcome
    status: CallStatus = "finished"

    @property
    def denied(self) -> bool:
        return self.status == "denied"


@dataclass(frozen=True)
class TodoChanged(Event):
    items: tuple[Task, ...]


@dataclass(frozen=True)
class Notice(Event):
    text: str
    level: Literal["info", "warning"] = "info"


@dataclass(frozen=True)
class NoteSent(Event):
    """What the user typed during the turn has joined the conversation."""

    text: str


@dataclass(frozen=True)
class FiguresUnfound(Event):
    """These figures of the answer, as it writes them, are in no output, prompt or attachment."""

    figures: tuple[str, ...]


@dataclass(frozen=True)
class Preparing(Event):
    """A slow start, such as a download. Each replaces the last, and an empty `text` ends it."""

    text: str
    fraction: float | None = None


@dataclass(frozen=True)
class CompactionStarted(Event):
    tokens_before: int
    automatic: bool
    cancel: Callable[[], None] | None = None  # of one that is written in the background


@dataclass(frozen=True)
class CompactionProgress(Event):
    """A new stage, or one more finished chunk. The summary's deltas so far are void."""

    stage: Literal["pass", "chunk", "merge", "native"]
    number: int
    total: int | None = None
    reused: bool = False


@dataclass(frozen=True)
class SummaryDelta(Event):
    text: str


@dataclass(frozen=True)
class SummaryWritten(Event):
    """A background summary is ready. It takes effect between two requests, at the trigger."""


@dataclass(frozen=True)
class CompactionFinished(Event):
    summary: str
    tokens_before: int
    tokens_after: int
    spend: Spend
    checkpoint: int  # the N of `/restore N`
    conversation: str
    replayed: bool = False


@dataclass(frozen=True)
class CompactionFailed(Event):
    reason: str


@dataclass(frozen=True)
class Metered(Event):
    """The state of the meter and the bill: after each reply, and before `TurnFinished`."""

    used: int
    window: int | None
    warning: str  # empty while there is room
    spend: Spend  # of this turn so far


@dataclass(frozen=True)
class RecordMade(Event):
    """What the cell's output must hold for a replay. It takes the place of any that came before."""

    record: Frozen


@dataclass(frozen=True)
class Verdict(Event):
    """How far a replayed answer holds. An unchecked one gets another later, once that is known."""

    state: Literal["current", "unchecked", "stale"]
    reason: str = ""


@dataclass(frozen=True)
class ChangesMade(Event):
    """Comes just before `TurnFinished`, for a turn that can be undone."""

    line: str  # which of the user's variables and files it changed; empty if none
    conversation: str
    prompt: int  # its entry in the archive


@dataclass(frozen=True)
class Undone(Event):
    """A finished turn has been taken back."""


@dataclass(frozen=True)
class TurnFinished(Event):
    """Follows every `TurnStarted`. `error` says why a turn did not finish."""

    text: str
    spend: Spend
    seconds: float
    replayed: bool = False  # from start to end, with no request
    error: str = ""


@dataclass(frozen=True)
class RowsProgress(Event):
    """How far `ask_each` has come. The last one `is_over`, however the job ends."""

    total: int
    answered: int
    stored: int  # of the answered, those that an earlier run had finished
    empty: int
    failed: int
    spend: Spend
    seconds: float
    causes: tuple[tuple[str, int], ...] = ()  # the commonest errors, each with its number of rows
    note: str = ""  # why it is slow, or stopped early
    is_over: bool = False

    @property
    def left(self) -> int:
        return self.total - self.answered - self.empty - self.failed


type Listener = Callable[[Event], None]


class Events:
    """Hands each event to every listener, one event at a time, on the thread that emits it."""

    def __init__(self) -> None:
        self._listeners: list[Listener] = []
        self._lock = threading.RLock()

    def emit(self, event: Event) -> None:
        with self._lock:
            for listener in tuple(self._listeners):
                listener(event)

    def add(self, listener: Listener) -> None:
        self._listeners.append(listener)
