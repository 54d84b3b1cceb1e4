"""The kernel's end of the comm with the Lab extension. labextension/src/protocol.ts lists the messages."""

import os
import posixpath
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from dline_jupyter.errors import DlineError
from dline_jupyter.interrupts import interrupt
from dline_jupyter.kernel import comms
from dline_jupyter.kernel.tap import tap

if TYPE_CHECKING:
    from dline_jupyter.events import Event
    from dline_jupyter.session.session import Session

TARGET = "dline"
ELSEWHERE = "/jupyter-server"
GREETING_SECONDS = 10
REPLY_SECONDS = 30

_Message = dict[str, Any]


@dataclass(frozen=True)
class _Page:
    path: str  # of its notebook, from the server's root
    serial: int


class _Unconfirmed(Exception):
    """A question that the page must put to the user before it asks again."""


class Lab:
    """What the kernel knows of the pages that have the Lab extension, and its answers to them.

    `session` returns the notebook's session. The other functions serve the meter and the buttons.
    """

    def __init__(
        self,
        shell: Any,
        *,
        session: Callable[[], "Session"],
        status: Callable[["Session"], _Message],
        grid: Callable[["Session"], str],
        restore: Callable[[int], str],
        undo: Callable[[Callable[[str], bool]], str],
    ) -> None:
        self._shell = shell
        self._entered = session
        self._status = status
        self._grid = grid
        self._restored = restore
        self._undone = undo
        self._session: Session | None = None
        self._comms: list[Any] = []  # the last is the one in use
        self._pages: dict[str, _Page | None] = {}  # by client; None if it has no extension
        self._first_path = ""
        self._latest: dict[str, str] = {}  # by client, the id of the last cell to have used Dline
        self._replies: dict[str, SimpleQueue[_Message]] = {}
        self._answered: set[str] = set()
        self._attending = 0
        self._question = ""  # the id of the one that waits for an answer
        self._lock = threading.Lock()
        self.loader = _cell_id(self._request())
        if self._from_jupyterlab():
            self._open(uuid.uuid4().hex)

    def path(self) -> str:
        """The notebook's file as it is named now. The environment keeps the name that it had at the start."""
        return self._file(self._page())

    def notebook(self) -> Callable[[_Message], _Message] | None:
        """A function that asks the page which ran this cell, if that has the extension."""
        if not self._page():
            return None
        request = self._request()
        return partial(self._ask, _client(request), _cell_id(request))

    @contextmanager
    def attending(self, session: "Session") -> Iterator[None]:
        """Keep the meter current and answer the page while a command blocks the kernel."""
        with ExitStack() as stack:
            if self._page() and not self._attending:
                request = self._request()
                if cell_id := _cell_id(request):
                    self._latest[_client(request)] = cell_id
                if session is not self._session:
                    self._session = session
                    session.runtime.settings.observe(self._push)
                stack.callback(self._push)
                stack.enter_context(tap(self._comms[-1].comm_id, self._receive))
            self._attending += 1
            try:
                yield
            finally:
                self._attending -= 1

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Have the status bar say that a question waits for an answer."""
        if not self._attending:
            yield
            return
        request = self._request()
        self._question = uuid.uuid4().hex
        place = {"client": _client(request), "cell": _cell_id(request), "run": request.get("msg_id", "")}
        try:
            self._send(type="waiting", waiting={"id": self._question, **place})
            yield
        finally:
            self._question = ""
            self._send(type="waiting", waiting=None)

    def close(self) -> None:
        if self._session:
            self._session.runtime.settings.unobserve(self._push)
        while self._comms:
            self._comms.pop().close()
        self._pages.clear()

    def _file(self, page: _Page | None) -> str:
        started_as = os.environ.get("JPY_SESSION_NAME", "")
        if not page:
            return started_as
        if not started_as:  # a gateway's kernel: the file is elsewhere, and its name finds the conversation
            return f"{ELSEWHERE}/{page.path}"
        moved = posixpath.relpath(f"/{page.path}", posixpath.dirname(f"/{self._first_path}"))
        return os.path.normpath(Path(started_as).parent / moved)

    def _request(self) -> _Message:
        kernel = getattr(self._shell, "kernel", None)
        return dict(kernel.get_parent()) if hasattr(kernel, "get_parent") and kernel else {}

    def _from_jupyterlab(self) -> bool:
        # Only notebooks of JupyterLab and Notebook 7 send this field. Other clients would leave a comm
        # unanswered, or log a warning about it.
        return "deletedCells" in self._request().get("metadata", {})

    def _open(self, comm_id: str) -> None:
        comm = comms.create(TARGET, comm_id)
        comm.on_msg(lambda message: self._receive(message["content"]["data"]))
        self._comms.append(comm)

    def _page(self) -> _Page | None:
        client = _client(self._request())
        if client not in self._pages and self._from_jupyterlab():
            self._greet(client)
        return self._pages.get(client)

    def _greet(self, client: str) -> None:
        """After Run All, the page's answer to the first comm waits behind the cells. So open another."""
        comm_id = uuid.uuid4().hex
        settled = threading.Event()
        self._pages[client] = None

        def receive(message: _Message) -> None:
            self._receive(message)
            # A page without the extension closes the comm, with an empty message.
            if not message or self._pages[client]:
                settled.set()

        with tap(comm_id, receive):
            self._open(comm_id)
            settled.wait(GREETING_SECONDS)

    def _send(self, **message: object) -> None:
        if self._comms:
            self._comms[-1].send(message)

    def _ask(self, client: str, running: str, request: _Message) -> _Message:
        key = uuid.uuid4().hex
        self._replies[key] = SimpleQueue()
        try:
            with tap(self._comms[-1].comm_id, self._receive):
                self._send(type="notebook", id=key, client=client, running=running, request=request)
                return self._replies[key].get(timeout=REPLY_SECONDS)
        except Empty:
            return {"error": "The notebook's page did not answer. Read the cells before you try again."}
        finally:
            del self._replies[key]

    def _receive(self, message: _Message) -> None:
        """A message may come twice: through a tap, and again when the kernel is free."""
        match message:
            case {"type": "hello", "client": str(client), "path": str(path), "serial": int(serial)}:
                known = self._pages.get(client)
                if not known or known.serial < serial:
                    self._first_path = self._first_path or path
                    self._pages[client] = _Page(path, serial)
                    self._push()
                self._follow_rename(client)
            case {"type": "reply", "id": str(key), "result": dict(result)}:
                if waiting := self._replies.get(key):
                    waiting.put(result)
            case {"type": "lost", "id": str(question)} if question == self._question:
                self._question = ""
                interrupt()
            case {"type": "grid", "id": str(key)}:
                self._answer(key, lambda: self._grid(self._session or self._entered()))
            case {"type": "restore", "id": str(key), "cell": str(cell_id), "checkpoint": int(number)}:
                self._answer(key, partial(self._restore, message.get("conversation"), number, cell_id))
            case {"type": "undo", "id": str(key), "turn": str(turn), "agreed": str(agreed)}:
                self._answer(key, partial(self._undo, turn, agreed))

    def _follow_rename(self, client: str) -> None:
        """Without this, a restart straight after a rename would look for the conversation in vain."""
        if self._session and client in self._latest and not self._attending:
            with suppress(DlineError):
                _enter(self._session, self._latest[client], self._file(self._pages.get(client)))

    def _answer(self, key: str, work: Callable[[], str]) -> None:
        with self._lock:
            if key in self._answered:
                return
            self._answered.add(key)
        try:
            self._send(type="reply", id=key, result={"text": work()})
        except _Unconfirmed as question:
            self._send(type="reply", id=key, result={"error": str(question), "question": True})
        except DlineError as error:
            self._send(type="reply", id=key, result={"error": str(error)})

    def _restore(self, conversation: object, checkpoint: int, cell_id: str) -> str:
        if self._attending:
            raise DlineError("Dline is at work. Stop it or let it finish, and then restore.")
        session = self._entered()
        _enter(session, cell_id, self.path())  # after a restart, the card's cell finds the conversation
        if session.conversation.id != conversation:
            raise DlineError(
                f"That checkpoint is in another conversation. Run /resume {conversation}, and then restore."
            )
        with self.attending(session):
            return self._restored(checkpoint)

    def _undo(self, turn: str, agreed: str) -> str:
        """`turn` is a conversation and a prompt's entry. `agreed` is the question that got a yes."""

        def confirm(question: str) -> bool:
            if question != agreed:
                raise _Unconfirmed(question)
            return True

        if self._attending:
            raise DlineError("Dline is at work. Stop it or let it finish, and then undo.")
        session = self._entered()
        turns = [f"{session.conversation.id}-{prompt}" for prompt in session.conversation.prompts]
        if turn not in turns:
            raise DlineError("That turn is not in this kernel's conversation, so it can't be undone.")
        if turn != turns[-1]:
            raise DlineError("Undo goes back one turn at a time. Undo the later ones first.")
        with self.attending(session):
            return self._undone(confirm)

    def hear(self, event: "Event") -> None:
        """Keep the meter current while a run goes on."""
        from dline_jupyter.events import CompactionFinished, Metered

        if isinstance(event, Metered | CompactionFinished):
            self._push()

    def _push(self, change: object = None) -> None:
        if self._session:
            # The command that meets the same fault reports it.
            with suppress(DlineError):
                self._send(type="status", status=self._status(self._session))


def _enter(session: "Session", cell_id: str, notebook: str) -> None:
    from dline_jupyter.host import Cell  # too heavy for %load_ext

    session.enter(Cell(cell_id, uuid.uuid4().hex, notebook))


def _client(request: _Message) -> str:
    return str(request.get("header", {}).get("session", ""))


def _cell_id(request: _Message) -> str:
    return str(request.get("metadata", {}).get("cellId", ""))
