"""Every private API that Dline uses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import Any


def can_step(loop: object) -> bool:
    return hasattr(loop, "_run_once") and hasattr(loop, "_ready")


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


def stop_aborting_at(kernel: Any, request_id: str) -> None:
    """After a failed cell, ipykernel drops the queued ones. Have it run this one, and all that follow."""
    set_parent = kernel.set_parent

    def watching(idents: object, parent: dict[str, Any], *arguments: Any, **options: Any) -> None:
        set_parent(idents, parent, *arguments, **options)
        if parent.get("header", {}).get("msg_id") == request_id:
            kernel._aborting = False
            kernel.set_parent = set_parent

    kernel.set_parent = watching
