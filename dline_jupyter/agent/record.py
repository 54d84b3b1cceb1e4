"""A conversation as the user reads it: its turns, its checkpoints and the full record."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import msgspec

from dline_jupyter.archive.entries import (
    Clearing,
    Node,
    Note,
    Prompt,
    Recap,
    Reply,
    Result,
    Summary,
    Trim,
    recall_id,
)
from dline_jupyter.messages import Call, CallStatus, Outcome
from dline_jupyter.tools.shaping import whole

if TYPE_CHECKING:
    from dline_jupyter.agent.conversation import Conversation

NATIVE_SUMMARY = "The provider compacted this conversation into a form that only it can read."


@dataclass(frozen=True)
class Turn:
    number: int
    prompt: str
    answer: str = ""


@dataclass(frozen=True)
class Checkpoint:
    number: int
    tokens_before: int
    tokens_after: int
    automatic: bool
    at: float
    summary: str
    entry: int
    restores: int  # where the conversation stood before


@dataclass(frozen=True)
class Listing:
    reference: str  # for /resume
    title: str
    notebook: str
    updated: float
    turns: int
    current: bool
    branch: bool


@dataclass(frozen=True)
class Shown:
    id: str
    kind: Literal["prompt", "answer", "result", "summary", "note", "edit"]
    text: str
    thinking: str = ""
    calls: tuple[Call, ...] = ()
    outcome: Outcome | None = None
    tool: str = ""
    turn: int = 0
    call: Call | None = None  # the one that a result answers
    status: CallStatus = "finished"


def argument(call: Call, name: str) -> str:
    """One text argument of a call, or nothing if the call is malformed."""
    try:
        value = msgspec.json.decode(call.arguments, type=dict).get(name)
    except (msgspec.DecodeError, RecursionError):
        return ""
    return value if isinstance(value, str) else ""


def turns(path: Iterable[Node]) -> list[Turn]:
    found: list[Turn] = []
    continued = False
    for node in path:
        match entry := node.entry:
            case Prompt():
                found.append(Turn(len(found) + 1, entry.text))
            case Reply(message=message):
                found[-1] = replace(found[-1], answer=found[-1].answer * continued + message.text)
                continued = entry.continues
    return found


def checkpoints(nodes: Iterable[Node]) -> list[Checkpoint]:
    """They are numbered over all branches, so that the number on a card stays true."""
    found: list[Checkpoint] = []
    for node in nodes:
        if isinstance(entry := node.entry, Summary | Recap):
            automatic, restores = (
                (entry.automatic, node.parent) if isinstance(entry, Summary) else (False, entry.source)
            )
            sizes, text = (entry.tokens_before, entry.tokens_after), entry.text or NATIVE_SUMMARY
            found.append(Checkpoint(len(found) + 1, *sizes, automatic, node.at, text, node.id, restores))
    return found


def original(result: Result, stored: Outcome | None) -> Outcome:
    """A result before shaping. Only one that shaping changed is stored twice."""
    message = result.message
    return stored or Outcome(message.text, message.is_error, images=message.images)


def shown(path: Iterable[Node], originals: Mapping[int, Outcome]) -> Iterator[Shown]:
    turn = 0
    calls: dict[str, Call] = {}
    for node in path:
        id = recall_id(node.id)
        match entry := node.entry:
            case Prompt():
                turn += 1
                yield Shown(id, "prompt", entry.text, turn=turn)
            case Reply(message=message):
                calls = {call.id: call for call in message.calls}
                yield Shown(id, "answer", message.text, message.thinking, message.calls, turn=turn)
            case Result():
                outcome, call = original(entry, originals.get(node.id)), calls.get(entry.message.call_id)
                item = Shown(id, "result", whole(outcome), outcome=outcome, turn=turn, status=entry.status)
                yield replace(item, call=call, tool=call.name) if call else item
            case Summary() | Recap():
                yield Shown(id, "summary", entry.text or NATIVE_SUMMARY, turn=turn)
            case Note():
                yield Shown(id, "note", entry.message.text, turn=turn)
            case Clearing():
                yield Shown(
                    id, "edit", f"Bulky results up to {recall_id(entry.through)} were cleared.", turn=turn
                )
            case Trim():
                left_out = len(entry.dropped) + len(entry.superseded)
                yield Shown(id, "edit", f"{left_out} messages were left out.", turn=turn)


def markdown(conversation: "Conversation") -> str:
    """Everything said is fenced, so that no viewer takes it for HTML, an image or a link."""
    parts = [f"# Dline conversation {conversation.id}"]
    for item in conversation.record():
        if item.kind == "prompt":
            parts.append(f"## Turn {item.turn}")
        if item.kind == "edit":
            parts.append(f"*{item.text}*")
        elif item.text:
            language = "markdown" if item.kind in ("answer", "summary") else "text"
            parts += f"**{item.kind.capitalize()}** ({item.id})", _fenced(item.text, language)
        for call in item.calls:
            code = argument(call, "code") if call.name == "python" else ""
            name = re.sub(r"[^\w-]", "", call.name)
            parts += (
                f"**Call** `{name}`",
                _fenced(code, "python") if code else _fenced(call.arguments, "json"),
            )
        if item.outcome and item.outcome.change:
            parts.append(_fenced(item.outcome.change.diff, "diff"))
        for image in item.outcome.images if item.outcome else ():
            parts.append(f"![Image](data:{image.media_type};base64,{image.data})")
    return "\n\n".join(parts) + "\n"


def _fenced(text: str, language: str) -> str:
    fence = max(re.findall("`{2,}", text), key=len, default="``") + "`"
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
