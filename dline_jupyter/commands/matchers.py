"""Handing Dline's completions to IPython, whose way of taking them changed in 8.6."""

from collections.abc import Callable
from typing import Any

from IPython.core import completer

# For the source up to the cursor: the fragment to replace and what may replace it, or None in ordinary code.
type Complete = Callable[[str], tuple[str, list[str]] | None]


def matcher(shell: Any, complete: Complete) -> Callable[[Any], Any]:
    def by_context(context: Any) -> Any:
        lines = context.full_text.split("\n")[: context.cursor_line]
        if not (found := complete("\n".join([*lines, context.text_until_cursor]))):
            return {"completions": []}
        completions = [completer.SimpleCompletion(choice, type="keyword") for choice in found[1]]
        return {"completions": completions, "matched_fragment": found[0], "suppress": True, "ordered": True}

    def by_token(token: str) -> list[str]:
        """It knows only the cursor's line, and replaces a token of its own choosing."""
        line = shell.Completer.text_until_cursor
        fragment, choices = complete(line) or ("", [])
        return [(line.removesuffix(fragment) + choice)[len(line) - len(token) :] for choice in choices]

    if hasattr(completer, "context_matcher"):
        completer.context_matcher(identifier="dline", priority=100)(by_context)  # it marks the function
        return by_context
    return by_token
