"""Running the agent's Python in a namespace: the part that every host shares."""

import ast
import hashlib
import inspect
import io
import linecache
import sys
from collections.abc import Callable, Coroutine
from types import CodeType
from typing import Any

from dline_jupyter.compat import open_figures
from dline_jupyter.host import OnOutput
from dline_jupyter.messages import Outcome
from dline_jupyter.tools.displays import frames
from dline_jupyter.tools.displays.figures import picture
from dline_jupyter.tools.running.awaiting import wait
from dline_jupyter.tools.running.recording import FILE_PREFIX, Recording, record

type Runner = Callable[[Coroutine[Any, Any, object]], object]


def evaluate(source: str, namespace: dict[str, Any], run: Runner = wait) -> object:
    """Run code, and return the value of its last expression. If it awaits at top level, `run` drives it."""
    # Named by content: a traceback is then the same in a replay, and shows the right lines later on.
    name = f"{FILE_PREFIX}{hashlib.sha256(source.encode(errors='replace')).hexdigest()[:6]}>"
    linecache.cache[name] = (len(source), None, io.StringIO(source + "\n").readlines(), name)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    module = compile(source, name, "exec", flags | ast.PyCF_ONLY_AST)
    assert isinstance(module, ast.Module)
    last: ast.expr = ast.Constant(None, lineno=1, col_offset=0)
    if module.body and isinstance(final := module.body[-1], ast.Expr):
        module.body.pop()
        last = final.value
    parts = compile(module, name, "exec", flags), compile(ast.Expression(last), name, "eval", flags)

    async def awaited() -> object:
        for part in parts:
            value = await eval(part, namespace) if _awaits(part) else eval(part, namespace)
        return value

    if any(map(_awaits, parts)):
        value = run(awaited())
    else:
        eval(parts[0], namespace)
        value = eval(parts[1], namespace)
    return None if source.rstrip().endswith(";") else value


def _awaits(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_COROUTINE)


def execute(code: str, namespace: dict[str, Any], on_output: OnOutput) -> Outcome:
    """Run plain Python, for a host outside IPython."""

    def work(recording: Recording) -> None:
        figures = Figures()

        def run() -> None:
            with frames.widened(code):
                if (value := evaluate(code, namespace)) is not None:
                    print(repr(value))
            figures.show_new(recording, value)

        recording.attempt(run)
        figures.close_new()

    return record(work, on_output)


class Figures:
    """pyplot's figures, of which those that were open before a call are the user's."""

    def __init__(self) -> None:
        self._earlier = open_figures()

    def show_new(self, recording: Recording, value: object) -> None:
        """Record each new figure, and an earlier one if it is the code's value."""
        for figure in open_figures():
            if figure not in self._earlier or figure is value:
                recording.display({"image/png": picture(figure)}, figure)

    def close_new(self) -> None:
        for figure in open_figures():
            if figure not in self._earlier:
                sys.modules["matplotlib.pyplot"].close(figure)
