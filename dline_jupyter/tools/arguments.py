"""A tool's schema and the check of its arguments, both from one struct."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from dline_jupyter.messages import Definition, read_arguments
from dline_jupyter.tools.base import Action, Scope, Tool, ToolError


def typed_tool[Arguments: msgspec.Struct](
    name: str,
    description: str,
    arguments: type[Arguments],
    prepare: Callable[[Arguments, Scope], Action],
    **fields: Any,
) -> Tool:
    """A tool that is given its arguments as a checked struct. `fields` are further fields of `Tool`."""
    definition = Definition(name, description, schema_of(arguments))
    return Tool(definition, lambda text, scope: prepare(checked(name, text, arguments), scope), **fields)


def json_object(text: str) -> dict[str, Any]:
    try:
        return read_arguments(text.strip() or "{}")
    except ValueError as error:
        raise ToolError(f"The arguments must be one JSON object ({error}). Send the call again.") from None


def checked[Arguments: msgspec.Struct](name: str, text: str, arguments: type[Arguments]) -> Arguments:
    fields = {field.encode_name: field.required for field in msgspec.structs.fields(arguments)}
    # Models write null for an argument that they mean to leave out.
    given = {key: value for key, value in json_object(text).items() if value is not None or fields.get(key)}
    try:
        # An argument that was silently ignored would make a wrong result look right.
        if unknown := [key for key in given if key not in fields]:
            raise msgspec.ValidationError(f"There is no argument `{unknown[0]}`")
        return msgspec.convert(_unquoted(given, arguments), arguments, strict=False)
    except msgspec.ValidationError as error:
        takes = ", ".join(key if required else f"{key} (optional)" for key, required in fields.items())
        raise ToolError(f"Invalid arguments: {error}. {name} takes: {takes or 'no arguments'}.") from None


def _unquoted(given: dict[str, Any], arguments: type[msgspec.Struct]) -> dict[str, Any]:
    """Some models write a list or an object as a string of JSON."""
    for key, value in given.items():
        if isinstance(value, str) and value.lstrip()[:1] in ("[", "{") and key in _nested(arguments):
            with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
                given[key] = msgspec.json.decode(value)
    return given


def _nested(arguments: type[msgspec.Struct]) -> set[str]:
    """The arguments that take a list or an object, and no string."""
    kinds = {
        key: {each.get("type") for each in schema.get("anyOf", [schema])} - {"null"}
        for key, schema in schema_of(arguments).get("properties", {}).items()
    }
    return {key for key, taken in kinds.items() if taken <= {"array", "object"}}


def _refuse(kind: type) -> dict[str, Any]:
    raise TypeError(f"a model can't send a {kind.__name__}")


def schema_of(arguments: type[msgspec.Struct]) -> dict[str, Any]:
    """A JSON schema without references, which some providers refuse, or titles, which only cost tokens."""
    (root,), shared = msgspec.json.schema_components([arguments], ref_template="{name}", schema_hook=_refuse)

    def plain(schema: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(schema, list):
            return [plain(item, inside) for item in schema]
        if not isinstance(schema, dict):
            return schema
        schema = dict(schema)
        if reference := schema.pop("$ref", None):
            schema = ({"type": "object"} if reference in inside else shared[reference]) | schema
            inside = (*inside, reference)
        for key in ("title", "discriminator"):
            schema.pop(key, None)
        if schema.get("default") in (None, ""):
            schema.pop("default", None)
        for key in schema.keys() & {"items", "prefixItems", "anyOf", "additionalProperties"}:
            schema[key] = plain(schema[key], inside)
        if "properties" in schema:
            schema["properties"] = {key: plain(item, inside) for key, item in schema["properties"].items()}
        if "enum" in schema and all(isinstance(choice, str) for choice in schema["enum"]):
            schema["type"] = "string"
        return schema

    return {key: value for key, value in with_items(plain(root, ())).items() if key != "description"}


def with_items(schema: Any) -> Any:
    """OpenAI refuses every request while any array in any tool's schema lacks a schema for its items."""
    if isinstance(schema, list):
        return [with_items(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    schema, kind = {key: with_items(part) for key, part in schema.items()}, schema.get("type")
    if "array" in (kind if isinstance(kind, list) else [kind]) and not isinstance(schema.get("items"), dict):
        schema["items"] = {}
    return schema
