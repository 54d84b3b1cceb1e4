"""What `%load_ext` puts into a shell. All that is heavy waits for the first command."""

import atexit
import importlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dline_jupyter import interrupts
from dline_jupyter.commands import magics, table
from dline_jupyter.errors import ApprovalUnavailable, DlineError, Stopped
from dline_jupyter.kernel.cells import Cells
from dline_jupyter.kernel.copies import Copies
from dline_jupyter.kernel.lab import Lab
from dline_jupyter.settings import Dline, folders, workers

if TYPE_CHECKING:
    from dline_jupyter.commands.arguments import CommandLine
    from dline_jupyter.commands.outputs import Outputs
    from dline_jupyter.kernel.host import IPythonHost
    from dline_jupyter.replay.record import Record
    from dline_jupyter.session.run import Run
    from dline_jupyter.session.session import Session
    from dline_jupyter.views.html.static import View
    from dline_jupyter.views.panels.dialog import Page
    from dline_jupyter.views.turn.live import Stage


class Extension:
    """Dline in one shell. It owns the settings, the host and the session, and each command is handed it."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        folders.home()
        self.settings = Dline(shell.config)
        workers.hand_on(self.settings)
        self._shown_preparation: object = None
        with ExitStack() as stack:
            self._cells = Cells(shell)
            stack.callback(self._cells.close)
            stack.callback(Copies(shell, self._has_just_run).close)
            self._lab = Lab(
                shell,
                session=self._entered,
                status=self._status,
                grid=_grid,
                restore=self._restore,
                undo=self._undo,
            )
            stack.callback(self._lab.close)
            shell.configurables.append(self.settings)
            stack.callback(shell.configurables.remove, self.settings)
            stack.enter_context(magics.installed(shell, self._enter_text, self._complete))
            self._installed = stack.pop_all()

    @cached_property
    def host(self) -> "IPythonHost":
        from dline_jupyter.kernel.host import IPythonHost

        return IPythonHost(self.shell, self._cells, self._lab)

    @cached_property
    def session(self) -> "Session":
        from dline_jupyter.session.runtime import Runtime
        from dline_jupyter.session.session import Session

        runtime = Runtime(self.settings, self.host)
        self._installed.callback(runtime.close)
        return Session(runtime)

    @cached_property
    def outputs(self) -> "Outputs":
        from dline_jupyter.commands.outputs import Outputs

        outputs = Outputs(self.host)
        self._installed.callback(outputs.close)
        return outputs

    def run(self, text: str, stage: "Stage | None" = None) -> "View | None":
        """Run a command or a prompt. A turn or a compaction is shown on `stage`, or else in the cell."""
        from dline_jupyter.session.run import Run

        found = table.find(text := text.encode(errors="replace").decode())
        with self._attending(), self.outputs.keeping_current():
            if not found:
                return self._turn(text, stage)
            with self.host.sparing_widgets():
                result = self._command(*found)
                view: View | None = self._summarize(result, stage) if isinstance(result, Run) else result
        return view

    def chat(self) -> "View":
        from dline_jupyter.views.panels.chat import Chat

        with self._attending(), self.host.sparing_widgets():
            return Chat(self.session.report, self.settings, self.host, self.run, table.MAGICS).feed()

    def dialog(self, page: "Page") -> "View":
        from dline_jupyter.views.panels.dialog import Dialog

        return Dialog(self.session.report, self.settings, self.shell, page)

    def say(self, text: str, record: "Record | None" = None) -> "View":
        """A command's sentence, with the record that its output is to hold."""
        from dline_jupyter.views.panels.lists import message

        return message(text, self.settings.theme).holding([record] if record else [])

    def confirmed(self, arguments: "CommandLine", question: str) -> bool:
        answer = "--yes" in arguments.flags or self.host.confirm(question)
        if answer is None:
            raise ApprovalUnavailable(f"{question} To confirm, run the command again with --yes.")
        return answer

    def close(self) -> None:
        self._installed.close()

    @contextmanager
    def _attending(self) -> Iterator[None]:
        from dline_jupyter.tools.running import diverting

        self._cells.claim()
        if diverting.current():
            raise DlineError("Code that Dline runs can't use Dline's own magics.")
        try:
            with self._lab.attending(self._entered()):
                yield
        except KeyboardInterrupt:
            raise Stopped("Stopped.") from None

    def _entered(self) -> "Session":
        self.session.enter(self.host.cell())
        return self.session

    def _command(self, command: table.Command, text: str) -> Any:
        from dline_jupyter.commands.arguments import parse

        arguments = parse(text, command.flags, command.usage, prose=command.takes_prose)
        if not command.argument:
            arguments.choice()
        if command.needs_conversation and self.session.unreadable:
            raise self.session.unreadable
        module, function = command.handler.split(".")
        return getattr(importlib.import_module(f"{__package__}.{module}"), function)(self, arguments)

    def _turn(self, prompt: str, stage: "Stage | None") -> "View | None":
        """Returns the card of a summary that is still being written, if there is one."""
        is_watched = self.host.can_click()  # an unattended run may have had its last turn
        self._watch(self.session.start(prompt, self.host.cell(), looking_ahead=is_watched), stage)
        preparation = self.session.conversation.preparation
        if not (is_watched and preparation) or preparation is self._shown_preparation:
            return None
        from dline_jupyter.views.turn.ahead import AheadCard

        self._shown_preparation = preparation
        return AheadCard(preparation, self.settings)

    def _summarize(self, run: "Run[View | None]", stage: "Stage | None") -> "View | None":
        """Cancel is a choice and no failure. An interrupt still fails the cell, so that Run All stops."""
        try:
            return self._watch(run, stage)
        except Stopped:
            if not run.was_cancelled:
                raise
            return self.say("Cancelled. The conversation is as it was.")

    def _watch[T](self, run: "Run[T]", stage: "Stage | None") -> T:
        from dline_jupyter.views.turn.watch import watch

        run.events.add(self._lab.hear)
        return watch(run, self.settings, self.host, stage, lambda: self.dialog("status"))

    def _enter_text(self, text: str | None) -> None:
        """What every magic calls. None opens the chat box."""
        with interrupts.handled():
            self.outputs.show(self.chat() if text is None else self.run(text))

    def _has_just_run(self, record: str) -> bool:
        return "session" in vars(self) and self.session.progress.take_applied(record)

    def _complete(self, source: str) -> tuple[str, list[str]] | None:
        from dline_jupyter.commands.completion import complete

        return complete(source, self.settings, self.host.variables)

    def _restore(self, number: int) -> str:
        return str(self._command(table.BY_NAME["restore"], str(number)).text)

    def _undo(self, confirm: Callable[[str], bool]) -> str:
        return self.session.undo(confirm)[0]

    def _status(self, session: "Session") -> dict[str, Any]:
        from dline_jupyter.views.panels.status_bar import status

        return status(session.report, self.settings.effort)


def _grid(session: "Session") -> str:
    from dline_jupyter.views.panels.grid import static

    return str(static(session.report).html)


_current: Extension | None = None


def current() -> Extension | None:
    return _current


def load(shell: Any) -> None:
    global _current
    unload()
    _current = Extension(shell)
    atexit.register(unload)


def unload() -> None:
    global _current
    extension, _current = _current, None
    if extension:
        atexit.unregister(unload)
        extension.close()
