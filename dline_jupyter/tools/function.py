"""A typed Python function as a tool."""

import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any

import msgspec

from dline_jupyter.errors import SettingError
from dline_jupyter.messages import Outcome
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import NAME, Action, Scope, Tool
from dline_jupyter.tools.running.awaiting import wait
from dline_jupyter.tools.running.recording import Recording, record

_RICH_FORMS = {"text/html": "_repr_html_", "image/png": "_repr_png_", "image/jpeg": "_repr_jpeg_"}


def from_function(function: Callable[..., Any]) -> Tool:
    """The docstring describes the tool, and the annotations give its schema."""
    name = getattr(function, "__name__", "")
    if not NAME.fullmatch(name):
        raise SettingError(
            f"A tool's name is up to 64 ASCII letters, digits and _. Rename {name or function}."
        )

    def prepare(arguments: msgspec.Struct, scope: Scope) -> Action:
        given = msgspec.structs.asdict(arguments)
        bound = signature.bind_partial()
        bound.arguments.update(given)
        detail = msgspec.json.format(msgspec.json.encode(given, enc_hook=str).decode())
        return Action("run", name, lambda: _call(function, bound, scope), detail, "json")

    try:
        signature = inspect.signature(function)  # since Python 3.14, this is what evaluates annotations
        arguments = msgspec.defstruct("Arguments", _fields(function, signature), kw_only=True)
        description = inspect.getdoc(function) or name
        return typed_tool(name, description, arguments, prepare, ordered=True, replay="ask")
    except (NameError, TypeError) as error:
        raise SettingError(
            f"{name} can't be a tool: {error}. Annotate its parameters "
            "with types that JSON can carry, such as str, int, float, list, dict, Literal or a dataclass."
        ) from None


def _fields(function: Callable[..., Any], signature: inspect.Signature) -> list[Any]:
    hints = typing.get_type_hints(function, include_extras=True)
    fields: list[Any] = []
    for name, parameter in signature.parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        kind = hints.get(name, Any)
        while isinstance(kind, typing.TypeAliasType):
            kind = kind.__value__
        for note in getattr(kind, "__metadata__", ()):
            if isinstance(note, str):
                kind = Annotated[kind, msgspec.Meta(description=note)]
        if parameter.default is parameter.empty:
            fields.append((name, kind))
        elif isinstance(parameter.default, str | int | float | None):
            fields.append((name, kind, parameter.default))
        else:
            fields.append((name, kind, msgspec.field(default_factory=lambda d=parameter.default: d)))  # type: ignore[misc]
    return fields


def _call(function: Callable[..., Any], bound: inspect.BoundArguments, scope: Scope) -> Outcome:
    file = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", "")

    def call(recording: Recording) -> None:
        value = function(*bound.args, **bound.kwargs)
        if inspect.iscoroutine(value):
            value = wait(value)
        if value is not None:
            recording.display(_bundle(value))

    return record(lambda recording: recording.attempt(lambda: call(recording), file), scope.on_output)


def _bundle(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        return {"text/plain": value}
    try:
        return {"text/plain": msgspec.json.encode(value).decode()}
    except TypeError:
        forms = {
            kind: getattr(value, method)() for kind, method in _RICH_FORMS.items() if hasattr(value, method)
        }
        return {"text/plain": repr(value)} | {kind: form for kind, form in forms.items() if form}
