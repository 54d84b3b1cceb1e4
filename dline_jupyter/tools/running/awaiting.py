"""Running a coroutine to its end from code that does not await."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from dline_jupyter import compat

if TYPE_CHECKING:
    import asyncio


CLEAN_UP_SECONDS = 0.5  # for the `finally` blocks of a coroutine that was interrupted


def wait[T](coroutine: Coroutine[Any, Any, T], without_loop: Callable[[Any], T] | None = None) -> T:
    """On this thread and its running loop, which the user's connections and tasks belong to."""
    import asyncio

    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        loop = None
    if loop is None:
        return (without_loop or asyncio.run)(coroutine)
    if not compat.can_step(loop):
        return _on_another_thread(coroutine)
    # The loop is waiting for this very cell, so it is turned from here.
    with compat.stepping(loop) as step:
        task = loop.create_task(coroutine)
        try:
            while not task.done():
                step()
        except KeyboardInterrupt:
            _cancel(task, step)
            raise
    return task.result()


def _cancel(task: "asyncio.Task[Any]", step: Callable[[], None]) -> None:
    loop = task.get_loop()
    task.cancel()
    task.add_done_callback(lambda _: task.cancelled() or task.exception())  # or asyncio would log it
    alarm = loop.call_later(CLEAN_UP_SECONDS, lambda: None)
    while not task.done() and loop.time() < alarm.when():
        step()
    alarm.cancel()


def _on_another_thread[T](coroutine: Coroutine[Any, Any, T]) -> T:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
            pool.submit(loop.close)
