"""What passes between the agent, the model and the tools, in no provider's format."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import force_setattr

type Role = Literal["user", "assistant", "tool"]
# How a call ended. One that was stopped may have run in part.
type CallStatus = Literal["finished", "denied", "stopped", "not run"]
type Stop = Literal["end", "calls", "length", "refusal"]

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"
RECORD_TYPE = "application/vnd.dline.record+json"  # the part of an output that replay reads
MAX_NESTING = 100  # a call is sent back with every request, and a server's parser may stop at 128 levels


def well_formed(text: str) -> str:
    """Replace lone surrogates, which neither JSON nor SQLite can carry."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def read_arguments(text: str) -> dict[str, Any]:
    """A call's arguments. Raises ValueError, which says what is wrong with them."""
    try:
        arguments = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    level: list[Any] = [arguments]
    for _ in range(MAX_NESTING):
        inside = (item for each in level for item in (each.values() if type(each) is dict else each))
        level = [item for item in inside if type(item) in (dict, list)]
        if not level:
            return arguments
    raise ValueError(f"it is nested more than {MAX_NESTING} levels deep")


class Frozen(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A frozen value that the archive can store as JSON. It is in no cycle, so the collector skips it."""


class Image(Frozen, frozen=True):
    data: str  # base64
    media_type: str
    width: int
    height: int


class Rendering(Image, frozen=True):
    """A picture of a chart that was made for the model alone. Another machine may make none."""


class Display(Frozen, frozen=True):
    """One rich output of the agent's code, as the front end would have got it."""

    key: int  # differs whenever the output does
    bundle: dict[str, Any]
    metadata: dict[str, Any] = {}
    id: str = ""  # by which the code can update it
    printed: str = ""  # what the code printed between the last output and this one
    is_update: bool = False  # it takes the place of an earlier call's output with this id


class Call(Frozen, frozen=True):
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, so possibly malformed

    def argument(self, name: str) -> str:
        """One text argument, or nothing if the call is malformed."""
        try:
            value = read_arguments(self.arguments).get(name)
        except ValueError:
            return ""
        return value if isinstance(value, str) else ""


class Opaque(Frozen, frozen=True):
    """A provider's own blocks, sent back unaltered and only to the `origin` that wrote them."""

    origin: str
    data: str  # JSON
    bound: bool = False  # void once anything earlier in the request changes, as Claude's thinking is


class Message(Frozen, frozen=True):
    """One message. A user message with `opaque` is a native compaction, and stands for those blocks."""

    role: Role
    text: str = ""
    images: tuple[Image, ...] = ()
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    call_id: str = ""
    is_error: bool = False
    opaque: Opaque | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "text", well_formed(self.text))


class Definition(Frozen, frozen=True):
    """A tool as the model is told of it."""

    name: str
    description: str
    schema: dict[str, Any]


class Usage(Frozen, frozen=True):
    """Tokens of one or more requests. The four kinds don't overlap: `input_tokens` is uncached."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> Self:
        return type(self)(
            self.input_tokens + other.input_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.output_tokens + other.output_tokens,
        )


class Rates(Frozen, frozen=True):
    """The price of a token that is read from the cache, written to it, or generated."""

    read: float
    write: float
    output: float
    long_write: float | None = None  # for an hour, where that can be bought
    step: int | None = None  # the size of a request past which these prices rise


class Request(Frozen, frozen=True):
    system: str
    tools: tuple[Definition, ...]
    messages: Sequence[Message]
    max_output_tokens: int
    effort: str
    allow_calls: bool = True  # False keeps the definitions and sets the tool choice to none
    cache_tail: bool = True  # False when nothing will follow this request, so its new part needn't be cached
    cache_key: str = ""
    cache_long: bool = False  # buy the longer lifetime
    stable: tuple[int, ...] = ()  # the places of the first messages that a clearing has just changed or may
    expected: Usage = Usage()  # the meter's estimate of its input, for when no usage comes
    deadline_seconds: float | None = None  # for the whole attempt
    reply_schema: dict[str, Any] | None = None  # strict JSON schema, for a provider that can enforce one


class Completion(Frozen, frozen=True):
    """A finished reply. After `length` it holds no call that was cut short."""

    message: Message
    stop: Stop
    usage: Usage | None = None
    cost_usd: float | None = None  # where the provider reports one

    @property
    def is_answer(self) -> bool:
        return not self.message.calls and self.stop not in ("length", "refusal")

    @property
    def continues(self) -> bool:
        """Whether its text was cut off, and will go on in the next reply."""
        return self.stop == "length" and not self.message.calls


class Task(Frozen, frozen=True):
    """One line of the to-do list."""

    text: str
    status: Literal["pending", "active", "done"] = "pending"


class Change(Frozen, frozen=True):
    """A change to one file. `before` and `after` are SHA-256 digests; `before` is empty for a new file."""

    path: str
    diff: str
    added: int
    removed: int
    before: str
    after: str


class FileWrite(Frozen, frozen=True):
    """A file that Python code wrote, from the working directory, with short digests before and after."""

    path: str
    before: str
    after: str


class Outcome(Frozen, frozen=True):
    """What a call returned, before it is shaped for the model."""

    text: str = ""
    is_error: bool = False
    status: str = ""  # goes first and is never cut: an exit code, a timeout
    stderr: str = ""
    truncated: bool = False  # output was dropped while it was captured
    images: tuple[Image, ...] = ()
    displays: tuple[dict[str, Any], ...] = ()  # MIME bundles for the user alone
    captions: tuple[str, ...] = ()  # of the images, for a model that is not sent them
    made: tuple[str, ...] = ()  # the variables that it created
    clue: str = ""  # for the model alone: what silent code assigned, or what an error points to
    chart_digests: tuple[str, ...] = ()
    tail: str | None = None  # what was printed after the last display, if there was one
    change: Change | None = None
    todo: tuple[Task, ...] | None = None
    written: tuple[FileWrite, ...] = ()
    basis: tuple[str, ...] = ()  # what must still be so for a replay, where that is not the whole result
