"""Knows which strings are provider keys, so that none is shown, stored or passed on."""

import os
from collections.abc import Iterator

OWN_VARIABLE = "DLINE_API_KEY"
# Never sent anywhere, but as secret as the others.
OTHER_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN", "OPENAI_ADMIN_KEY", "TOGETHER_API_KEY")
MASK = "[redacted key]"
# Shorter values, such as "ollama" or "EMPTY", are placeholders, and masking them would mangle ordinary text.
MIN_KEY_CHARACTERS = 8

_variables = {OWN_VARIABLE, *OTHER_VARIABLES}
_keys: set[str] = set()


def guard_variable(name: str) -> None:
    """Treat the value of this environment variable as a key."""
    _variables.add(name)


def guard(key: str) -> None:
    """Treat this string as a key from now on, even if it leaves the environment."""
    if len(key := key.strip()) >= MIN_KEY_CHARACTERS:
        _keys.add(key)


def known() -> list[str]:
    """Every key seen so far, longest first, so that one which holds another is masked whole."""
    for name in tuple(_variables):
        if value := os.environ.get(name):
            guard(value)
    return sorted(_keys, key=len, reverse=True)


def find(text: str, keys: list[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each of these keys in the text."""
    for key in keys:
        end = 0
        while (start := text.find(key, end)) >= 0:
            end = start + len(key)
            yield start, end


def redact(text: str) -> str:
    """Hide these keys and nothing else: for text that must otherwise stay exact, such as code to approve."""
    if len(text) < MIN_KEY_CHARACTERS:
        return text
    for key in known():
        text = text.replace(key, MASK)
    return text


def environment_without_keys() -> dict[str, str]:
    keys = known()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _variables and not any(key in value for key in keys)
    }
