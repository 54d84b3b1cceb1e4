"""What `%load_ext` puts into a shell. All that is heavy waits for the first command."""

import atexit
import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dline_jupyter import folders
from dline_jupyter.commands import magics, table
from dline_jupyter.errors import DlineError, Stopped
from dline_jupyter.kernel.cells import Cells
from dline_jupyter.kernel.lab import Lab
from dline_jupyter.settings import Dline

if TYPE_CHECKING:
    from dline_jupyter.agent.session import Session
    from dline_jupyter.commands.outputs import Outputs
    from dline_jupyter.kernel.host import IPythonHost
    from dline_jupyter.views.view import View


class Extension:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        folders.home()
        self.settings = Dline(parent=shell)
        with ExitStack() as stack:
            self._cells = Cells(shell)
            stack.callback(self._cells.close)
            self._lab = Lab(shell, session=self._entered, status=_status, grid=_grid)
            stack.callback(self._lab.close)
            shell.configurables.append(self.settings)
            stack.callback(shell.configurables.remove, self.settings)
            stack.enter_context(magics.installed(self))
            self._installed = stack.pop_all()

    @cached_property
    def host(self) -> "IPythonHost":
        from dline_jupyter.kernel.host import IPythonHost

        return IPythonHost(self.shell, self._cells, self._lab)

    @cached_property
    def session(self) -> "Session":
        from dline_jupyter.agent.session import Session

        session = Session(self.settings, self.host)
        self._installed.callback(session.close)
        return session

    @cached_property
    def outputs(self) -> "Outputs":
        from dline_jupyter.commands.outputs import Outputs

        outputs = Outputs(self.host)
        self._installed.callback(outputs.close)
        return outputs

    def run(self, text: str) -> "View | None":
        """Run a command or a prompt."""
        found = table.find(text := text.encode(errors="replace").decode())
        if not found:
            with self._attending(), self.watching():
                self.session.ask(text, self.host.cell())
            return None
        from dline_jupyter.commands.arguments import parse

        command, rest = found
        given = parse(rest, command.flags, command.usage)
        if not command.argument:
            given.choice()
        module, function = command.handler.split(".")
        handler = getattr(importlib.import_module(f"{__package__}.{module}"), function)
        with self._attending(), self.host.sparing_widgets():
            if command.needs_conversation:
                self.session.check_readable()
            view: View | None = handler(self, given)
        return view

    def chat(self) -> "View":
        from dline_jupyter.views.chat import chat

        with self._attending(), self.host.sparing_widgets():
            return chat(self.session, self.host, self.run)

    def say(self, text: str) -> "View":
        from dline_jupyter.views.listing import message

        return message(text, self.settings.theme)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Show the turn or the compaction that runs in the block."""
        from dline_jupyter.views.watch import watching

        with watching(self.session, self.host, self._status_page):
            yield

    def close(self) -> None:
        self._installed.close()

    @contextmanager
    def _attending(self) -> Iterator[None]:
        from dline_jupyter.tools import diverting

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

    def _status_page(self) -> "View":
        from dline_jupyter.views.dialog import dialog

        return dialog(self.session, "status")


def _status(session: "Session") -> dict[str, Any]:
    from dline_jupyter.views.status_bar import status

    return status(session)


def _grid(session: "Session") -> str:
    from dline_jupyter.views.grid import static

    return str(static(session).html)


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
