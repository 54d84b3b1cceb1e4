"""The `python` tool, and the running and recording of code that every host shares."""

import ast
import base64
import hashlib
import inspect
import io
import json
import linecache
import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from types import CodeType
from typing import Any, Self, TextIO

import msgspec

from dline_jupyter.messages import Image, Outcome
from dline_jupyter.tools import images, tracebacks
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.awaiting import wait
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.capture import Capture

MAX_DISPLAYS = 50
MAX_DISPLAY_BYTES = 20_000_000
FILE_PREFIX = "<python-"

# There is one sys.stdout, so code from two threads can't be recorded at once.
_streams = threading.RLock()


class _Stream(Capture):
    """Stands in for `sys.stdout` or `sys.stderr`, and stays usable for whatever holds on to it."""

    def __init__(self, name: str, on_output: Callable[[str], None]) -> None:
        super().__init__(on_output)
        self.name = name
        self.finished = False
        self._original: TextIO = getattr(sys, name)
        self._process = os.getpid()

    def write(self, text: str) -> int:
        if os.getpid() != self._process:  # a forked worker, whose copy of the buffer nobody will read
            return self._original.write(text)
        if self.finished:  # such as a logging handler that the code set up
            current: Any = getattr(sys, self.name)
            stream: TextIO = self._original if current is self else current
            return stream.write(text)
        return super().write(text)

    def flush(self) -> None:
        if os.getpid() != self._process:
            self._original.flush()

    def finish(self) -> str:
        self.finished = True
        return super().finish()


class Recording:
    """What some code prints, displays and raises. While entered, it is `sys.stdout` and `sys.stderr`."""

    def __init__(self, on_output: Callable[[str], None]) -> None:
        self.stdout = _Stream("stdout", on_output)
        self.stderr = _Stream("stderr", on_output)
        self._displays: list[dict[str, Any]] = []
        self._display_bytes = 0
        self._images: list[Image] = []
        self._failed = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(self.stderr.finish)
            stack.callback(self.stdout.finish)
            stack.enter_context(_streams)
            stack.enter_context(redirect_stdout(self.stdout))
            stack.enter_context(redirect_stderr(self.stderr))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def evaluate(self, source: str, namespace: dict[str, Any]) -> object:
        """Run code, awaiting at top level if it does, and return the value of its last expression."""
        # Named by content: a traceback is then the same in a replay, and shows the right lines later on.
        name = f"{FILE_PREFIX}{hashlib.sha256(source.encode(errors='replace')).hexdigest()[:6]}>"
        linecache.cache[name] = (len(source), None, io.StringIO(source + "\n").readlines(), name)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        module = compile(source, name, "exec", flags | ast.PyCF_ONLY_AST)
        assert isinstance(module, ast.Module)
        last: ast.expr = ast.Constant(None, lineno=1, col_offset=0)
        if module.body and isinstance(final := module.body[-1], ast.Expr):
            last, module.body = final.value, module.body[:-1]
        parts = compile(module, name, "exec", flags), compile(ast.Expression(last), name, "eval", flags)

        async def awaited() -> object:
            for part in parts:
                value = await eval(part, namespace) if _awaits(part) else eval(part, namespace)
            return value

        if any(map(_awaits, parts)):
            value = wait(awaited())
        else:
            eval(parts[0], namespace)
            value = eval(parts[1], namespace)
        return None if source.rstrip().endswith(";") else value

    def display(self, bundle: Mapping[str, Any]) -> None:
        """Record a MIME bundle: its text and picture for the model, and all of it for the user."""
        encoded = json.dumps(dict(bundle), default=_plain, skipkeys=True)
        data: dict[str, Any] = json.loads(encoded, parse_constant=lambda _: None)
        if text := data.get("text/markdown") or data.get("text/plain"):
            self.stdout.write(f"{text}\n")
        if picture := data.get("image/png") or data.get("image/jpeg"):
            self._picture(picture)
        fits = len(self._displays) < MAX_DISPLAYS and self._display_bytes + len(encoded) <= MAX_DISPLAY_BYTES
        if fits and data.keys() - {"text/plain"}:
            self._displays.append(data)
            self._display_bytes += len(encoded)

    def clear(self) -> None:
        """Forget what was displayed, as an animation does before each frame."""
        self._displays, self._display_bytes, self._images = [], 0, []

    def fail(self, error: BaseException, file: str = FILE_PREFIX) -> None:
        """Record a traceback from the first frame in `file`, which leaves Dline's own frames out."""
        frames = error.__traceback__
        while frames and not frames.tb_frame.f_code.co_filename.startswith(file):
            frames = frames.tb_next
        self.stderr.write(tracebacks.formatted(error, frames))
        self._failed = True

    def outcome(self) -> Outcome:
        return Outcome(
            text=self.stdout.finish(),
            stderr=self.stderr.finish(),
            is_error=self._failed,
            truncated=self.stdout.truncated or self.stderr.truncated,
            images=tuple(self._images),
            displays=tuple(self._displays),
        )

    def _picture(self, encoded: str) -> None:
        try:
            if len(self._images) == images.MAX_PER_CALL:
                raise ToolError(images.TOO_MANY)
            self._images.append(images.load(base64.b64decode(encoded)))
        except (ToolError, ValueError, TypeError) as error:
            self.stdout.write(f"[Image left out. {error}]\n")


def _plain(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _awaits(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_COROUTINE)


def execute(code: str, namespace: dict[str, Any], on_output: Callable[[str], None]) -> Outcome:
    """Run plain Python, for a host outside IPython. KeyboardInterrupt passes through."""
    with Recording(on_output) as recording:
        earlier = open_figures()
        try:
            if (value := recording.evaluate(code, namespace)) is not None:
                print(repr(value))
            for figure in open_figures():
                if figure not in earlier or figure is value:
                    figure.savefig(png := io.BytesIO(), format="png", bbox_inches="tight")
                    recording.display({"image/png": png.getvalue()})
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            recording.fail(error)
        finally:
            for figure in open_figures():
                if figure not in earlier:
                    sys.modules["matplotlib.pyplot"].close(figure)
    return recording.outcome()


def open_figures() -> list[Any]:
    """pyplot's figures. Its own way to list them, `plt.figure(number)`, would change the current one."""
    registry = sys.modules.get("matplotlib._pylab_helpers")
    return [manager.canvas.figure for manager in registry.Gcf.get_all_fig_managers()] if registry else []


class Arguments(msgspec.Struct):
    code: str


def _prepare(arguments: Arguments, scope: Scope) -> Action:
    code = arguments.code
    if not code.strip():
        raise ToolError("`code` is empty. Send the Python code to run.")
    return Action("run", "Python", lambda: scope.host.run_python(code, scope.on_output), code, "python")


TOOL = typed_tool(
    "python",
    "Run Python in the user's live session. Their variables are already there, and yours stay for later "
    "calls and for their own cells. Returns what is printed, the value of the last expression, any "
    "traceback, and figures as images; the user sees the code and plots too. Top-level await works. Keep "
    "large data in variables and print only what you need (shape, head, a summary). Don't rebind or mutate "
    "the user's variables unless asked: use new names.",
    Arguments,
    _prepare,
    ordered=True,
)
TERSE_TOOL = typed_tool(
    "python",
    "Run Python code. The user's variables are already defined. Returns what the code prints.",
    Arguments,
    _prepare,
    ordered=True,
)
