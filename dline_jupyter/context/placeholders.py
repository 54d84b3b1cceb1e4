"""What stands for a cleared result or argument. Stored conversations rest on its exact text."""

import math

import msgspec
from msgspec.structs import replace

from dline_jupyter.archive.entries import recall_id
from dline_jupyter.context.tokens import CALL_TOKENS, RESULT_TOKENS
from dline_jupyter.messages import Call, Message, read_arguments

BULKY_BYTES = 1_000
LONG_ARGUMENT_BYTES = 200
EXCERPT_LINES = 2
EXCERPT_CHARACTERS = 80
LEAD_TOKENS = 17
PLACEHOLDER_TOKENS = 40  # of one with no excerpt
CLEARED = '[This result was cleared to save context. recall(id="{}") returns it.]'
SUPERSEDED = '[This file was read again later. recall(id="{}") returns this earlier copy.]'
LEAD = "[Cleared. recall(id="


def is_bulky_result(message: Message) -> bool:
    return message.role == "tool" and (bool(message.images) or len(message.text.encode()) > BULKY_BYTES)


def is_placeholder_in(call: Call) -> bool:
    """A model may copy one from an earlier call, and a `write` of it would destroy a file."""
    return f'"{LEAD}' in call.arguments and f'\\"{LEAD}' not in call.arguments


def cleared(message: Message, tokens: int, id: int) -> tuple[Message, int] | None:
    """A bulky message as it is sent once cleared, and about how many of its tokens then remain."""
    if is_bulky_result(message):
        excerpt = _excerpt(message.text)
        text = f"{_lead(id)} {excerpt}".strip()
        share = len(excerpt) / 3 if message.images else tokens * len(excerpt) / len(message.text)
        return replace(message, text=text, images=()), RESULT_TOKENS + LEAD_TOKENS + math.ceil(share)
    if not any(len(call.arguments) > BULKY_BYTES for call in message.calls):
        return None
    shorter = replace(message, calls=tuple(_cleared_call(call, id) for call in message.calls))
    kept = min(tokens, math.ceil(tokens * _length(shorter) / _length(message)) + CALL_TOKENS)
    return (shorter, kept) if shorter != message else None


def _cleared_call(call: Call, id: int) -> Call:
    if len(call.arguments) <= BULKY_BYTES:
        return call
    try:
        arguments = read_arguments(call.arguments)
    except ValueError:
        return call
    for name, value in arguments.items():
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        if len(text) > LONG_ARGUMENT_BYTES:
            arguments[name] = f"{_lead(id)} {_excerpt(text)}"
    return replace(call, arguments=msgspec.json.encode(arguments).decode())


def _lead(id: int) -> str:
    return f'{LEAD}"{recall_id(id)}") has it all. It began:]'


def _excerpt(text: str) -> str:
    lines = [line.strip() for line in text[:BULKY_BYTES].split("\n") if line.strip()]
    return "\n".join(lines[:EXCERPT_LINES])[:EXCERPT_CHARACTERS]


def _length(message: Message) -> int:
    return len(message.text) + sum(len(call.arguments) for call in message.calls)
