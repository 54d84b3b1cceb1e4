"""Counting with tiktoken. The meter scales these counts to each model's own tokens."""

import binascii
import functools
import gzip
import math
import threading
from collections.abc import Callable
from importlib import resources
from typing import TYPE_CHECKING

from dline_jupyter import forks
from dline_jupyter.messages import Image, Message

if TYPE_CHECKING:
    import tiktoken

MESSAGE_TOKENS = 4  # a role and its delimiters
CALL_TOKENS = 36  # the framing of a call
RESULT_TOKENS = 12
IMAGE_PATCH_PIXELS = 28
MAX_IMAGE_TOKENS = 4_784
# The tokenizer's time grows faster than an unbroken run of characters does, so it gets slices.
SLICE_CHARACTERS = 8_192
CHARACTERS_PER_TOKEN = 4
ROUGH_CHARACTERS = 1_000

_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_loading = threading.Lock()
forks.register(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)


def vocabulary() -> bytes:
    return gzip.decompress((resources.files(__package__) / "o200k_base.tiktoken.gz").read_bytes())


@functools.cache
def _encoding() -> "tiktoken.Encoding":
    import tiktoken

    ranks = {binascii.a2b_base64(token): rank for rank, token in enumerate(vocabulary().split()[::2])}
    return tiktoken.Encoding("o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={})


def count(text: str) -> int:
    if not text:
        return 0
    with _loading:
        encode = _encoding().encode_ordinary
    return sum(len(encode(text[at : at + SLICE_CHARACTERS])) for at in range(0, len(text), SLICE_CHARACTERS))


def of_image(image: Image) -> int:
    patches = math.ceil(image.width / IMAGE_PATCH_PIXELS) * math.ceil(image.height / IMAGE_PATCH_PIXELS)
    return min(patches, MAX_IMAGE_TOKENS)


def rough(text: str, limit: int = ROUGH_CHARACTERS) -> int:
    """A guess for plain text of up to `limit` characters, and a count for anything else.

    A conversation's opening goes by this, since the first usage report measures it anyway. That way the
    first request does not wait the third of a second that the vocabulary takes to load.
    """
    return (
        math.ceil(len(text) / CHARACTERS_PER_TOKEN) if len(text) <= limit and text.isascii() else count(text)
    )


def of_message(message: Message, count: Callable[[str], int] = count) -> int:
    """Everything but thinking, whose share of a request only the provider's usage can tell."""
    return (
        (RESULT_TOKENS if message.call_id else MESSAGE_TOKENS)
        + count(message.text)
        + sum(CALL_TOKENS + count(call.name + call.arguments) for call in message.calls)
        + sum(map(of_image, message.images))
    )


def cut(text: str, tokens: int, mark: str = "[… {} characters left out …]") -> str:
    """The head and tail of `text` within `tokens`, around a mark. The mark alone if nothing more fits."""
    shown = text
    kept = len(text)
    while kept and (size := count(shown)) > tokens:
        kept = max(0, min(kept - 1, int(kept * 0.95 * tokens / size)))
        head, tail = text[: kept - kept // 2], text[len(text) - kept // 2 :]
        shown = f"{head}\n{mark.format(len(text) - kept)}\n{tail}"
    return shown
