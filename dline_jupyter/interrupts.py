"""Deciding where an interrupt lands, so that it leaves no import half done and no pipe or thread behind.

A `with` block has gaps on its way in and out, and a frame on the stack has none. So the signal's handler
looks at the stack: `shielded` and `exposed` mark it, and the innermost of them decides.
"""

import _thread
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from dline_jupyter.libraries import in_library

RESEND_SECONDS = 0.2

_arrived = 0  # how many signals the handler has had
_held = False  # one is waiting for a shield or an import to end


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def handled() -> Iterator[None]:
    """Take over from Python's own handler. In the block, an interrupt waits for a library's import to end."""
    if not on_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    try:
        signal.signal(signal.SIGINT, _handle)
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def interrupt() -> None:
    """Raise KeyboardInterrupt on the main thread.

    A signal that comes just before a blocking call is noted, and then waits for that call to end. This thread
    is likely to run at that very moment, when the main one lets go of the GIL. So it is sent once more.
    """
    before = _arrived

    def resend() -> None:
        if _arrived == before and signal.getsignal(signal.SIGINT) is _handle:
            _send()

    _send()
    timer = threading.Timer(RESEND_SECONDS, resend)
    timer.daemon = True
    timer.start()


def _send() -> None:
    main = threading.main_thread().ident
    if main and hasattr(signal, "pthread_kill"):
        signal.pthread_kill(main, signal.SIGINT)  # only a real signal breaks a blocked read
    else:
        _thread.interrupt_main()


def shielded[T](work: Callable[[], T]) -> tuple[T, bool]:
    """Run `work` to its end. Also returns whether an interrupt came, even one that the code caught."""
    global _held
    if not on_main_thread():
        return work(), False
    before = _arrived
    try:
        with handled():
            return work(), _arrived > before
    finally:
        _held = False


def exposed[T](work: Callable[[], T]) -> T:
    """Run the part of shielded work that an interrupt may cut short."""
    if _held and on_main_thread():
        raise KeyboardInterrupt
    return work()


def _handle(_signal: int, frame: FrameType | None) -> None:
    global _arrived, _held
    _arrived += 1
    importing = None
    for outer in _stack(frame):
        code = outer.f_code
        if code is shielded.__code__:
            _held = True
            return
        if code is exposed.__code__ or (code.co_name == "<module>" and not in_library(code.co_filename)):
            break
        if code.co_filename.startswith("<frozen importlib"):
            importing = outer
    # A second interrupt does not wait.
    if importing is None or _held:
        _held = False
        raise KeyboardInterrupt
    _interrupt_after(importing)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _interrupt_after(importing: FrameType) -> None:
    global _held
    profiler = sys.getprofile()

    def watch(frame: FrameType, event: str, _: object) -> None:
        global _held
        if frame is importing and event == "return":
            _held = False
            sys.setprofile(profiler if callable(profiler) else None)
            raise KeyboardInterrupt

    _held = True
    sys.setprofile(watch)
