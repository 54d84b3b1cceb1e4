"""Dline from Python, with no display."""

import atexit
import functools
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from dline_jupyter import forks, interrupts
from dline_jupyter.agent.terms import TurnTerms
from dline_jupyter.agent.turn import Answer, checked_prompt
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import SettingError
from dline_jupyter.events import Event, Listener, Notice, Preparing
from dline_jupyter.masking import mask
from dline_jupyter.phrases import nearest
from dline_jupyter.session import registry
from dline_jupyter.session.run import Run
from dline_jupyter.session.runtime import Runtime
from dline_jupyter.session.script_host import ScriptHost
from dline_jupyter.session.session import Session
from dline_jupyter.settings import Dline, workers
from dline_jupyter.tools import builtin

if TYPE_CHECKING:
    from dline_jupyter.structured.answer_type import AnswerType

__all__ = ["Answer", "ask", "ask_each", "on", "requests", "tool"]


# The session of the last call, so that a follow-up doesn't read the conversation again.
_resting: dict[str, Session] = {}
# The first calls may come from several threads at once, and must all get the same runtime.
_starting = threading.Lock()
forks.register(before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release)


def ask(
    prompt: str,
    *,
    conversation: str | Answer | None = None,
    schema: object = None,
    tools: str | Iterable[str] | None = "all",
    model: str | None = None,
    system: str | None = None,
) -> Answer:
    """Run one turn and return its answer. Raises DlineError if the turn does not finish.

    conversation: An earlier answer, or its `conversation`, to go on from. By default a new one starts.
    schema: The type of the answer's `value`: a dataclass, a pydantic model, an enum, or a plain type.
    tools: The names of the tools to offer. `None` or `[]` offers none.
    model: A name as `/model` takes it, for this call alone.
    system: A system prompt in place of Dline's own.
    """
    with interrupts.handled():
        terms = TurnTerms(
            _text("model", model), _tool_names(tools), mask(_text("system", system)), _answer_type(schema)
        )
        session = _session(conversation.conversation if isinstance(conversation, Answer) else conversation)
        answer = _result(session.start(prompt, terms=terms))
    _resting.clear()
    _resting[answer.conversation] = session
    return answer


def ask_each(
    prompt: str,
    rows: Iterable[Any],
    schema: object = None,
    model: str | None = None,
    concurrency: int = 8,
    max_cost: float | None = None,
    *,
    reuse: bool = True,
) -> Any:
    """Answer one prompt for each row of a list, a Series or a frame. The model gets no tools.

    Returns the values in order: a Series with the same index for pandas, and otherwise a list. A row that
    failed is None, and the result's `errors` says why. It also has `usage`, `total_cost_usd` and
    `unpriced_requests`. Each finished row is stored, so a second run pays only for the rest.

    schema: The type of each value, as for `ask`. By default it is the reply's text.
    model: A name as `/model` takes it, for this call alone.
    concurrency: The most requests at a time.
    max_cost: The most to spend, in US dollars. The rows that it can't cover are None.
    reuse: False asks every row again, and stores the new answers.
    """
    from dline_jupyter.rows.job import RowsJob
    from dline_jupyter.rows.order import Order
    from dline_jupyter.rows.question import RowQuestion
    from dline_jupyter.rows.table import Table
    from dline_jupyter.views.rows import RowsView

    with interrupts.handled():
        question = RowQuestion(checked_prompt(prompt), _answer_type(schema))
        order = Order(question, Table(rows), concurrency, max_cost, reuse)
        name = _text("model", model)
        runtime = _runtime()

        def work(emit: Listener, cancel: Cancel) -> Any:
            connect = functools.partial(runtime.connections.connect, emit, name)
            endpoint = runtime.connections.known(name)[0] or connect().endpoint
            return RowsJob(order, runtime.database, runtime.settings, emit, cancel).run(endpoint, connect)

        run = Run(work)
        run.events.add(RowsView(_shell(), runtime.settings.theme).hear)
        return _result(run)


def _text(name: str, value: object) -> str:
    if not isinstance(value, str | None):
        raise SettingError(f"{name} must be text, and this is a {type(value).__name__}.")
    return (value or "").strip()


def _tool_names(tools: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """None stands for all."""
    if isinstance(tools, str):
        return {"all": None, "none": ()}.get(tools, (tools,))
    if not isinstance(tools, Iterable | None):
        raise SettingError('tools must be a list of names, such as ["python"], or None.')
    return tuple(getattr(tool, "__name__", str(tool)) for tool in tools or ())


def _answer_type(schema: object) -> "AnswerType | None":
    if schema is None:
        return None
    from dline_jupyter.structured.answer_type import AnswerType

    return AnswerType(schema)


def _result[T](run: Run[T]) -> T:
    """Its warnings point at the line that called `ask` or `ask_each`."""
    notices: list[str] = []
    run.events.add(_Reporter(notices).hear)
    try:
        return run.result()
    finally:
        for text in dict.fromkeys(notices):
            warnings.warn(text, stacklevel=3)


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


def tool[Function: Callable[..., Any]](function: Function) -> Function:
    """Offer a function to the model. Its annotations and docstring describe it, and calls need approval."""
    from dline_jupyter.tools.function import from_function

    made = from_function(function)
    if made.name in builtin.BY_NAME:
        raise SettingError(f"{made.name} is the name of a built-in tool. Rename the function.")
    registry.TOOLS[made.name] = made
    return function


def on[Function: Callable[..., Any]](event_type: type[Event] | str) -> Callable[[Function], Function]:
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


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _runtime() -> Runtime:
    """The extension's, so that its settings and approvals hold here too, or else one of our own."""
    if shell := _shell():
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
        runtime = Runtime(workers.inherited(), ScriptHost())
    atexit.register(runtime.close)
    return runtime
