"""The Python that each turn ran, as code for a cell of the user's own."""

import ast
import re
import textwrap
from collections.abc import Iterable

from IPython.core.inputtransformer2 import TransformerManager

from dline_jupyter.conversation.history import Exchange, HistoryItem
from dline_jupyter.tools.builtin import python_of
from dline_jupyter.tools.running.recording import FILE_PREFIX
from dline_jupyter.views.html import markdown
from dline_jupyter.views.html.markup import Prose

FAILED_LINE = re.compile(rf'File "{FILE_PREFIX}\w+>", line (\d+), in <module>$', re.MULTILINE)


def scripts(record: Iterable[HistoryItem]) -> dict[int, str]:
    """By turn. A call that failed gives the statements before its error, which later calls may build on."""
    parts: dict[int, list[str]] = {}
    partial = ""
    for item in record:
        if not (item.call and item.outcome and (code := python_of(item.call))):
            continue
        failed = item.outcome.is_error
        if code := (_completed(code, item.outcome.stderr) if failed else code).strip("\n"):
            earlier = parts.setdefault(item.turn, [])
            if earlier[-1:] == [partial] and f"{code}\n".startswith(f"{partial}\n"):
                earlier.pop()  # this is a second try, from the top
            earlier.append(code)
            partial = code if failed else ""
    return {turn: "\n\n".join(codes) for turn, codes in parts.items()}


def as_markdown(turn: Exchange, stale: str = "") -> str:
    """A turn's prompt and answer, for the cell above its code. `stale` says why the answer is out of date."""
    warning = stale and f"**Out of date:** {markdown.line(stale)}."
    prompt = textwrap.indent(markdown.text(turn.prompt), "> ", lambda _: True)
    return markdown.paragraphs([prompt, warning, markdown.of(Prose(turn.answer))])


def _completed(code: str, traceback: str) -> str:
    if not (failed := FAILED_LINE.findall(traceback)):
        return ""
    source = TransformerManager().transform_cell(code)  # type: ignore[no-untyped-call]
    try:
        ends = [statement.end_lineno or 0 for statement in ast.parse(source).body]
    except SyntaxError:  # it ran through an input transformer of the user's
        return ""
    last = max((end for end in ends if end < int(failed[-1])), default=0)
    return "\n".join(source.split("\n")[:last])
