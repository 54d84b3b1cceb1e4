"""Running a coroutine to its end from code that does not await."""

from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


def wait(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """An interrupt cancels the coroutine and passes through."""
    import asyncio
    import concurrent.futures
    import contextvars
    import threading

    try:
        asyncio.get_running_loop()
        busy = True
    except RuntimeError:
        busy = False
    if not busy:
        return asyncio.run(coroutine)

    # A kernel's own loop is waiting for this very cell, so the coroutine gets another, on another thread.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    result: concurrent.futures.Future[Result] = concurrent.futures.Future()

    def run(context: contextvars.Context) -> None:
        try:
            with runner:
                value = runner.run(coroutine, context=context)
            result.set_result(value)
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, args=(contextvars.copy_context(),), name="dline-await", daemon=True).start()
    try:
        return result.result()
    except KeyboardInterrupt:
        if not loop.is_closed():
            loop.call_soon_threadsafe(lambda: [task.cancel() for task in asyncio.all_tasks(loop)])
        raise
