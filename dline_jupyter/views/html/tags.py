"""Builds HTML in which every plain string stays text. Only `Html` passes through unescaped."""

from collections.abc import Iterable

from markupsafe import Markup as Html
from markupsafe import escape

__all__ = ["Child", "Html", "join", "tag"]

type Child = str | int | Iterable[Child] | None
type Attribute = str | float | bool | None

VOID_TAGS = frozenset({"br", "hr", "img", "input"})


def join(*children: Child) -> Html:
    """Children side by side. None is left out, and an iterable is flattened."""
    return Html("".join(map(_child, children)))


def tag(name: str, /, *children: Child, **attributes: Attribute) -> Html:
    """An element. `class_` is `class`, and `data_key` is `data-key`. None and False are left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{"" if value is True else escape(value)}"'
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    if name in VOID_TAGS:
        return Html(f"<{name}{written}>")
    return Html(f"<{name}{written}>{join(*children)}</{name}>")


def _child(child: Child) -> str:
    if child is None:
        return ""
    return escape(child) if isinstance(child, str | int) else join(*child)
