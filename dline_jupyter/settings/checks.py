"""Checking a setting's value, typed or as text. Each message names the setting and the cure."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs, urlsplit

from traitlets import Bool, Enum, Int

from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import nearest
from dline_jupyter.settings.schema import (
    MAX_CAP_THOUSANDS,
    MAX_PERCENT,
    MAX_THOUSANDS,
    MIN_WINDOW_TOKENS,
    NAMES,
    RESERVE_SETTINGS,
    RULES,
    STATUS_ITEMS,
    TRAITS,
)

MAX_BARE_MEGABYTES = 100_000  # more than this was surely meant as bytes
IN_THOUSANDS = ("min_reserve", "max_reserve", "max_context")
IN_TOKENS = ("context_window", "max_output_tokens")
QUOTED = re.compile(r"""["'“‘]([^"'“”‘’]*)["'”’]""")
BOOLEANS = {"true": True, "on": True, "yes": True, "1": True}
BOOLEANS |= {"false": False, "off": False, "no": False, "0": False}


def checked_layer(values: Mapping[str, object]) -> dict[str, Any]:
    """Check values that are set together. A point or a reserve selects its rule, unless one is named."""
    checked = {name: _checked(name, value) for name, value in values.items()}
    if checked.keys() & RESERVE_SETTINGS and checked.get("autocompact", "on") == "on":
        checked["autocompact"] = "reserve"
    return checked


def checked_name(name: str) -> str:
    if name not in TRAITS:
        if _names_key(name):
            raise SettingError("A key is never a setting. Put it in the environment variable DLINE_API_KEY.")
        raise SettingError(f"There is no setting named {name}. {nearest(name, NAMES)}")
    return name


def _names_key(name: str) -> bool:
    return bool(re.search("key|token$|secret", name.lower()))


def _checked(name: str, value: object) -> object:
    trait = TRAITS[checked_name(name)]
    if isinstance(value, bool):
        value = "on" if value else "off"
    if name == "status_line" and isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    if not isinstance(value, str | int | float | None):
        raise SettingError(f"{name} takes a single value, not a {type(value).__name__}.")
    text = "" if value is None else str(value).encode(errors="replace").decode().strip()
    text = quoted[1] if (quoted := QUOTED.fullmatch(text)) else text
    if isinstance(trait, Enum):
        return _choice(name, text.lower(), tuple(trait.values or ()))
    if isinstance(trait, Bool):
        return BOOLEANS[_choice(name, text.lower(), tuple(BOOLEANS))]
    if isinstance(trait, Int):
        return _whole_number(name, text)
    return _PARSERS[name](text) if name in _PARSERS else text


def _choice(name: str, text: str, choices: tuple[str, ...]) -> str:
    if text not in choices:
        raise SettingError(f"{name} can't be {text!r}. {nearest(text, choices)}")
    return text


def _number(name: str, text: str) -> int:
    """In the setting's own unit, or -1 if the text is no whole number of that."""
    if name in IN_THOUSANDS + IN_TOKENS and (
        size := re.fullmatch(r"([0-9]{1,4}(?:\.[0-9]{1,3})?) ?([km])", text.lower())
    ):
        tokens = round(float(size[1]) * (1_000 if size[2] == "k" else 1_000_000))
        if name in IN_TOKENS:
            return tokens
        return -1 if tokens % 1_000 else min(tokens // 1_000, MAX_CAP_THOUSANDS)
    digits = text.removesuffix("%") if name == "compression_point" else text
    match = re.fullmatch(r"([0-9]{1,12}|[0-9]{1,3}(?:[,_][0-9]{3}){1,3})(?:\.0)?", digits)
    number = int(re.sub("[,_]", "", match[1])) if match else -1
    is_in_tokens = name == "max_context" and MAX_CAP_THOUSANDS < number <= MAX_THOUSANDS
    return number // 1_000 if is_in_tokens else number


def _whole_number(name: str, text: str) -> int:
    number = _number(name, text)
    if name in IN_THOUSANDS:
        if not 0 <= number <= MAX_THOUSANDS:
            unit = (
                " max_context is in thousands of tokens, as in 200 or 200K." if name == "max_context" else ""
            )
            raise SettingError(f"Reserve values must be whole numbers from 0 to {MAX_THOUSANDS}.{unit}")
    elif name == "compression_point":
        if not 1 <= number <= MAX_PERCENT:
            raise SettingError(f"The compression point must be a whole number from 1 to {MAX_PERCENT}.")
    elif number < (least := 1 if name == "max_steps" else 0):
        raise SettingError(f"{name} must be a whole number, {least} or more, not {text!r}.")
    elif name == "context_window" and 0 < number < MIN_WINDOW_TOKENS:
        raise SettingError(f"context_window is in tokens, so {number} is too small. Try {number * 1000}.")
    return number


def _rule(text: str) -> str:
    text = text.lower()
    if match := re.fullmatch(r"(-?[0-9.]{1,9}) *%?", text):
        if not (match[1].isdigit() and 1 <= int(match[1]) <= MAX_PERCENT):
            raise SettingError(f"The percentage must be a whole number from 1 to {MAX_PERCENT}.")
        return f"{int(match[1])}%"
    if text in BOOLEANS:
        return "on" if BOOLEANS[text] else "off"
    return _choice("autocompact", text, (*RULES, "N%", "on", "off"))


def _dollars(text: str) -> float:
    if text.lower() in ("", "none"):
        return 0.0
    if not re.fullmatch(r"\$?([0-9]{1,9}\.?[0-9]*|\.[0-9]+)(e-[0-9]+)?", text):
        raise SettingError(f"max_turn_cost must be an amount of US dollars, such as 0.50, not {text!r}.")
    return float(text.removeprefix("$"))


def size_in_bytes(text: str) -> int:
    """A number with no unit is megabytes."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(?:([kmgt])i?b?|(b))?", text.lower())
    is_bare = match and not (match[2] or match[3])
    if not match or (is_bare and float(match[1]) >= MAX_BARE_MEGABYTES):
        raise SettingError(f"undo_memory must be auto, or a size with its unit such as 500MB, not {text!r}.")
    return int(float(match[1]) * 1000 ** "bkmgt".index(match[2] or match[3] or "m"))


def _size(text: str) -> str:
    if text.lower() in ("", "auto"):
        return "auto"
    size_in_bytes(text)
    return f"{text}MB" if text[-1].isdigit() else text


def _status_line(text: str) -> str:
    return ",".join(
        _choice("status_line", item, STATUS_ITEMS) for item in re.findall(r"[^,\s]+", text.lower())
    )


def checked_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if text and not valid:
        raise SettingError("base_url must be a full address, such as http://localhost:8000/v1.")
    if text and (parts.username or parts.password or any(map(_names_key, parse_qs(parts.query)))):
        raise SettingError("base_url can't hold a password or a key. Put the key in DLINE_API_KEY.")
    return text.rstrip("/")


_PARSERS = {
    "autocompact": _rule,
    "max_turn_cost": _dollars,
    "undo_memory": _size,
    "status_line": _status_line,
    "base_url": checked_url,
}
