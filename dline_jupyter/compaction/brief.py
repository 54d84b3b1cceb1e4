"""The brief: what code, not the model, sets beside a summary, so that it can't be lost or reworded."""

import bisect
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dline_jupyter.archive.entries import recall_id
from dline_jupyter.compaction.wording import checklist
from dline_jupyter.context import tokens
from dline_jupyter.messages import Task

RECALL = 'recall(query="…") searches everything that was summarised, and recall(id="…") returns a message.'
PROMPTS = "The user's earlier prompts, word for word and oldest first. Their rules still hold."
PROMPT_TAG_TOKENS = 18
# However long the others are, the first prompt and this many of the newest each get an equal share.
FAVOURED_PROMPTS = 11
LEAST_SHARE_TOKENS = 100
LIST_DIVISOR = 7  # each list takes at most this part of the brief
LEAST_LIST_TOKENS = 30


@dataclass(frozen=True)
class Listed:
    """A variable, as the brief tells of it."""

    name: str
    description: str
    columns: str = ""  # the part of the description that lists them
    made_in: int = 0  # the reply whose call made it

    @property
    def line(self) -> str:
        outline = self.description.replace(f": {self.columns}", "", 1) if self.columns else self.description
        return f"{self.name}: {outline}" + (f" (made in {recall_id(self.made_in)})" if self.made_in else "")


@dataclass(frozen=True)
class Facts:
    prompts: Mapping[int, str]  # by id, oldest first
    todo: Sequence[Task] = ()
    files: Sequence[str] = ()
    variables: Sequence[Listed] = ()  # those that matter most come first


def write(facts: Facts, limit: int) -> str:
    """The brief within `limit` counted tokens."""
    lists = {
        "To-do list": checklist(facts.todo),
        "Files changed": ", ".join(facts.files),
    }
    share = limit // LIST_DIVISOR
    closing = [
        tokens.cut(f"{title}:\n{text}", share)
        for title, text in lists.items()
        if text and share >= LEAST_LIST_TOKENS
    ]
    if facts.variables and share >= LEAST_LIST_TOKENS:
        # They also get what the prompts leave.
        needed = sum(len(text) // 2 + PROMPT_TAG_TOKENS for text in facts.prompts.values())
        closing.append(
            _variables(facts.variables, max(2 * share, min(limit // 2, limit - 3 * share - needed)))
        )
    closing.append(RECALL)
    room = limit - tokens.MESSAGE_TOKENS - tokens.count("\n\n".join([PROMPTS, *closing]))
    if room < 0:
        return ""
    prompts = _prompts(facts.prompts, room)
    return "\n\n".join(["\n".join([PROMPTS, *prompts]), *closing] if prompts else closing)


def has_all_of(brief: str, variable: Listed) -> bool:
    has_columns = not variable.columns or re.search(
        rf"(?m)^(?:\w+, )*{re.escape(variable.name)}(?:, \w+)*: {re.escape(variable.columns)}$", brief
    )
    return f"\n{variable.line}\n" in brief and bool(has_columns)


def _variables(variables: Sequence[Listed], room: int) -> str:
    """Every name and shape, and then as many lists of columns as fit. Each list is given once."""
    title = "Live variables in the kernel:"
    lines = [each.line for each in variables]
    sizes = [tokens.count(line) + 1 for line in lines]
    room -= tokens.count(title) + PROMPT_TAG_TOKENS
    if sum(sizes) > room:
        fitting = bisect.bisect_right(list(itertools.accumulate(sizes)), room * 2 // 3)
        rest = ", ".join(each.name for each in variables[fitting:])
        return "\n".join([title, *lines[:fitting], tokens.cut(f"Also: {rest}", room - sum(sizes[:fitting]))])
    room -= sum(sizes)
    owners: dict[str, list[str]] = {}
    for each in (each for each in variables if each.columns):
        owners.setdefault(each.columns, []).append(each.name)
    listed = []
    for line in (f"{', '.join(names)}: {columns}" for columns, names in owners.items()):
        if (size := tokens.count(line) + 1) <= room:
            listed.append(line)
            room -= size
    return "\n".join([title, *lines, *(["Their columns:", *listed] if listed else [])])


def _prompts(prompts: Mapping[int, str], room: int) -> list[str]:
    ids = list(prompts)
    order = (ids[:1] + ids[:0:-1])[: room // PROMPT_TAG_TOKENS]
    sizes = [tokens.count(prompts[id]) + PROMPT_TAG_TOKENS for id in order]
    favoured = min(_level(sizes[: FAVOURED_PROMPTS + 1], room), room // 3)
    share = max(_level(sizes, room), favoured, LEAST_SHARE_TOKENS)
    shown = {}
    for id, size in zip(order, sizes, strict=True):
        text = prompts[id]
        allowed = min(share, room)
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
