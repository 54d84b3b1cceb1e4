"""`%dline`, `%%dline`, and the commands that are magics of their own."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from IPython.core.magic import no_var_expand

from dline_jupyter.commands import matchers, table
from dline_jupyter.commands.verbatim import LINE_MAGIC, Verbatim, joined

LINE_MAGICS = ("dline", *table.MAGICS)
HELP_MAGICS = ("pinfo", "pinfo2", "psearch")
HELP_CALL = rf"get_ipython\(\)\.run_line_magic\('(?:{'|'.join(HELP_MAGICS)})', '(.*)'\)"

type Magic = Callable[..., None]
type Enter = Callable[[str | None], None]  # takes a prompt or a command; None opens the chat box


@contextmanager
def installed(shell: Any, enter: Enter, complete: matchers.Complete) -> Iterator[None]:
    functions = {name: _command(enter, name) for name in table.MAGICS} | {"dline": _dline(enter)}
    with ExitStack() as stack:
        for name, function in functions.items():
            stack.enter_context(_registered(shell, "line", name, function))
        stack.enter_context(_registered(shell, "cell", "dline", functions["dline"]))
        stack.callback(_rescue_questions(shell).close)
        shell.input_transformers_cleanup.insert(0, verbatim := Verbatim(shell.user_ns))
        stack.callback(shell.input_transformers_cleanup.remove, verbatim)
        shell.prefilter_manager.register_checker(checker := _NoAutomagic(shell.prefilter_manager))
        stack.callback(shell.prefilter_manager.unregister_checker, checker)
        shell.Completer.custom_matchers.append(matcher := matchers.matcher(shell, complete))
        stack.callback(shell.Completer.custom_matchers.remove, matcher)
        yield


@contextmanager
def _registered(shell: Any, kind: str, name: str, function: Magic) -> Iterator[None]:
    registry = shell.magics_manager.magics[kind]
    displaced = registry.get(name)
    registry[name] = no_var_expand(function)
    try:
        yield
    finally:
        registry.pop(name, None)
        if displaced:
            registry[name] = displaced


def _rescue_questions(shell: Any) -> ExitStack:
    """The cell that loads Dline was read without it, so its `%dline what is df?` has become `%pinfo df`."""
    questions: dict[str, list[tuple[str, str]]] = {}
    for _, name, text in LINE_MAGIC.findall("".join(shell.history_manager.input_hist_raw[-1:])):
        code = shell.input_transformer_manager.transform_cell(f"%{name} {text}")
        if match := re.match(HELP_CALL, code):
            questions.setdefault(match[1], []).append((name, text))
    stack = ExitStack()
    if not questions:
        return stack
    waiting = {target: itertools.cycle(lines) for target, lines in questions.items()}

    def rescuing(original: Magic, line: str) -> None:
        if line in waiting:
            shell.run_line_magic(*next(waiting[line]))
        else:
            original(line)

    for name in HELP_MAGICS:
        magic = functools.partial(rescuing, shell.find_line_magic(name))
        stack.enter_context(_registered(shell, "line", name, magic))
    shell.events.register("post_execute", stack.close)
    stack.callback(shell.events.unregister, "post_execute", stack.close)
    return stack


def _dline(enter: Enter) -> Magic:
    def dline(line: str, cell: str | None = None) -> None:
        """Ask the agent, which can run code on your variables.

        %dline PROMPT     run one turn; with %%dline the whole cell is the prompt
        %dline            open the chat box
        %dline /help      list the commands
        """
        text = joined(line, cell or "")
        opens_chat = not text or (text == "chat" and cell is None)
        enter(None if opens_chat else text)

    return dline


def _command(enter: Enter, name: str) -> Magic:
    def magic(line: str) -> None:
        enter(f"/{name} {line}")

    command = table.BY_NAME[name]
    magic.__name__ = name
    magic.__doc__ = f"{command.summary}\n\n%{command.usage[1:]}"
    return magic


class _NoAutomagic:
    """Keeps a bare `cost` or `context [0]` plain Python, where IPython would run the magic of that name."""

    enabled = True
    priority = 699  # just before IPython's AutoMagicChecker

    def __init__(self, prefilter: Any) -> None:
        self._normal = prefilter.get_handler_by_name("normal")

    def check(self, line: Any) -> object:
        return self._normal if line.ifun in LINE_MAGICS else None
