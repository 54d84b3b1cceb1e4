"""The `python` tool."""

from contextlib import ExitStack

import msgspec
from msgspec.structs import replace

from dline_jupyter.interrupts import on_main_thread
from dline_jupyter.messages import Outcome
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.running import writes
from dline_jupyter.tools.running.sharing import taking_turns

MAX_NOTED_NAMES = 200


class _Arguments(msgspec.Struct):
    code: str


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    code = arguments.code
    journal = scope.journal
    if not code.strip():
        raise ToolError("`code` is empty. Send the Python code to run.")

    def run() -> Outcome:
        with ExitStack() as stack:
            if not on_main_thread():
                stack.enter_context(taking_turns(code, scope.host.namespace, scope.assigned))
            if journal:
                stack.enter_context(writes.reported_to(stack.enter_context(journal.running(code))))
            before = set(scope.host.namespace)
            outcome = scope.host.run_python(code, scope.on_output)
            new = (name for name in list(scope.host.namespace) if name not in before)
            made = [name for name in new if isinstance(name, str) and name.isidentifier() and name[0] != "_"]
            return replace(outcome, made=tuple(made[:MAX_NOTED_NAMES]), clue=scope.clue(code, outcome))

    return Action("run", "Python", run, code, "python", lambda: journal.foresee(code) if journal else [])


TOOL = typed_tool(
    "python",
    "Run Python in the user's live session. Their variables are already there, and yours stay for later "
    "calls and for their own cells. Returns what is printed, the value of the last expression, any "
    "traceback, and figures as images; the user sees the code and plots too. Top-level await works. Keep "
    "large data in variables and print only what you need (shape, head, a summary). Don't rebind or mutate "
    "the user's variables unless asked: use new names.",
    _Arguments,
    _prepare,
    subject="code",
    language="python",
    undoable=True,
    ordered=True,
    terse="Run Python code. The user's variables are already defined. Returns what the code prints.",
)
