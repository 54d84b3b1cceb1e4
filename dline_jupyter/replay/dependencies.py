"""The variables that a turn depends on."""

import ast
import dis
import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType

from dline_jupyter.agent.kernel_news import names_in
from dline_jupyter.archive.entries import Node, Reply
from dline_jupyter.tools.builtin import python_of


def used_variables(prompt: str, turn: Sequence[Node], before: Mapping[str, str]) -> list[str]:
    """Those of `before` that a turn needs. One that it assigns before reading is its own product."""
    replies = [node.entry.message for node in turn if isinstance(node.entry, Reply)]
    named = names_in(prompt).union(*(names_in(" ".join(reply.text.split("`")[1::2])) for reply in replies))
    sources = [code for reply in replies for call in reply.calls if (code := python_of(call))]
    read = set[str]()
    assigned = set[str]()
    for name, assigns in itertools.chain.from_iterable(map(_uses, sources)):
        if assigns or name not in assigned:
            (assigned if assigns else read).add(name)
    return sorted((read | (named - assigned)) & before.keys())


def _uses(source: str) -> list[tuple[str, bool]]:
    """Each use of a global name in order, and whether it is an assignment."""

    def walk(code: CodeType) -> Iterator[tuple[str, bool]]:
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "STORE_NAME", "STORE_GLOBAL"):
                yield step.argval, step.opname.startswith("STORE")
            elif isinstance(step.argval, CodeType):
                yield from walk(step.argval)

    try:
        with warnings.catch_warnings(action="ignore"):
            return list(walk(compile(source, "<turn>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # such as IPython's own syntax
        return [(word, False) for word in names_in(source)]
