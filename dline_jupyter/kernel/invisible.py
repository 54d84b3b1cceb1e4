"""Characters that could hide or reorder part of what the user is asked to approve."""

import re
from collections.abc import Callable

# Letters and marks that draw nothing, which `str.isprintable` lets through.
BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def labelled(text: str, label: Callable[[str], str]) -> str:
    """Text in which each such character is replaced by its label."""

    def shown(match: re.Match[str]) -> str:
        character = match[0]
        return character if character.isprintable() and not BLANKS.match(character) else label(character)

    return re.sub(r"[^\t\n -~]", shown, text)
