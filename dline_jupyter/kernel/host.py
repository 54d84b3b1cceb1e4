"""The host inside IPython: the live namespace, the running cell and the person at it."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dline_jupyter import forks
from dline_jupyter.host import Activity, Cell, Decision, OnOutput, Question, own_variables
from dline_jupyter.kernel import comms, typed
from dline_jupyter.kernel.cells import Cells
from dline_jupyter.kernel.tap import has_page
from dline_jupyter.messages import Outcome, well_formed

if TYPE_CHECKING:
    from dline_jupyter.kernel.lab import Lab

type Asker = Callable[[Question], Decision | None]


class IPythonHost:
    """The `Host` of a kernel or a terminal. The agent asks it for variables, approvals and its cell."""

    def __init__(self, shell: Any, cells: Cells | None = None, lab: "Lab | None" = None) -> None:
        self.shell = shell
        self.starting_folder = Path(shell.starting_dir).resolve()
        self.namespace = shell.user_ns
        self._cells = cells
        self._lab = lab
        self._askers: list[Asker] = []
        self._one_question = threading.Lock()  # turns on other threads may ask too

    def cell(self) -> Cell | None:
        """The running cell, if a notebook is running one."""
        request = self._request()
        if request.get("msg_type") != "execute_request":
            return None
        run = request["header"]["msg_id"]
        cell_id = request.get("metadata", {}).get("cellId")
        # A headless run that a notebook started has inherited that notebook's name.
        notebook = self._path() if cell_id or self.can_click() else ""
        return Cell(str(cell_id or run), run, well_formed(notebook), self._lab.loader if self._lab else "")

    def client(self) -> str:
        """The id of the page that sent what the kernel is working on."""
        return str(self._request().get("header", {}).get("session", ""))

    def new_cell(self, code: str) -> bool:
        """Put code into a new cell, if a cell is running: the request rides on that cell's reply."""
        if in_cell := self._request().get("msg_type") != "comm_msg":
            self.shell.set_next_input(code)
        return in_cell

    def can_click(self) -> bool:
        """Whether somebody may be looking at a page, as against a terminal or a headless run."""
        return has_page(self.shell) and self._request().get("content", {}).get("allow_stdin", True)

    def sparing_widgets(self) -> AbstractContextManager[None]:
        """Where nobody can click, keep new widgets from the front end, which would save their state."""
        return nullcontext() if self.can_click() else comms.silenced()

    @contextmanager
    def asking(self, ask: Asker) -> Iterator[None]:
        """Put approvals to `ask` first. Where it returns None, a typed answer is asked for."""
        self._askers.append(ask)
        try:
            yield
        finally:
            self._askers.remove(ask)

    def approve(self, question: Question) -> Decision | None:
        if forks.in_fork():
            return None
        with self._one_question, self._lab.waiting() if self._lab else nullcontext():
            decision = self._askers[-1](question) if self._askers else None
            return decision or typed.approve(self.shell, question)

    def confirm(self, question: str) -> bool | None:
        answer = typed.confirm(self.shell, question)
        # The chat box has buttons, but no input box.
        return self.confirm_by_click(question) if answer is None else answer

    def confirm_by_click(self, question: str) -> bool | None:
        """None unless a live view is showing, and its page answers."""
        if not self._askers or forks.in_fork():
            return None
        decision = self._askers[-1](Question("confirm", "confirm", question, "", "text"))
        return decision.verdict != "deny" if decision else None

    def secret(self, prompt: str) -> str | None:
        return typed.secret(self.shell, prompt)

    def run_python(self, code: str, on_output: OnOutput) -> Outcome:
        from dline_jupyter.kernel import running

        # A terminal's view writes to the very descriptors that are captured, so it waits for the result.
        return running.run(self.shell, code, on_output if has_page(self.shell) else lambda _: None)

    def variables(self) -> Mapping[str, object]:
        hidden = self.shell.user_ns_hidden
        return {
            name: value
            for name, value in own_variables(self.namespace).items()
            if not (name in hidden and hidden[name] is value)
        }

    def activity(self) -> Activity:
        return Activity(*self._cells.take()) if self._cells else Activity()

    def notebook(self) -> Callable[[dict[str, Any]], dict[str, Any]] | None:
        return self._lab.notebook() if self._lab and not forks.in_fork() else None

    def _path(self) -> str:
        path = self._lab.path() if self._lab else os.environ.get("JPY_SESSION_NAME", "")
        return path or str(self.namespace.get("__vsc_ipynb_file__", ""))

    def _request(self) -> dict[str, Any]:
        request: dict[str, Any] = self.shell.kernel.get_parent() if has_page(self.shell) else {}
        return request
