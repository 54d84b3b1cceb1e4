"""A file as the model sees it: lines of text, a notebook's cells, and what is wrong with either."""

import ast
import codecs
import io
import json
import re
import tomllib
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.cutting import clip

SNIFF_BYTES = 8_192
MAX_NOTEBOOK_BYTES = 200_000_000
MAX_CHECKED_BYTES = 1_000_000
OUTPUT_CHARACTERS = 600
OUTPUTS_PER_CELL = 5
UNDECODED = re.compile("[\udc80-\udcff]")
PROMPT = re.compile(r"\s*%%?dline\b")
REPLACEMENT = "\ufffd"


def seen(data: bytes) -> str:
    """Text with plain line ends, in which each byte that is not UTF-8 is one replacement character."""
    text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
    return text if text.isascii() else UNDECODED.sub(REPLACEMENT, text)


def opened_as_text(file: BinaryIO, name: str, *, sources_only: bool = False) -> BinaryIO:
    """The file after its byte order mark, or its cells if it is a notebook.

    `sources_only` blanks a notebook's outputs and prompts, and keeps the numbers of its other lines.
    """
    if name.endswith(".ipynb"):
        return io.BytesIO("".join(_cells(file, name, sources_only)).encode())
    refuse_binary(start := file.read(SNIFF_BYTES), name)
    file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
    return file


def refuse_binary(data: bytes, name: str) -> None:
    if b"\0" in data[:SNIFF_BYTES]:
        raise ToolError(
            f"{name} is binary or UTF-16, not UTF-8 text. Open it with python and a fitting library."
        )


class _Output(msgspec.Struct):
    text: str | list[str] = ""
    data: dict[str, Any] = {}
    ename: str = ""
    evalue: str = ""


class NotebookCell(msgspec.Struct):
    cell_type: str
    id: str = ""
    source: str | list[str] = ""
    outputs: list[_Output] = []


class _Notebook(msgspec.Struct):
    cells: list[NotebookCell]


def _cells(file: BinaryIO, name: str, sources_only: bool) -> Iterator[str]:
    if file.seek(0, io.SEEK_END) > MAX_NOTEBOOK_BYTES:
        raise ToolError(f"{name} is over {MAX_NOTEBOOK_BYTES:,} bytes. Open it with python and nbformat.")
    file.seek(0)
    try:
        notebook = msgspec.json.decode(file.read().removeprefix(codecs.BOM_UTF8), type=_Notebook)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ToolError(f"{name} is not a valid notebook ({error}). Inspect it with python.") from None
    for number, cell in enumerate(notebook.cells, 1):
        prompt = PROMPT.match("".join(cell.source))
        for at, part in enumerate(cell_text(cell, str(number))):
            yield "\n" * part.count("\n") if sources_only and (at or prompt) else part


def cell_text(cell: NotebookCell, label: str) -> Iterator[str]:
    """A cell's source and the start of each output."""
    # An image pasted into Markdown is base64 too.
    source = re.sub(r"(;base64,)[\w+/=]{100,}", r"\1…", "".join(cell.source))
    yield f"# Cell {label} [{cell.cell_type}]\n{source}\n"
    for output in cell.outputs[:OUTPUTS_PER_CELL]:
        raised = output.ename and f"{output.ename}: {output.evalue}"
        plain = output.data.get("text/plain", output.text)
        text = raised or "".join(map(str, plain if isinstance(plain, list) else [plain]))
        rich = "".join(f" [{kind}]" for kind in output.data if kind != "text/plain")
        yield f"# Output{rich}\n{clip(text.rstrip(), OUTPUT_CHARACTERS)}\n"
    if (more := len(cell.outputs) - OUTPUTS_PER_CELL) > 0:
        yield f"# {more} more outputs\n"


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
