"""Hearing the page while a cell runs. A busy kernel queues every click until the cell has ended."""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from IPython.core.getipython import get_ipython

from dline_jupyter.kernel.replacing import replaced

POLL_SECONDS = 0.02

Message = dict[str, Any]
Handler = Callable[[dict[str, Any]], None]
Frames = list[Any]


class Request(NamedTuple):
    kind: str
    id: str
    client: str  # differs from page to page, and after a reload
    cell: str


_taps: list[Callable[[Message], None]] = []
_lock = threading.Lock()
_listening = ExitStack()


def has_page(shell: object) -> bool:
    """Whether this is a Jupyter kernel, as against terminal IPython."""
    return getattr(shell, "kernel", None) is not None


def interrupt() -> None:
    """Raise KeyboardInterrupt on the main thread."""
    main = threading.main_thread().ident
    if main and hasattr(signal, "pthread_kill"):
        signal.pthread_kill(main, signal.SIGINT)  # only a real signal breaks a blocked read
    else:
        _thread.interrupt_main()


def on_main(work: Callable[[], None]) -> None:
    """Run `work` where it can be interrupted. JupyterLab 4.4 to 4.6 sends widget messages to a subshell."""
    if threading.current_thread() is threading.main_thread():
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

    def hear(message: Message) -> None:
        if message["msg_type"] in ("comm_msg", "comm_close") and message["content"]["comm_id"] == comm_id:
            handler(message["content"].get("data") or {})

    with _hearing(hear):
        yield


@contextmanager
def overhearing(handler: Callable[[Request], None]) -> Iterator[None]:
    """Tell `handler` of each message that queues behind the running cell, on another thread."""

    def hear(message: Message) -> None:
        header, cell = message["header"], str(message["metadata"].get("cellId", ""))
        if not header.get("subshell_id"):
            handler(Request(header["msg_type"], header["msg_id"], header["session"], cell))

    with _hearing(hear):
        yield


@contextmanager
def _hearing(hear: Callable[[Message], None]) -> Iterator[None]:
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
    stream = getattr(kernel, "shell_stream", None)
    if not getattr(stream, "_recv_callback", None):
        return
    if getattr(kernel, "shell_channel_thread", None) or threading.current_thread() != threading.main_thread():
        _listening.enter_context(_peeking(kernel))
    else:
        _listening.enter_context(_pumping(kernel))


@contextmanager
def _peeking(kernel: Any) -> Iterator[None]:
    """Look at each message on its way past, where another thread already reads the socket (ipykernel 7)."""
    stream = kernel.shell_stream
    receive = stream._recv_callback

    def peek(frames: Frames) -> object:
        _offer(kernel, frames)
        return receive(frames)

    with replaced(stream, _recv_callback=peek):
        yield


@contextmanager
def _pumping(kernel: Any) -> Iterator[None]:
    """Borrow the socket from the busy main thread (ipykernel 6), and hand on what was read at the end."""
    stream = kernel.shell_stream
    held: list[Frames] = []
    done = threading.Event()
    socket_lock = threading.Lock()  # a ZeroMQ socket must never be used by two threads at once

    def pump() -> None:
        while not done.wait(POLL_SECONDS):
            while True:
                with socket_lock:
                    if done.is_set() or not stream.socket.poll(0):
                        break
                    held.append(frames := stream.socket.recv_multipart(copy=False))
                _offer(kernel, frames)

    # User code may run the kernel's loop from within the cell, as nest_asyncio does.
    stream.io_loop.remove_handler(stream.socket)
    try:
        threading.Thread(target=pump, name="dline-tap", daemon=True).start()
        yield
    finally:
        done.set()
        with socket_lock:
            stream._init_io_state()
            for frames in held:
                stream._run_callback(stream._recv_callback, frames)
            stream._rebuild_io_state()


def _offer(kernel: Any, frames: Frames) -> None:
    try:
        _, parts = kernel.session.feed_identities(frames, copy=False)
        # This checks the signature. With content=True it would also use it up.
        message = kernel.session.deserialize(parts, content=False, copy=False)
        message["content"] = kernel.session.unpack(message["content"])
        for hear in tuple(_taps):
            hear(message)
    except Exception:
        kernel.log.exception("Dline could not handle a message from the page.")
