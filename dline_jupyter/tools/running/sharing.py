"""Keeping turns that run on several threads out of each other's way in the one namespace.

`ask()` in a thread pool is the usual case: the code for every row assigns the same few names.
"""

import ast
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from dline_jupyter import forks
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.running import diverting

WAIT_SECONDS = 600

# A call that starts turns of its own waits for them. So they take turns among themselves, and not with it.
_NO_CALL = diverting.Claim()
_locks: WeakKeyDictionary[diverting.Claim, threading.RLock] = WeakKeyDictionary()
_latest: dict[str, int] = {}  # by name, the id of the value that any such turn last assigned
forks.register(after_in_child=_locks.clear)


@contextmanager
def taking_turns(code: str, namespace: dict[str, Any], assigned: dict[str, object]) -> Iterator[None]:
    """Run `code` alone, with the values that its own turn has `assigned` if another has replaced them."""
    lock = _locks.setdefault(diverting.current() or _NO_CALL, threading.RLock())
    if not lock.acquire(timeout=WAIT_SECONDS):
        raise ToolError(
            f"Code on other threads has held the namespace for {WAIT_SECONDS} s, so this did not run."
        )
    try:
        for name, value in assigned.items():
            if name in namespace and id(namespace[name]) == _latest.get(name):
                namespace[name] = value
                _latest[name] = id(value)
        yield
        for name in _assigned_names(code) & namespace.keys():
            assigned[name] = namespace[name]
            _latest[name] = id(namespace[name])
    finally:
        lock.release()


def _assigned_names(code: str) -> set[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError):  # such as IPython's own syntax
        return set()
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return names | {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
