"""The built-in tools, in the order in which the model is told of them."""

from dline_jupyter.tools import bash, edit, python, read, search, todo, write
from dline_jupyter.tools.base import Tool

READ_ONLY = (read.TOOL, search.TOOL)


def builtin(*, small: bool, notebook: bool) -> list[Tool]:
    """`small` is for a window with no room for more than `python`. `notebook` needs the Lab extension."""
    if small:
        return [python.TERSE_TOOL]
    tools = [python.TOOL, bash.TOOL, *READ_ONLY, write.TOOL, edit.TOOL, todo.TOOL]
    if notebook:
        from dline_jupyter.tools.notebook import TOOL

        tools.append(TOOL)
    return tools
