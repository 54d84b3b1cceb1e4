"""A file as text: its encoding, its lines, and its first syntax error."""

import ast
import io
import json
import tomllib
import warnings
from typing import BinaryIO

from dline_jupyter.tools.base import ToolError

UTF_8 = "utf-8"
# Those that editors, spreadsheets and exports write. Rarer ones would win by chance on a short file.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "euc-jp", "cp949", "gb18030", "big5"),
)
OPENING_BYTES = 8_192
BLOCK_BYTES = 1024 * 1024
MAX_SAMPLED_BYTES = 64 * BLOCK_BYTES
MAX_CHECKED_BYTES = 1_000_000


class NotText(ToolError):
    """The file is binary."""


def opened_as_text(file: BinaryIO, name: str) -> io.TextIOWrapper:
    """The file's text, in which every kind of line end reads as a newline."""
    return io.TextIOWrapper(file, encoding_of(file, name), errors="replace")


def encoding_of(file: BinaryIO, name: str) -> str:
    if not (sample := _sample(file)):
        return UTF_8
    import chardet

    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=ENCODINGS, compat_names=False)
    if not found["encoding"]:
        raise NotText(f"{name} is binary, not text. Open it with python and a fitting library.")
    return found["encoding"]


def _sample(file: BinaryIO) -> bytes:
    """The first block that tells encodings apart. ASCII reads the same in all of them."""
    try:
        while file.tell() < MAX_SAMPLED_BYTES and (block := file.read(BLOCK_BYTES)):
            is_first = file.tell() == len(block)
            if not block.isascii() or (is_first and b"\0" in block[:OPENING_BYTES]):
                return block
        return b""
    finally:
        file.seek(0)


def is_utf_8(encoding: str) -> bool:
    return encoding.startswith(UTF_8)


def encoding_note(encoding: str) -> str:
    """What the model must know in order to load the file, and to doubt a letter that looks wrong."""
    return "" if is_utf_8(encoding) else f"[Not UTF-8: read as {encoding}, its likeliest encoding.]"


def diagnostics(data: bytes, name: str) -> str:
    """The first syntax error of a Python, JSON or TOML file, as a note. Empty if there is none."""
    if len(data) > MAX_CHECKED_BYTES:
        return ""
    try:
        if name.endswith(".py"):
            with warnings.catch_warnings(action="ignore"):
                ast.parse(data)
        elif name.endswith(".json"):
            json.loads(data)
        elif name.endswith(".toml"):
            tomllib.loads(data.decode("utf-8-sig"))
    except SyntaxError as error:
        return f"[Syntax error at line {error.lineno}: {error.msg}]"
    except ValueError as error:
        return f"[Syntax error: {error}]"
    except (RecursionError, MemoryError):
        return "[The file is nested too deeply to check.]"
    return ""
