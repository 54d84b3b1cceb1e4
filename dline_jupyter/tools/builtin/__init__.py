"""The built-in tools. Each is one file here, and its line in `TOOLS`."""

from dataclasses import dataclass, replace

import msgspec

from dline_jupyter.messages import Call
from dline_jupyter.tools.base import Tool
from dline_jupyter.tools.builtin import (
    bash,
    edit,
    notebook,
    python,
    read,
    recall,
    search,
    subagent,
    todo,
    write,
)

# In the order in which the model is told of them.
TOOLS = (
    python.TOOL,
    bash.TOOL,
    read.TOOL,
    search.TOOL,
    write.TOOL,
    edit.TOOL,
    todo.TOOL,
    notebook.TOOL,
    recall.TOOL,
    subagent.TOOL,
)
BY_NAME = {tool.name: tool for tool in TOOLS}


@dataclass(frozen=True)
class Label:
    """What a past call was about, as far as its arguments tell."""

    subject: str = ""
    language: str = ""  # the subject's, if it is code


def offered(*, small: bool, has_page: bool) -> list[Tool]:
    """`small` is for a window with room for only a few tools."""
    if not small:
        return [tool for tool in TOOLS if has_page or not tool.needs_page]
    return [
        replace(tool, definition=msgspec.structs.replace(tool.definition, description=tool.terse))
        for tool in TOOLS
        if tool.terse
    ]


def label(call: Call) -> Label:
    tool = BY_NAME.get(call.name)
    subject = call.argument(tool.subject) if tool else ""
    return Label(subject, tool.language) if tool and subject else Label()


def python_of(call: Call) -> str:
    """The Python that a call runs, if it runs any."""
    found = label(call)
    return found.subject if found.language == "python" else ""
