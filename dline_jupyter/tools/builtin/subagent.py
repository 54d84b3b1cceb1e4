"""The `subagent` tool."""

from typing import Annotated

import msgspec

from dline_jupyter.archive.tree import title_of
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope


class _Arguments(msgspec.Struct):
    task: Annotated[str, msgspec.Meta(min_length=1, description="The whole task: it sees nothing else.")]


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    task = arguments.task
    detail = "" if task == title_of(task) else task
    return Action("free", f"Subagent: {title_of(task)}", lambda: scope.delegate(task, scope), detail)


TOOL = typed_tool(
    "subagent",
    "Hand a self-contained reading or searching task to an assistant with its own context. It can only read "
    "and search files, and only its answer returns. Call it several times in one reply to work in parallel.",
    _Arguments,
    _prepare,
    subject="task",
    replay="keep",
)
