"""Starting afresh in a forked process, such as a worker of `multiprocessing.Pool`.

A fork inherits its parent's sockets, files and locks, but none of the threads that might be using them.
"""

import os
from collections.abc import Callable
from typing import Protocol
from weakref import WeakSet

_first_process = os.getpid()


def in_fork() -> bool:
    return os.getpid() != _first_process


def register(**callbacks: Callable[[], object]) -> None:
    """`os.register_at_fork`, where there are forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**callbacks)


class Renewable(Protocol):
    def after_fork(self) -> None:
        """Let go of whatever the parent process still uses."""


_renewables: WeakSet[Renewable] = WeakSet()


def renew(holder: Renewable) -> None:
    """Have each fork call `after_fork`, for as long as the holder lives."""
    _renewables.add(holder)


def _renew_all() -> None:
    for holder in list(_renewables):
        holder.after_fork()


register(after_in_child=_renew_all)
