"""`%dline`, `%%dline`, and the commands that are magics of their own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dline_jupyter.commands import table
from dline_jupyter.commands.printed import Printed
from dline_jupyter.commands.verbatim import Verbatim
from dline_jupyter.kernel.output import publisher

if TYPE_CHECKING:
    from dline_jupyter.commands.extension import Extension
    from dline_jupyter.views.view import View

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"
LINE_MAGICS = ("dline", *table.MAGICS)


@contextmanager
def installed(extension: "Extension") -> Iterator[None]:
    from IPython.core.magic import MAGIC_NO_VAR_EXPAND_ATTR

    shell = extension.shell
    functions = {("line", name): _command(extension, name) for name in table.MAGICS}
    functions |= dict.fromkeys((("line", "dline"), ("cell", "dline")), _dline(extension))
    registry = shell.magics_manager.magics
    displaced = {(kind, name): registry[kind].get(name) for kind, name in functions}
    for (kind, name), function in functions.items():
        setattr(function, MAGIC_NO_VAR_EXPAND_ATTR, True)
        registry[kind][name] = function
    shell.input_transformers_cleanup.insert(0, verbatim := Verbatim(shell.user_ns))
    shell.prefilter_manager.register_checker(checker := _NoAutomagic(shell.prefilter_manager))
    try:
        yield
    finally:
        shell.prefilter_manager.unregister_checker(checker)
        shell.input_transformers_cleanup.remove(verbatim)
        for (kind, name), function in displaced.items():
            registry[kind].pop(name, None)
            if function:
                registry[kind][name] = function


def _dline(extension: "Extension") -> Callable[..., None]:
    def dline(line: str, cell: str | None = None) -> None:
        """Ask the agent, which can run code on your variables.

        %dline PROMPT     run one turn; with %%dline the whole cell is the prompt
        %dline            open the chat box
        %dline /help      list the commands
        """
        body = (cell or "").removesuffix("\n")
        text = "\n".join(part for part in (line.strip(), body) if part.strip())
        opens_chat = not text or (text == "chat" and cell is None)
        _show(extension, extension.chat() if opens_chat else extension.run(text))

    return dline


def _command(extension: "Extension", name: str) -> Callable[..., None]:
    def magic(line: str) -> None:
        _show(extension, extension.run(f"/{name} {line}"))

    command = table.BY_NAME[name]
    magic.__name__ = name
    magic.__doc__ = f"{command.summary}\n\n%{command.usage[1:]}"
    return magic


def _show(extension: "Extension", view: "View | None") -> None:
    if isinstance(view, Printed):
        print(view.text)
    elif view is not None:
        bundle = view._repr_mimebundle_()
        # Where nobody can click, a saved widget would only hide the static form.
        if not extension.host.can_click() and bundle.pop(WIDGET_TYPE, None):
            view.close()  # type: ignore[attr-defined]
        publisher(extension.shell)(bundle)


class _NoAutomagic:
    """Keeps a bare `cost` or `context [0]` plain Python, where IPython would run the magic of that name."""

    enabled = True
    priority = 699  # just before IPython's AutoMagicChecker

    def __init__(self, prefilter: Any) -> None:
        self._normal = prefilter.get_handler_by_name("normal")

    def check(self, line: Any) -> object:
        return self._normal if line.ifun in LINE_MAGICS else None
