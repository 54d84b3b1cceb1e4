"""The user's own tools and hooks. Running their cell again replaces them, and so does not double them."""

from collections.abc import Callable, Hashable
from typing import Any

from dline_jupyter.events import Event
from dline_jupyter.masking import mask
from dline_jupyter.tools.base import Tool

TOOLS: dict[str, Tool] = {}
HOOKS: dict[tuple[type[Event], Hashable], Callable[[Any], object]] = {}


def add_hook(kind: type[Event], hook: Callable[[Any], object]) -> None:
    name = getattr(hook, "__qualname__", "<unnamed>")
    # Lambdas share one name, and so do the methods of different objects.
    anonymous = name.endswith(">") or hasattr(hook, "__self__")
    HOOKS[kind, hook if anonymous else (hook.__module__, name)] = hook


def notify(event: Event) -> list[str]:
    """Call the hooks. One that fails doesn't end the turn: the result has a warning for each."""
    warnings = []
    for (kind, _), hook in list(HOOKS.items()):
        if isinstance(event, kind):
            try:
                hook(event)
            except Exception as error:
                name = getattr(hook, "__name__", "hook")
                warnings.append(mask(f"The hook {name} failed: {type(error).__name__}: {error}"))
    return warnings
