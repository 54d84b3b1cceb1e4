"""JSON schemas in the two forms that a request needs: brief for the model, and strict for its provider."""

from collections.abc import Callable
from typing import Any

type Json = dict[str, Any]

ONE_SCHEMA = ("items", "additionalProperties")
LISTED_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
NAMED_SCHEMAS = ("properties", "$defs")
# What the strict modes of Anthropic and OpenAI both take.
STRICT_KEYWORDS = ("type", "enum", "const", "anyOf", "items", "properties")
STRICT_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


class _Unenforceable(Exception):
    """The schema has a mapping, a tuple, a value of any type, or itself within it."""


def plain(schema: Json) -> Json:
    """Without titles, which only cost tokens, and without references unless the type is recursive."""
    definitions = schema.get("$defs", {})
    recursive: set[str] = set()

    def inlined(part: Json, inside: tuple[str, ...]) -> Json:
        if name := part.get("$ref", "").rpartition("/")[2]:
            if name in inside:
                recursive.add(name)
                return part
            part = definitions[name] | {key: value for key, value in part.items() if key != "$ref"}
            inside = (*inside, name)
        part = {key: value for key, value in part.items() if key not in ("title", "discriminator", "$defs")}
        return _each_part(part, lambda inner: inlined(inner, inside))

    root = inlined(schema, ())
    return root | {"$defs": definitions} if recursive else root


def wrapped(schema: Json, name: str) -> Json:
    """An object with this as its one property."""
    inner = {key: value for key, value in schema.items() if key != "$defs"}
    outer = {"type": "object", "properties": {name: inner}, "required": [name]}
    return outer | {key: value for key, value in schema.items() if key == "$defs"}


def strict(schema: Json) -> Json | None:
    """The structure alone, with every property required. None if it has no such form."""
    try:
        return _strict(schema)
    except _Unenforceable:
        return None


def _strict(schema: Json) -> Json:
    if "oneOf" in schema:
        schema = schema | {"anyOf": schema["oneOf"]}
    kept = {key: schema[key] for key in STRICT_KEYWORDS if key in schema}
    if schema.get("format") in STRICT_FORMATS:
        kept["format"] = schema["format"]
    kind = kept.get("type")
    is_mapping = kind == "object" and "properties" not in kept
    is_tuple = kind == "array" and "items" not in kept
    if is_mapping or is_tuple or not (kind or "anyOf" in kept):
        raise _Unenforceable
    kept = _each_part(kept, _strict)
    if kind == "object":
        kept |= {"required": list(kept["properties"]), "additionalProperties": False}
    return kept


def _each_part(schema: Json, change: Callable[[Json], Json]) -> Json:
    """A copy in which each schema directly inside this one is changed."""
    changed = dict(schema)
    for key, value in schema.items():
        if key in ONE_SCHEMA and isinstance(value, dict):
            changed[key] = change(value)
        elif key in LISTED_SCHEMAS:
            changed[key] = [change(part) for part in value]
        elif key in NAMED_SCHEMAS:
            changed[key] = {name: change(part) for name, part in value.items()}
    return changed
