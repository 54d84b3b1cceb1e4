"""The `todo` tool: the Focus Chain."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec

from dline_jupyter.messages import Definition, Outcome, Task
from dline_jupyter.tools.arguments import checked, schema_of
from dline_jupyter.tools.base import Action, Scope, Tool, ToolError
from dline_jupyter.tools.cutting import clip

MAX_ITEMS = 100
ITEM_CHARACTERS = 500
type Status = Literal["pending", "active", "done"]

_STATUSES: dict[str, Status] = {
    **dict.fromkeys(("pending", "todo", ""), "pending"),
    **dict.fromkeys(("active", "in_progress", "in progress", "~", ">"), "active"),
    **dict.fromkeys(("done", "completed", "complete", "x"), "done"),
}
_CHECKLIST = re.compile(r"(?:[-*] )?(?:\[([ xX~>]?)\])?(.*)", re.DOTALL)


class _Item(msgspec.Struct):
    text: str
    status: Status


class Offered(msgspec.Struct):
    items: list[_Item]


class Accepted(msgspec.Struct):
    """Wider than what is offered: models also write Markdown checklists and other agents' words."""

    items: Annotated[list[str | dict[str, Any]], msgspec.Meta(max_length=MAX_ITEMS)]


def _task(item: str | dict[str, Any]) -> Task:
    if isinstance(item, str):
        status, text = _CHECKLIST.findall(item.strip())[0]
    else:
        status = item.get("status") or ""
        text = item.get("text") or item.get("content")
    status = _STATUSES.get(str(status).strip().lower())
    if not (isinstance(text, str) and text.strip() and status):
        raise ToolError('Each item needs a "text", and a "status" of pending, active or done.')
    return Task(clip(" ".join(text.split()), ITEM_CHARACTERS), status)


def _progress(tasks: Sequence[Task]) -> str:
    return f"{sum(task.status == 'done' for task in tasks)} / {len(tasks)} done"


def _prepare(arguments: str, scope: Scope) -> Action:
    tasks = tuple(map(_task, checked("todo", arguments, Accepted).items))
    return Action("free", "To-do list", lambda: Outcome(_progress(tasks), todo=tasks))


TOOL = Tool(
    Definition(
        "todo",
        "Replace your to-do list, which the user sees and which survives compaction. Use it for work of "
        "three or more steps. Send the whole list each time, keep one item active, and mark each done as "
        "soon as it is.",
        schema_of(Offered),
    ),
    _prepare,
    ordered=True,
)
