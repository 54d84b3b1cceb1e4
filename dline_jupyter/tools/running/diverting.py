"""Sending one call's output to its recording, while every other thread's goes where it always did.

There is one `sys.stdout` for the whole process, and calls overlap with each other and with the user's cells.
So nothing is swapped for a call's sake. A switch is put in, which looks at who is calling.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from dline_jupyter import forks
from dline_jupyter.interrupts import on_main_thread

type Function = Callable[..., Any]


@dataclass(eq=False)
class Claim:
    """One call's hold on output: that of its own thread, and of the threads and tasks that it starts."""

    routes: dict[str, Function] = field(default_factory=dict)  # what to call instead, by name
    active: bool = True


@dataclass
class _Patch:
    replacement: Function
    displaced: Function | None  # the object's own attribute, as against its class's
    users: int = 0


_claim: ContextVar[Claim | None] = ContextVar("claim", default=None)
_patches: dict[tuple[int, str], _Patch] = {}
_lock = threading.RLock()


def _unlock() -> None:
    global _lock
    _lock = threading.RLock()


forks.register(after_in_child=_unlock)


def current() -> Claim | None:
    """The claim of the running call that this code is part of, if it is part of one."""
    claim: Claim | None = _claim.get() or getattr(threading.current_thread(), "dline_claim", None)
    return claim if claim and claim.active else None


@contextmanager
def claimed(stdout: Function, stderr: Function) -> Iterator[None]:
    """Hand these functions whatever the block prints."""
    claim = Claim({"stdout": stdout, "stderr": stderr})
    with ExitStack() as stack:
        stack.enter_context(_patched(threading.Thread, "start", _passing_on_to_thread))
        stack.enter_context(_patched(ThreadPoolExecutor, "submit", _passing_on_to_job))
        stack.enter_context(_switched("stdout"))
        stack.enter_context(_switched("stderr"))
        stack.callback(_claim.reset, _claim.set(claim))
        stack.callback(setattr, claim, "active", False)
        yield


@contextmanager
def diverted(target: object, **functions: Function) -> Iterator[None]:
    """Within a claim, have its code's calls to these methods of `target` go to these functions."""
    claim = current()
    assert claim
    claim.routes |= functions
    with ExitStack() as stack:
        for name in functions:
            stack.enter_context(_patched(target, name, functools.partial(_switch, name)))
        yield


def suspend(*names: str) -> Callable[[], None]:
    """Let the running call's use of these methods through. Returns the function that ends that."""
    claim = current() or Claim()
    routes = {name: claim.routes.pop(name) for name in names if name in claim.routes}
    return functools.partial(claim.routes.update, routes)


def _switch(name: str, original: Function) -> Function:
    def switch(*arguments: Any, **options: Any) -> Any:
        claim = current()
        return (claim.routes.get(name, original) if claim else original)(*arguments, **options)

    return switch


class _Stream:
    """Stands in for `sys.stdout` or `sys.stderr`. IPython wraps and restores `write` around each cell, which
    would undo a switch on the stream itself in the middle of a call."""

    def __init__(self, name: str, stream: Any) -> None:
        self.stream = stream
        self.users = 0
        self.write = _switch(name, lambda text: stream.write(text))

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def isatty(self) -> bool:
        return not current() and bool(self.stream.isatty())

    def close(self) -> None:
        """The stream is the kernel's, and the next cell needs it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def _switched(name: str) -> Iterator[None]:
    with _lock:
        found = getattr(sys, name)
        stand_in = found if isinstance(found, _Stream) else _Stream(name, found)
        stand_in.users += 1
        setattr(sys, name, stand_in)
    try:
        # The stream itself is switched too, because logging handlers hold on to it.
        with _patched(stand_in.stream, "write", functools.partial(_switch, name)):
            yield
    finally:
        with _lock:
            stand_in.users -= 1
            # On the main thread, only the call's own code can have put another stream there.
            if on_main_thread() or getattr(sys, name) is stand_in:
                setattr(sys, name, stand_in if stand_in.users else stand_in.stream)


@contextmanager
def _patched(target: Any, name: str, wrap: Callable[[Function], Function]) -> Iterator[None]:
    """Wrap a method for as long as any block needs that. The blocks may end in any order."""
    key = id(target), name
    with _lock:
        if key not in _patches:
            _patches[key] = _Patch(wrap(getattr(target, name)), vars(target).get(name))
            setattr(target, name, _patches[key].replacement)
        patch = _patches[key]
        patch.users += 1
    try:
        yield
    finally:
        with _lock:
            patch.users -= 1
            if not patch.users:
                del _patches[key]
                _remove(patch, target, name)


def _remove(patch: _Patch, target: Any, name: str) -> None:
    if vars(target).get(name) is not patch.replacement:
        return  # somebody has since wrapped or restored it, and ours passes everything through
    if patch.displaced:
        setattr(target, name, patch.displaced)
    else:
        delattr(target, name)


def _passing_on_to_thread(start: Function) -> Function:
    def start_claimed(thread: Any) -> None:
        if claim := current():
            thread.dline_claim = claim
        start(thread)

    return start_claimed


def _passing_on_to_job(submit: Function) -> Function:
    def submit_claimed(pool: object, function: Function, /, *arguments: Any, **options: Any) -> Any:
        claim = current() or Claim(active=False)  # the pool's thread may be one that a call started

        def job() -> Any:
            token = _claim.set(claim)
            try:
                return function(*arguments, **options)
            finally:
                _claim.reset(token)

        return submit(pool, job)

    return submit_claimed
