"""What a model's name tells of it. A name that tells nothing gets nothing that a server might refuse."""

import math
import re
from dataclasses import dataclass

from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.settings.schema import EFFORTS

CLAUDE_WINDOW_TOKENS = 200_000
ASTRA_WINDOW_TOKENS = 256_000
DEEPSEEK_WINDOW_TOKENS = 1_048_576
GPT_INPUT_TOKENS = 922_000  # the rest of a window of 1,050,000 is for output alone
# Room for long thinking and a whole file, yet a small part of any window that it is counted against.
LONG_OUTPUT_TOKENS = 32_000
SHORT_OUTPUT_TOKENS = 4_096
CLAUDE_CACHE_SECONDS = 300
GPT_CACHE_SECONDS = 3_600  # it lasts at least 30 minutes from GPT-5.6 on, and for earlier ones up to an hour
BASIC_EFFORTS = ("low", "medium", "high")

# The minor version is one digit, which tells it from the date in claude-sonnet-4-20250514.
_VERSION = r"(\d{1,2})(?:[-.](\d)(?!\d))?"


@dataclass(frozen=True)
class Family:
    name: str = ""
    version: tuple[int, int] = (0, 0)
    efforts: tuple[str, ...] = ()  # those of ours that the model takes, in rising order
    window: int | None = None
    max_output: int | None = None
    images: bool = True
    binds_thinking: bool = True  # to everything before it in the request


def cache_seconds(endpoint: Endpoint) -> float:
    """After this long without a request, the prompt cache is gone. Where that is not known, never."""
    family = family_of(endpoint.known_as)
    if family.name == "claude" or (
        endpoint.protocol == "anthropic" and not family.name and endpoint.vendor != LOCAL
    ):
        return CLAUDE_CACHE_SECONDS
    return GPT_CACHE_SECONDS if family.name == "gpt" else math.inf


def nearest_effort(effort: str, efforts: tuple[str, ...]) -> str | None:
    """The highest of `efforts` that is not above `effort`, or else the lowest."""
    allowed = [level for level in efforts if EFFORTS.index(level) <= EFFORTS.index(effort)]
    return allowed[-1] if allowed else next(iter(efforts), None)


def chat_effort(effort: str, efforts: tuple[str, ...]) -> str | None:
    """The nearest effort, as Chat Completions names it. No model takes "max" there."""
    level = nearest_effort(effort, tuple(each for each in efforts if each != "max"))
    return "none" if level == "off" else level


def family_of(model: str) -> Family:
    name = re.sub(r"^([a-z]+\.)+(?=[a-z])", "", model.lower().rpartition("/")[2])  # as in us.openai.gpt-6-sol
    if name.startswith("gpt-oss"):
        return Family("gpt-oss")
    if "claude" in name:
        return _claude(name)
    if match := re.match(rf"gpt-{_VERSION}", name):
        return _gpt(name, _version(match))
    if re.match(r"o[134](-|$)", name):
        return Family("gpt", efforts=BASIC_EFFORTS, max_output=LONG_OUTPUT_TOKENS)
    if match := re.match(rf"gemini-{_VERSION}", name):
        thinks = _version(match) >= (2, 5)
        efforts, output = (BASIC_EFFORTS, LONG_OUTPUT_TOKENS) if thinks else ((), None)
        return Family("gemini", _version(match), efforts, max_output=output)
    if re.match("deepseek-(flash|pro|v4|chat$|reasoner)", name):
        return Family(
            "deepseek", window=DEEPSEEK_WINDOW_TOKENS, max_output=LONG_OUTPUT_TOKENS, images="flash" in name
        )
    return Family()


def _version(match: re.Match[str]) -> tuple[int, int]:
    return int(match[1]), int(match[2] or 0)


def _claude(name: str) -> Family:
    if not (match := re.search(rf"claude-(?:[a-z]+-)?{_VERSION}", name)):
        return Family("claude", window=CLAUDE_WINDOW_TOKENS)
    version = _version(match)
    always_thinks = "fable" in name or "mythos" in name
    efforts: tuple[str, ...]
    if always_thinks or version >= (5, 5):
        efforts = EFFORTS[1:]
    elif version == (4, 6):
        efforts = ("off", *BASIC_EFFORTS, "max")
    else:
        efforts = EFFORTS if version >= (3, 7) else ()
    output = LONG_OUTPUT_TOKENS if efforts else SHORT_OUTPUT_TOKENS
    return Family("claude", version, efforts, CLAUDE_WINDOW_TOKENS, output, binds_thinking=version > (5, 0))


def _gpt(name: str, version: tuple[int, int]) -> Family:
    if version < (5, 0) or "-chat" in name:
        early = re.match(r"gpt-(3|4(-|$))", name)
        return Family("gpt", version, max_output=SHORT_OUTPUT_TOKENS if early else None)
    can_stop = (5, 1) <= version <= (6, 0) and not re.search("astra|codex", name)
    taken = {"off": can_stop, "xhigh": version >= (5, 2), "max": version >= (5, 6)}
    efforts = tuple(effort for effort in EFFORTS if taken.get(effort, True))
    window = ASTRA_WINDOW_TOKENS if "astra" in name else None
    return Family("gpt", version, ("high",) if "-pro" in name else efforts, window, LONG_OUTPUT_TOKENS)
