"""The kinds of entry in a conversation's tree. Whatever shapes a request is one of these.

`tokens` is always a tiktoken count, made once when the entry is. Ids are those of other entries.
Tags and stored field names are the archive's format: they stay, whatever the classes are called.
"""

from typing import Any

from msgspec import field
from msgspec.structs import force_setattr

from dline_jupyter.messages import (
    Call,
    CallStatus,
    Change,
    Definition,
    FileWrite,
    Frozen,
    Message,
    Outcome,
    Task,
    Usage,
)

ROOT = 0
_UNSTATED: Any = None


class Calibration(Frozen, frozen=True):
    """A model's tokens per tiktoken token: in messages, and in the system prompt and tools."""

    ratio: float = 1.0
    setup_ratio: float = 1.0


class CellLink(Frozen, frozen=True):
    """The cell that asked for a turn, or in format 1 for a compaction."""

    cell: str
    after: int  # where the conversation stood


class Setup(Frozen, frozen=True, tag="Setup"):
    """The model, system prompt and tools from here on."""

    origin: str
    system: str
    tools: tuple[Definition, ...]
    system_tokens: int
    tool_tokens: int
    calibration: Calibration = Calibration()


class MessageEntry(Frozen, frozen=True):
    """An entry that adds one message, exactly as the model gets it."""

    message: Message
    tokens: int


class Prompt(MessageEntry, frozen=True, tag="Prompt"):
    """What the user asked."""

    text: str  # as typed; the message adds the kernel's news and the attachments
    kernel: str = ""
    # The variables that the message describes, with empty text for one that is gone.
    described: dict[str, str] = field(default_factory=dict, name="told")
    link: CellLink | None = field(default=None, name="cue")


class Reply(MessageEntry, frozen=True, tag="Reply"):
    """What the model said."""

    usage: Usage | None = None
    continues: bool = False  # cut off by the output limit, and carried on in the next reply
    is_cached_long: bool = False  # its request bought the cache's longer lifetime


class Result(MessageEntry, frozen=True, tag="Result"):
    """What a call returned, shaped for the model."""

    digest: str = ""  # of the original result, in parts with spaces between; empty if the call was not run
    change: Change | None = None  # without its diff, which the original holds
    todo: tuple[Task, ...] | None = None
    evidence: tuple[tuple[Call, str], ...] = ()  # a subagent's calls, each with its digest
    reason: str = ""  # the user's, for denying the call
    held: bool = False  # the message only says that the result will follow
    status: CallStatus = _UNSTATED
    written: tuple[FileWrite, ...] = ()
    captions: tuple[str, ...] = ()  # what its pictures show, which an answer's figures may come from
    made: tuple[str, ...] = ()  # the variables that it created

    def __post_init__(self) -> None:
        if self.status is _UNSTATED:  # the first release stored none
            stopped = self.message.text.startswith("This call was interrupted")
            force_setattr(self, "status", "finished" if self.digest else "stopped" if stopped else "denied")

    @property
    def outcome(self) -> Outcome:
        """The original, if shaping changed nothing. Otherwise the archive holds that beside the entry."""
        return Outcome(self.message.text, self.message.is_error, images=self.message.images)


class Remark(MessageEntry, frozen=True, tag="Remark"):
    """A user message within a turn: one that Dline wrote, or a note that the user typed."""

    delivers: int = ROOT  # the held result that it carries
    typed: str = ""
    withdraws: bool = False  # it sends the answer before it back to the model


class Recap(MessageEntry, frozen=True, tag="Recap"):
    """A summary of turns that were rewound. They ended at `source`."""

    text: str
    source: int
    tokens_before: int
    tokens_after: int
    prompts: dict[int, str]  # theirs, for later briefs
    link: CellLink | None = field(default=None, name="cue")


class Ending(Frozen, frozen=True, tag="Ending"):
    """The turn that began at `prompt` is finished."""

    prompt: int
    variables: dict[str, str] = {}  # format 1: those that the turn names, as they were; empty if absent


class Summary(Frozen, frozen=True, tag="Summary"):
    """Stands for every message up to `through`, except the prompt `kept`."""

    message: Message
    tokens: int
    text: str  # as the model wrote it; empty for a native compaction
    brief: str
    brief_tokens: int
    through: int
    kept: int = ROOT
    tokens_before: int = 0
    tokens_after: int = 0
    automatic: bool = False
    described: dict[str, str] = {}  # the variables that the brief describes in full
    link: CellLink | None = field(default=None, name="cue")


class Clearing(Frozen, frozen=True, tag="Clearing"):
    """Bulky results up to `through` are sent as placeholders."""

    through: int
    with_excerpts: bool = False  # and bulky arguments are too. Format 1's placeholders were of results alone.


class Trim(Frozen, frozen=True, tag="Trim"):
    """What is left out from here on, with no summary."""

    superseded: tuple[int, ...] = ()  # sent as placeholders, because the file was read again
    dropped: tuple[int, ...] = ()
    is_refused: bool = False  # the model declined them, so not even a brief may repeat them


Entry = Setup | Prompt | Reply | Result | Remark | Recap | Ending | Summary | Clearing | Trim


class Node(Frozen, frozen=True):
    """An entry at its place in the tree."""

    id: int
    parent: int
    at: float
    entry: Entry


def recall_id(entry_id: int) -> str:
    """How the model and the user refer to an entry."""
    return f"m{entry_id}"
