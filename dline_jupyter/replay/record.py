"""The record: what an output holds of a turn or a command, so that the notebook carries its conversation.

This is a stored format. A field with a default may be added, and any other change needs a new version.
"""

import secrets
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from dline_jupyter.errors import SettingError
from dline_jupyter.messages import Call, CallStatus, Change, FileWrite, Frozen

VERSION = 1
MAX_RECORD_BYTES = 20_000_000
MAX_STEPS = 10_000

type Kind = Literal["turn", "compact", "recap", "move", "clear", "code"]
type Id = Annotated[str, Meta(pattern="^[0-9a-f]{0,32}$")]
type Name = Annotated[str, Meta(max_length=500)]


class Basis(Frozen, frozen=True):
    """Digests of what a turn's prompt came with."""

    variables: str = ""  # packed: those that differ from the earlier turns'
    shapes: dict[str, Name] = {}  # of a few of them, so that a difference can be put into words
    used: tuple[str, ...] = ()  # variables that it can't do without
    samples: bool = False  # the descriptions held values
    blind: bool = False  # the model was told nothing of the kernel
    attached: str = ""
    instructions: str = ""  # the project's
    personal_instructions: str = ""
    error: str = ""
    error_type: Name = ""
    quoted: tuple[str, ...] = ()  # what varies by itself in its results, and the answer repeats


class RecordedCall(Frozen, frozen=True):
    """A call, and all that is kept of its result."""

    name: Name
    arguments: str
    digest: str = ""
    status: CallStatus = "finished"
    failed: bool = False
    change: Change | None = None
    written: tuple[FileWrite, ...] = ()
    evidence: tuple[tuple[Call, str], ...] = ()


class Step(Frozen, frozen=True):
    """One reply."""

    text: str = ""
    calls: tuple[RecordedCall, ...] = ()
    continues: bool = False
    notes: tuple[str, ...] = ()  # what the user typed just before it


class Record(Frozen, frozen=True):
    id: Id
    conversation: Id  # as the notebook's author had it
    at: float
    text: str  # the prompt, or the command
    kind: Kind = "turn"
    after: Id = ""  # the record at which the conversation stood before
    target: Id = ""  # the one that a recap or a move goes back to
    replaces: tuple[Id, ...] = ()  # its cell's earlier turns
    model: Name = ""
    basis: Basis = Basis()
    steps: Annotated[tuple[Step, ...], Meta(max_length=MAX_STEPS)] = ()  # a summary is one step


class _Envelope(msgspec.Struct):
    version: int
    records: list[msgspec.Raw] = []


def new_id() -> str:
    return secrets.token_hex(8)


def enveloped(records: Iterable[Frozen]) -> dict[str, Any]:
    """What goes into an output."""
    return {"version": VERSION, "records": msgspec.to_builtins(list(records))}


def opened(data: msgspec.Raw) -> list[Record]:
    """The records in an output. It comes from a stranger, so anything amiss raises SettingError."""
    if len(data) > MAX_RECORD_BYTES:
        raise SettingError(f"is over the limit of {MAX_RECORD_BYTES // 10**6} MB")
    try:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.version > VERSION:
            raise SettingError("was written by a newer Dline. Upgrade dline-jupyter to use it")
        records = [msgspec.json.decode(raw, type=Record) for raw in envelope.records]
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise SettingError(f"is damaged ({error})") from None
    for record in records:
        has_answer = record.steps and not record.steps[-1].calls and record.text.strip()
        if not record.id or (record.kind == "turn" and not has_answer):
            raise SettingError("is damaged (a turn lacks its id, prompt or answer)")
    return records
