"""The kinds of entry in a conversation's tree. Whatever shapes a request is one of these.

`tokens` is always a tiktoken count, made once when the entry is. Ids are those of other entries.
"""

from typing import Any

from msgspec.structs import force_setattr

from dline_jupyter.messages import Call, CallStatus, Change, Definition, Message, Record, Task, Usage

ROOT = 0
_UNSTATED: Any = None


class Calibration(Record, frozen=True):
    """A model's tokens per tiktoken token: in messages, and in the system prompt and tools."""

    ratio: float = 1.0
    setup_ratio: float = 1.0


class Cue(Record, frozen=True):
    """The cell that asked for a turn or a compaction."""

    cell: str
    key: str  # a digest of what was asked, and of which model
    after: int  # where the conversation stood


class Setup(Record, frozen=True, tag=True):
    """The model, system prompt and tools from here on."""

    origin: str
    system: str
    tools: tuple[Definition, ...]
    system_tokens: int
    tool_tokens: int
    calibration: Calibration = Calibration()


class Said(Record, frozen=True, tag=True):
    """An entry that adds one message, exactly as the model gets it."""

    message: Message
    tokens: int


class Prompt(Said, frozen=True):
    text: str  # as typed; the message adds the kernel's news and the attachments
    kernel: str = ""
    told: dict[str, str] = {}  # the variables that the message describes; empty text for one that is gone
    cue: Cue | None = None


class Reply(Said, frozen=True):
    usage: Usage | None = None
    continues: bool = False  # cut off by the output limit, and carried on in the next reply


class Result(Said, frozen=True):
    digest: str = ""  # of the original result, in parts with spaces between; empty if the call was not run
    change: Change | None = None  # without its diff, which the original holds
    todo: tuple[Task, ...] | None = None
    evidence: tuple[tuple[Call, str], ...] = ()  # a subagent's calls, each with its digest
    reason: str = ""  # the user's, for denying the call
    held: bool = False  # the message only says that the result will follow
    status: CallStatus = _UNSTATED

    def __post_init__(self) -> None:
        if self.status is _UNSTATED:  # the first release stored none
            stopped = self.message.text.startswith("This call was interrupted")
            force_setattr(self, "status", "finished" if self.digest else "stopped" if stopped else "denied")


class Note(Said, frozen=True):
    """A user message that Dline wrote."""

    delivers: int = ROOT  # the held result that it carries


class Recap(Said, frozen=True):
    """A summary of turns that were rewound. They ended at `source`."""

    text: str
    source: int
    tokens_before: int
    tokens_after: int
    prompts: dict[int, str]  # theirs, for later briefs
    cue: Cue | None = None


class Ending(Record, frozen=True, tag=True):
    """The turn that began at `prompt` is finished."""

    prompt: int
    variables: dict[str, str] = {}  # those that the turn names, as they were when it began; empty if absent


class Summary(Record, frozen=True, tag=True):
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
    cue: Cue | None = None


class Clearing(Record, frozen=True, tag=True):
    """Bulky results up to `through` are sent as placeholders."""

    through: int


class Trim(Record, frozen=True, tag=True):
    superseded: tuple[int, ...] = ()  # sent as placeholders, because the file was read again
    dropped: tuple[int, ...] = ()


Entry = Setup | Prompt | Reply | Result | Note | Recap | Ending | Summary | Clearing | Trim


class Node(Record, frozen=True):
    id: int
    parent: int
    at: float
    entry: Entry


def recall_id(entry_id: int) -> str:
    """How the model and the user refer to an entry."""
    return f"m{entry_id}"
