"""The brief: what code, not the model, sets beside a summary, so that it can't be lost or reworded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dline_jupyter.archive.entries import recall_id
from dline_jupyter.compaction.wording import checklist
from dline_jupyter.context import tokens
from dline_jupyter.messages import Task

RECALL = 'recall(query="…") searches everything that was summarised, and recall(id="…") returns a message.'
PROMPTS = "The user's earlier prompts, word for word and oldest first. Their rules still hold."
PROMPT_TAG_TOKENS = 16
# However long the others are, the first prompt and this many of the newest each get an equal share.
FAVOURED_PROMPTS = 11
LEAST_SHARE_TOKENS = 100
LIST_DIVISOR = 7  # each list takes at most this part of the brief
LEAST_LIST_TOKENS = 30


@dataclass(frozen=True)
class Facts:
    prompts: Mapping[int, str]  # by id, oldest first
    todo: Sequence[Task] = ()
    files: Sequence[str] = ()
    variables: Sequence[str] = ()


def write(facts: Facts, limit: int) -> str:
    """The brief within `limit` counted tokens."""
    lists = {
        "To-do list": checklist(facts.todo),
        "Files changed": ", ".join(facts.files),
        "Live variables in the kernel": "\n".join(facts.variables),
    }
    share = limit // LIST_DIVISOR
    closing = [
        tokens.cut(f"{title}:\n{text}", share)
        for title, text in lists.items()
        if text and share >= LEAST_LIST_TOKENS
    ]
    closing.append(RECALL)
    room = limit - tokens.MESSAGE_TOKENS - tokens.count("\n\n".join([PROMPTS, *closing]))
    if room < 0:
        return ""
    prompts = _prompts(facts.prompts, room)
    return "\n\n".join(["\n".join([PROMPTS, *prompts]), *closing] if prompts else closing)


def _prompts(prompts: Mapping[int, str], room: int) -> list[str]:
    ids = list(prompts)
    order = (ids[:1] + ids[:0:-1])[: room // PROMPT_TAG_TOKENS]
    sizes = [tokens.count(prompts[id]) + PROMPT_TAG_TOKENS for id in order]
    favoured = min(_level(sizes[: FAVOURED_PROMPTS + 1], room), room // 3)
    share = max(_level(sizes, room), favoured, LEAST_SHARE_TOKENS)
    shown = {}
    for id, size in zip(order, sizes, strict=True):
        text, allowed = prompts[id], min(share, room)
        if size > allowed:
            if allowed < LEAST_SHARE_TOKENS:
                break
            mark = f'[… {{}} characters left out; recall(id="{recall_id(id)}") has them …]'
            text = tokens.cut(text, allowed - PROMPT_TAG_TOKENS, mark)
        shown[id] = f'<user-prompt id="{recall_id(id)}">\n{text}\n</user-prompt>'
        room -= min(size, allowed)
    return [shown[id] for id in sorted(shown)]


def _level(sizes: list[int], room: int) -> int:
    """The highest cap under which all of `sizes` fit in `room`."""
    left = room
    for taken, size in enumerate(sorted(sizes)):
        waiting = len(sizes) - taken
        if size * waiting > left:
            return left // waiting
        left -= size
    return room
