"""Dline from Python, with no display."""

import atexit
import functools
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from dline_jupyter import forks, interrupts
from dline_jupyter.agent.turn import Answer
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.errors import SettingError
from dline_jupyter.events import Event, Notice, Preparing
from dline_jupyter.phrases import nearest
from dline_jupyter.session import registry
from dline_jupyter.session.runtime import Runtime
from dline_jupyter.session.script_host import ScriptHost
from dline_jupyter.session.session import Session
from dline_jupyter.settings import Dline
from dline_jupyter.tools import builtin

__all__ = ["Answer", "ask", "on", "requests", "tool"]

Function = TypeVar("Function", bound=Callable[..., Any])

# The session of the last call, so that a follow-up doesn't read the conversation again.
_resting: dict[str, Session] = {}
# The first calls may come from several threads at once, and must all get the same runtime.
_starting = threading.Lock()
forks.register(before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release)


def ask(prompt: str, *, conversation: str | Answer | None = None) -> Answer:
    """Run one turn and return its answer. Raises DlineError if the turn does not finish.

    Each call starts a new conversation, unless it is given an earlier answer or that answer's `conversation`.
    """
    with interrupts.handled():
        session = _session(conversation.conversation if isinstance(conversation, Answer) else conversation)
        notices: list[str] = []
        try:
            run = session.start(prompt)
            run.events.add(_Reporter(notices).hear)
            answer = run.result()
        finally:
            for text in dict.fromkeys(notices):
                warnings.warn(text, stacklevel=2)
    _resting.clear()
    _resting[answer.conversation] = session
    return answer


def _session(reference: str | None) -> Session:
    runtime = _runtime()
    session = _resting.pop(reference or "", None)
    if not (session and session.conversation.tree.is_latest_in(runtime.database)):
        session = Session(runtime, undoable=False)
        if reference:
            session.resume(reference)
    return session


class _Reporter:
    """With no display, this still tells of a slow start on stderr, and collects the warnings."""

    def __init__(self, notices: list[str]) -> None:
        self._notices = notices
        self._shown = ""

    def hear(self, event: Event) -> None:
        match event:
            case Notice(text, "warning"):
                self._notices.append(text)
            case Preparing(text, fraction) if text:
                line = text if fraction is None else f"{text} {int(fraction * 10) * 10}%"
                if line != self._shown:
                    self._shown = line
                    print(line, file=sys.stderr, flush=True)


def tool(function: Function) -> Function:
    """Offer a function to the model. Its annotations and docstring describe it, and calls need approval."""
    from dline_jupyter.tools.function import from_function

    made = from_function(function)
    if made.name in builtin.BY_NAME:
        raise SettingError(f"{made.name} is the name of a built-in tool. Rename the function.")
    registry.TOOLS[made.name] = made
    return function


def on(event_type: type[Event] | str) -> Callable[[Function], Function]:
    """Register a hook for one type of event, given as its class or its name: `@on(CallFinished)`."""
    kinds: dict[str, type[Event]] = {"Event": Event} | {
        kind.__name__: kind for kind in Event.__subclasses__()
    }
    name = event_type if isinstance(event_type, str) else getattr(event_type, "__name__", "")
    if name not in kinds:
        raise SettingError(f"on() takes a type of event, as in @on(CallFinished). {nearest(name, kinds)}")

    def register(hook: Function) -> Function:
        registry.add_hook(kinds[name], hook)
        return hook

    return register


def requests() -> list[dict[str, object]]:
    """Every request ever made, with its tokens and estimated cost, as rows for `pandas.DataFrame`."""
    return Ledger(_runtime().database).rows()


def _runtime() -> Runtime:
    """The extension's, so that its settings and approvals hold here too, or else one of our own."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell:
        from dline_jupyter.commands.extension import current

        extension = current()
    with _starting:
        runtime = extension.session.runtime if shell and extension else _own_runtime(shell)
    runtime.refresh()
    return runtime


@functools.cache
def _own_runtime(shell: Any) -> Runtime:
    if shell:
        from dline_jupyter.kernel.host import IPythonHost

        runtime = Runtime(Dline(shell.config), IPythonHost(shell))
    else:
        runtime = Runtime(Dline(), ScriptHost())
    atexit.register(runtime.close)
    return runtime
