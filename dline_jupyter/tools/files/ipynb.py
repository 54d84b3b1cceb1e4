"""A notebook's file: read as cells rather than JSON, and never written invalid."""

import codecs
import io
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Literal

import msgspec

from dline_jupyter.masking import mask
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.cutting import clip, cut

MAX_NOTEBOOK_BYTES = 200_000_000
OUTPUT_BYTES = 600
OUTPUTS_PER_CELL = 5
CAUSE_CHARACTERS = 300
PROMPT = re.compile(r"\s*%%?dline\b")

# short: the head and tail of each. whole: all of their text. none: neither outputs nor Dline's prompts.
type Outputs = Literal["short", "whole", "none"]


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
    cells: list[NotebookCell] | None = None  # older formats keep them elsewhere


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def opened_as_cells(file: BinaryIO, name: str, outputs: Outputs) -> io.StringIO:
    if file.seek(0, io.SEEK_END) > MAX_NOTEBOOK_BYTES:
        raise ToolError(f"{name} is over {MAX_NOTEBOOK_BYTES:,} bytes. Open it with python and nbformat.")
    file.seek(0)
    data = file.read().removeprefix(codecs.BOM_UTF8)
    with _valid(name):
        # nbformat takes most of a second to import, so it reads only what has to be converted.
        cells = msgspec.json.decode(data, type=_Notebook).cells
        if cells is None:
            cells = msgspec.convert(parsed(data, name).cells, list[NotebookCell])
    texts = (cell_text(cell, str(number), outputs) for number, cell in enumerate(cells, 1))
    return io.StringIO("".join(texts), newline=None)


def cell_text(cell: NotebookCell, label: str, outputs: Outputs = "short") -> str:
    """A cell's source and outputs. Under "none", its lines keep the numbers that they have in "short"."""
    # An image pasted into Markdown is base64 too.
    source = re.sub(r"(;base64,)[\w+/=]{100,}", r"\1…", "".join(cell.source))
    source_text = f"# Cell {label} [{cell.cell_type}]\n{source}\n"
    outputs_text = "".join(_outputs(cell.outputs, whole=outputs == "whole"))
    if outputs != "none":
        return source_text + outputs_text
    return (_blank(source_text) if PROMPT.match(source) else source_text) + _blank(outputs_text)


def _blank(text: str) -> str:
    return "\n" * text.count("\n")


def _outputs(outputs: list[_Output], *, whole: bool) -> Iterator[str]:
    left_out = 0 if whole else max(0, len(outputs) - OUTPUTS_PER_CELL)
    first = OUTPUTS_PER_CELL // 2
    yield from (_output(output, whole=whole) for output in outputs[:first])
    if left_out:
        yield f"# {left_out} more outputs\n"
    yield from (_output(output, whole=whole) for output in outputs[first + left_out :])


def _output(output: _Output, *, whole: bool) -> str:
    plain = output.data.get("text/plain", output.text)
    lines = plain if isinstance(plain, list) else [plain]
    text = f"{output.ename}: {output.evalue}" if output.ename else "".join(map(str, lines)).rstrip()
    rich = "".join(f" [{kind}]" for kind in output.data if kind != "text/plain")
    if not whole:
        text = cut(mask(text), OUTPUT_BYTES).replace("\r\n", "\n").replace("\r", "\n")
    return f"# Output{rich}\n{text}\n"


def parsed(data: bytes, name: str) -> Any:
    """nbformat's notebook, converted to format 4."""
    import nbformat

    with _valid(name):
        return nbformat.convert(nbformat.reader.reads(data), 4)  # type: ignore[no-untyped-call]


def dumped(notebook: Any) -> bytes:
    """The file as Jupyter would save it."""
    import nbformat

    text: str = nbformat.v4.writes(notebook)  # type: ignore[no-untyped-call]
    return f"{text}\n".encode(errors="backslashreplace")


def check(text: str, name: str) -> None:
    """Refuse text that Jupyter could not open as a notebook."""
    import nbformat

    with _valid(f"That content for {name}", "Nothing was written. Build it with python and nbformat."):
        nbformat.validate(json.loads(text))


@contextmanager
def _valid(subject: str, cure: str = "Inspect it with python.") -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ToolError:
        raise
    except Exception as error:  # nbformat lets through whatever a wrong shape makes it raise
        cause = clip(str(error).partition("\n")[0], CAUSE_CHARACTERS)
        raise ToolError(f"{subject} is not a valid notebook ({cause}). {cure}") from None
