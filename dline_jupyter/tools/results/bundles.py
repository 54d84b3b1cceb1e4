"""Masking the secrets in a MIME bundle."""

from collections.abc import Mapping
from typing import Any

from dline_jupyter.masking import MASK, find, is_secret, mask
from dline_jupyter.messages import well_formed
from dline_jupyter.settings import keys

PICTURES = ("image/png", "image/jpeg", "image/gif", "application/pdf", "bdata")  # base64
LIBRARY_CHARACTERS = 100_000
LONG_LIST_ITEMS = 50


def for_the_page(bundle: Mapping[str, Any]) -> dict[str, Any]:
    """A mask would break a library's own script, so in one of that size only the providers' keys go."""
    return {
        kind: well_formed(keys.redact(form)) if _is_library(kind, form) else _field(kind, form)
        for kind, form in bundle.items()
    }


def for_the_archive(bundle: Mapping[str, Any]) -> dict[str, Any]:
    return {mask(kind): _field(kind, form) for kind, form in bundle.items() if not _is_library(kind, form)}


def _is_library(kind: str, form: object) -> bool:
    is_long = isinstance(form, str) and len(form) > LIBRARY_CHARACTERS
    return is_long and (kind.startswith("application/") or "<script" in str(form)) and kind not in PICTURES


def _field(name: str, value: Any) -> Any:
    if isinstance(value, str) and name in PICTURES:
        return value
    return MASK if isinstance(value, str) and is_secret(name, value) else _masked(value)


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {_masked(name): _field(str(name), item) for name, item in value.items()}
    if not isinstance(value, list | tuple):
        return value
    # A chart's column is looked through in one go.
    if len(value) > LONG_LIST_ITEMS and set(map(type, value)) == {str}:
        joined = "\n".join(value)
        if well_formed(joined) == joined and not find(joined):
            return value
    return [_masked(item) if isinstance(item, str | dict | list | tuple) else item for item in value]
