"""Every private API of another library that Dline uses.

Each is probed once. Where one is missing its feature falls back, and `/status` lists the `limitations`.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any

POLL_SECONDS = 0.02

type Frames = list[Any]


def limitations(kernel: Any) -> list[str]:
    """What does not work with the libraries in use. `kernel` is None outside Jupyter."""
    import asyncio

    found = []
    if kernel and not can_overhear(kernel):
        found.append("Clicks can't reach a running cell. Approvals are typed, and an interrupt stops a turn.")
    if kernel and not can_stop_aborting(kernel):
        found.append("A cell that is run while a question waits must be run again after the turn stops.")
    with suppress(RuntimeError):  # no loop is running
        if not can_step(asyncio.get_running_loop()):
            found.append("The agent's `await` runs on another thread, apart from your tasks and connections.")
    if "matplotlib.pyplot" in sys.modules and not _figure_registry():
        found.append("The agent's plots are captured only under matplotlib's inline backend.")
    if not process_heritage():
        found.append("`ask()` in a worker process reads `config.toml`, and not this kernel's settings.")
    return found


# ipykernel and pyzmq: hearing the page while a cell runs.


@functools.cache
def can_overhear(kernel: Any) -> bool:
    stream = getattr(kernel, "shell_stream", None)
    needed = ("_init_io_state", "_run_callback", "_rebuild_io_state")
    return bool(getattr(stream, "_recv_callback", None)) and all(hasattr(stream, name) for name in needed)


@contextmanager
def peeking(stream: Any, look: Callable[[Frames], None]) -> Iterator[None]:
    """Look at each message on its way past, where another thread already reads the socket (ipykernel 7)."""
    receive = stream._recv_callback

    def peek(frames: Frames) -> object:
        look(frames)
        return receive(frames)

    try:
        stream._recv_callback = peek
        yield
    finally:
        stream._recv_callback = receive


@contextmanager
def pumping(stream: Any, look: Callable[[Frames], None]) -> Iterator[None]:
    """Borrow the socket from the busy main thread (ipykernel 6), and hand on what was read at the end."""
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
                look(frames)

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


@functools.cache
def can_stop_aborting(kernel: Any) -> bool:
    return hasattr(kernel, "_aborting")


def stop_aborting_at(kernel: Any, request_id: str) -> None:
    """After a failed cell, ipykernel drops the queued ones. Have it run this one, and all that follow."""
    set_parent = kernel.set_parent

    def watching(idents: object, parent: dict[str, Any], *arguments: Any, **options: Any) -> None:
        set_parent(idents, parent, *arguments, **options)
        if parent.get("header", {}).get("msg_id") == request_id:
            kernel._aborting = False
            kernel.set_parent = set_parent

    kernel.set_parent = watching


# asyncio: awaiting inside a running cell.


@functools.lru_cache(maxsize=1)
def can_step(loop: object) -> bool:
    import asyncio

    return hasattr(loop, "_run_once") and hasattr(asyncio.tasks, "_leave_task")


@contextmanager
def stepping(loop: Any) -> Iterator[Callable[[], None]]:
    """Gives a function that turns a running event loop once, from inside one of its own callbacks."""
    import asyncio

    tasks: Any = asyncio.tasks
    task, owed = asyncio.current_task(), len(loop._ready)
    later: list[Any] = []

    def step() -> None:
        # ipykernel 7 handles every message in the context that this cell is using, so those must wait.
        for _ in range(len(loop._ready)):
            handle = loop._ready.popleft()
            (later if _is_entered(handle._context) else loop._ready).append(handle)
        loop._run_once()

    if task:
        tasks._leave_task(loop, task)
    try:
        yield step
    finally:
        loop._ready.extend(later)
        if task:
            tasks._enter_task(loop, task)
        # The turn that is under way has counted its callbacks, and fails if it finds fewer.
        for _ in range(owed):
            loop.call_soon(lambda: None)


def _is_entered(context: Context) -> bool:
    try:
        return context.run(bool)
    except RuntimeError:
        return True


# matplotlib: listing figures. Its public way, `plt.figure(number)`, would change the current one.


def open_figures() -> list[Any]:
    registry = _figure_registry()
    return [manager.canvas.figure for manager in registry.get_all_fig_managers()] if registry else []


def _figure_registry() -> Any:
    return getattr(sys.modules.get("matplotlib._pylab_helpers"), "Gcf", None)


# pandas: a frame's arrays. Its public way takes 20 µs a column, and doesn't tell which are as they were.


def pandas_blocks(frame: Any) -> list[tuple[Any, list[int]]]:
    """Each array of a frame or a series, with the positions of the columns that it holds."""
    blocks = getattr(getattr(frame, "_mgr", None), "blocks", None)
    if blocks is None:
        columns = [frame] if frame.ndim == 1 else [column for _, column in frame.items()]
        return [(column.values, [at]) for at, column in enumerate(columns)]
    return [(block.values, [0] if frame.ndim == 1 else block.mgr_locs.as_array.tolist()) for block in blocks]


# multiprocessing: telling a worker that is not a fork. The public way, a pool's initializer, is the user's.


def process_heritage() -> dict[str, Any]:
    """What this process got from the one that started it, and hands to each that it starts."""
    from multiprocessing import current_process

    return getattr(current_process(), "_config", {})
