"""`config.toml`: settings, named providers with their prices, and MCP servers."""

import functools
import os
import re
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec

from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import nearest
from dline_jupyter.settings import folders, keys
from dline_jupyter.settings.checks import checked_layer, checked_url
from dline_jupyter.settings.schema import NAMES, PROTOCOLS

MAX_FILE_BYTES = 1_000_000
RULE_WHEN_ON = "autocompact_rule"
SYNTAX = 'Write each setting as name = "value", with straight quotes.'
# What pasting and saving leave behind, and a line and column alone would not explain.
SLIPS = {
    "(?m)^```": "Remove the ``` lines.",
    "[\xa0\u3000]": "The file holds a non-breaking or wide space. Type an ordinary one in its place.",
    "\r(?!\n)": "Save the file with LF or CRLF line ends.",
    r'"[A-Za-z]:\\': "Put a Windows path in single quotes, so that its backslashes stay as they are.",
}
# Some keys would pass for a variable's name, and "Set the variable …" would then show them.
KEY = re.compile("[A-Za-z0-9]{30}")
VARIABLE = re.compile(r"\$\{(\w+)\}")
HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
OWN_HEADERS = ("content-length", "content-type", "host", "transfer-encoding")
OWN_OPTIONS = ("model", "messages", "input", "system", "instructions", "tools", "stream")

type Dollars = Annotated[float, msgspec.Meta(ge=0)]


class Prices(msgspec.Struct, frozen=True):
    """US dollars per 1,000 tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None


class NamedProvider(msgspec.Struct, frozen=True):
    """`[providers.NAME]`. Under a preset's name it adds to that preset."""

    base_url: str = ""
    protocol: str = ""
    api_key_env: str = ""
    prices: dict[str, Prices] = {}
    deployments: dict[str, str] = {}  # the model behind each name
    headers: dict[str, str] = {}
    options: dict[str, Any] = {}  # further fields of each request's body


class McpServer(msgspec.Struct, frozen=True):
    """`[mcp.NAME]`: a `command` to start, or the `url` of a running server."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}


class ConfigFile(msgspec.Struct, frozen=True):
    settings: dict[str, Any]
    providers: dict[str, NamedProvider]
    mcp: dict[str, McpServer]
    rule: str = "default"  # the one that `autocompact = "off"` has switched off


def read() -> ConfigFile:
    with _blaming(path := folders.config_file()):
        return _parse(_text(path))


def write(values: Mapping[str, object]) -> None:
    """Set these values in the file, atomically, and keep the rest of it, comments included."""
    import tomlkit

    with _blaming(path := folders.config_file().resolve()):
        _parse(text := _text(path))
        document = tomlkit.parse(text)
        document.update(values)
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.touch(mode=0o600)
            draft.write_bytes(tomlkit.dumps(document).encode())
            draft.replace(path)


def expanded(values: Mapping[str, str]) -> dict[str, str]:
    """Fill in each `${NAME}` from the environment, so that the file needn't hold a secret."""

    def value_of(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise SettingError(f"The environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    return {name: VARIABLE.sub(value_of, value) for name, value in values.items()}


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise SettingError(f"{path} is nested too deeply.") from None
    except OSError as error:
        raise SettingError(f"Can't use {path}: {error.strerror}.") from None
    except SettingError as error:
        raise SettingError(keys.redact(f"{path}: {error}")) from None


def _text(path: Path) -> str:
    if not path.exists():
        return ""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SettingError(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    return path.read_bytes().decode("utf-8-sig")


@functools.lru_cache(maxsize=1)
def _parse(text: str) -> ConfigFile:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cure = next((cure for slip, cure in SLIPS.items() if re.search(slip, text)), SYNTAX)
        raise SettingError(f"This is not valid TOML: {error}. {cure}") from None
    providers = {name: _provider(name, table) for name, table in _tables(document, "providers").items()}
    servers = {name: _server(name, table) for name, table in _tables(document, "mcp").items()}
    for name, value in document.items():
        if isinstance(value, dict):
            hint = nearest(name, ("providers", "mcp"))
            raise SettingError(f"There is no table [{name}]. Settings go above the first table. {hint}")
    rule = checked_layer({"autocompact": document.pop(RULE_WHEN_ON, "default")})["autocompact"]
    return ConfigFile(
        checked_layer(document), providers, servers, "default" if rule in ("on", "off") else rule
    )


def _tables(parent: dict[str, Any], name: str) -> dict[str, dict[str, Any]]:
    """Take the named sub-tables out of `parent`."""
    tables = parent.pop(name, {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise SettingError(f"{name} must hold named tables, such as [{name}.NAME].")
    return tables


def _provider(name: str, table: dict[str, Any]) -> NamedProvider:
    where = f"providers.{name}"
    prices = {
        model: _convert(values, Prices, f'{where}.prices."{model}"')
        for model, values in _tables(table, "prices").items()
    }
    provider = _convert(table, NamedProvider, where)
    if provider.protocol not in ("", *PROTOCOLS):
        raise SettingError(f"[{where}] has an unknown protocol. {nearest(provider.protocol, PROTOCOLS)}")
    if provider.api_key_env and (not provider.api_key_env.isidentifier() or KEY.search(provider.api_key_env)):
        raise SettingError(f"In [{where}], api_key_env is the name of a variable, not the key itself.")
    for header in provider.headers:
        if not HEADER_NAME.fullmatch(header) or header.lower() in OWN_HEADERS:
            raise SettingError(f"In [{where}], {header!r} is not a header that can be set.")
    if taken := [option for option in OWN_OPTIONS if option in provider.options]:
        raise SettingError(f"In [{where}], options can't hold {taken[0]}, which Dline writes itself.")
    if provider.api_key_env:
        keys.guard_variable(provider.api_key_env)
    return msgspec.structs.replace(provider, base_url=checked_url(provider.base_url.strip()), prices=prices)


def _server(name: str, table: dict[str, Any]) -> McpServer:
    server = _convert(table, McpServer, f"mcp.{name}")
    if bool(server.command) == bool(server.url):
        raise SettingError(f"[mcp.{name}] needs either a command or a url.")
    return server


def _convert[Table: msgspec.Struct](table: dict[str, Any], kind: type[Table], where: str) -> Table:
    for name, value in table.items():
        if name in kind.__struct_fields__:
            continue
        if name in NAMES:
            hint = "It is a setting: move it above the first table."
        elif kind is Prices and isinstance(value, dict):
            hint = "Put quotes around a model name that holds a dot."
        else:
            hint = nearest(name, kind.__struct_fields__)
        raise SettingError(f"[{where}] takes no {name}. {hint}")
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SettingError(f"In [{where}]: {error}.") from None
