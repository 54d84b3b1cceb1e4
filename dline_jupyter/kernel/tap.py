"""Hearing the page while a cell runs. A busy kernel queues every click until the cell has ended."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from IPython.core.getipython import get_ipython

from dline_jupyter import compat
from dline_jupyter.interrupts import on_main_thread

_Message = dict[str, Any]
type Handler = Callable[[dict[str, Any]], None]


class Queued(NamedTuple):
    """A message that waits behind the running cell."""

    kind: str
    id: str
    client: str  # differs from page to page, and after a reload
    cell: str


_taps: list[Callable[[_Message], None]] = []
_lock = threading.Lock()
_listening = ExitStack()


def has_page(shell: object) -> bool:
    """Whether this is a Jupyter kernel, as against terminal IPython."""
    return getattr(shell, "kernel", None) is not None


def on_main(work: Callable[[], None]) -> None:
    """Run `work` where it can be interrupted. JupyterLab 4.4 to 4.6 sends widget messages to a subshell."""
    if on_main_thread():
        work()
        return
    kernel: Any = getattr(get_ipython(), "kernel", None)

    def run() -> None:
        kernel.pre_handler_hook()  # an idle kernel ignores interrupts
        try:
            with suppress(KeyboardInterrupt):  # it would end the kernel's loop
                work()
        finally:
            kernel.post_handler_hook()

    kernel.io_loop.add_callback(run)


@contextmanager
def tap(comm_id: str, handler: Handler) -> Iterator[None]:
    """Hand `handler` the data of each message for this comm as it arrives, on another thread.

    The kernel still gets every message, so the comm's ordinary handler fires too, later.
    When the page closes the comm, the data is empty.
    """

    def hear(message: _Message) -> None:
        if message["msg_type"] in ("comm_msg", "comm_close") and message["content"]["comm_id"] == comm_id:
            handler(message["content"].get("data") or {})

    with _hearing(hear):
        yield


@contextmanager
def overhearing(handler: Callable[[Queued], None]) -> Iterator[None]:
    """Tell `handler` of each message that queues behind the running cell, on another thread."""

    def hear(message: _Message) -> None:
        header = message["header"]
        cell = str(message["metadata"].get("cellId", ""))
        if not header.get("subshell_id"):
            handler(Queued(header["msg_type"], header["msg_id"], header["session"], cell))

    with _hearing(hear):
        yield


@contextmanager
def _hearing(hear: Callable[[_Message], None]) -> Iterator[None]:
    try:
        with _lock:
            _taps.append(hear)
            if len(_taps) == 1:
                _listen(getattr(get_ipython(), "kernel", None))
        yield
    finally:
        with _lock:
            _taps.remove(hear)
            if not _taps:
                _listening.close()


def _listen(kernel: Any) -> None:
    if not compat.can_overhear(kernel):
        return
    has_reader = getattr(kernel, "shell_channel_thread", None) or not on_main_thread()
    listen = compat.peeking if has_reader else compat.pumping
    _listening.enter_context(listen(kernel.shell_stream, functools.partial(_offer, kernel)))


def _offer(kernel: Any, frames: compat.Frames) -> None:
    try:
        _, parts = kernel.session.feed_identities(frames, copy=False)
        # This checks the signature. With content=True it would also use it up.
        message = kernel.session.deserialize(parts, content=False, copy=False)
        message["content"] = kernel.session.unpack(message["content"])
        for hear in tuple(_taps):
            hear(message)
    except Exception:
        kernel.log.exception("Dline could not handle a message from the page.")
