"""`/export`: a conversation as Markdown."""

import re
from collections.abc import Iterable

from dline_jupyter.conversation.history import HistoryItem
from dline_jupyter.tools.builtin import python_of
from dline_jupyter.views.html import markdown
from dline_jupyter.views.html.code import fenced
from dline_jupyter.views.html.markup import Prose


def exported(conversation_id: str, items: Iterable[HistoryItem]) -> str:
    """The model's Markdown is written anew and the rest is fenced, so no viewer takes any of it for HTML."""
    parts = [f"# Dline conversation {conversation_id}"]
    for item in items:
        if item.kind == "prompt":
            parts.append(f"## Turn {item.turn}")
        if item.kind == "edit":
            parts.append(f"*{item.text}*")
        elif item.text:
            is_prose = item.kind in ("answer", "summary")
            body = markdown.of(Prose(item.text)) if is_prose else fenced(item.text, "text")
            parts += f"**{item.kind.capitalize()}** ({item.id})", body
        for call in item.calls:
            code = python_of(call)
            name = re.sub(r"[^\w-]", "", call.name)
            parts += (
                f"**Call** `{name}`",
                fenced(code, "python") if code else fenced(call.arguments, "json"),
            )
        if item.outcome and item.outcome.change:
            parts.append(fenced(item.outcome.change.diff, "diff"))
        for image in item.outcome.images if item.outcome else ():
            parts.append(f"![Image](data:{image.media_type};base64,{image.data})")
    return "\n\n".join(parts) + "\n"
