"""The tools of MCP servers, through the official SDK."""

import atexit
import base64
import hashlib
import importlib.util
import re
from typing import TYPE_CHECKING, Any

import msgspec

from dline_jupyter.events import Listener, Notice, Preparing
from dline_jupyter.masking import mask
from dline_jupyter.messages import Definition, Image, Outcome
from dline_jupyter.settings.config import McpServer
from dline_jupyter.tools import images
from dline_jupyter.tools.arguments import json_object, with_items
from dline_jupyter.tools.base import NAME, Action, Scope, Tool, ToolError
from dline_jupyter.tools.cutting import clip

if TYPE_CHECKING:
    import mcp_types

    from dline_jupyter.tools.mcp.connection import Connection

DESCRIPTION_CHARACTERS = 4_000
NAME_STEM_CHARACTERS = 54  # leaves room for a digest


class Servers:
    """The servers of `config.toml`. Each starts when its tools are first wanted, and ends with the kernel."""

    def __init__(self) -> None:
        self._connections: dict[str, Connection] = {}

    def tools(self, configured: dict[str, McpServer], emit: Listener) -> list[Tool]:
        for name, connection in list(self._connections.items()):
            if connection.server != configured.get(name) or connection.worth_restarting:
                self._connections.pop(name).close()
        if not configured:
            return []
        if not importlib.util.find_spec("mcp"):
            emit(Notice('The MCP servers in config.toml need: pip install "dline-jupyter[mcp]"', "warning"))
            return []
        starting = [name for name in configured if name not in self._connections]
        if starting:
            emit(Preparing(f"Starting MCP: {', '.join(starting)}"))
        try:
            for name in starting:
                self._start(name, configured[name])
            return [tool for name in configured for tool in self._tools_of(name, emit)]
        finally:
            if starting:
                emit(Preparing(""))

    def close(self) -> None:
        atexit.unregister(self.close)
        while self._connections:
            self._connections.popitem()[1].close()

    def _start(self, name: str, server: McpServer) -> None:
        from dline_jupyter.tools.mcp.connection import Connection

        atexit.unregister(self.close)
        atexit.register(self.close)
        self._connections[name] = Connection(server)

    def _tools_of(self, name: str, emit: Listener) -> list[Tool]:
        connection = self._connections[name]
        try:
            listed = {tool.name: tool for tool in connection.tools()}
        except ToolError as error:
            text = f"The MCP server {name} did not start: {error} Check [mcp.{name}] in config.toml."
            emit(Notice(mask(text), "warning"))
            return []
        # In one order whatever the server's, since a change in the definitions voids the prompt cache.
        return [_tool(name, listed[key], connection) for key in sorted(listed)]


def _tool(server: str, listed: "mcp_types.Tool", connection: "Connection") -> Tool:
    def prepare(text: str, scope: Scope) -> Action:
        arguments = json_object(text)
        detail = msgspec.json.format(msgspec.json.encode(arguments).decode())

        def run() -> Outcome:
            return _outcome(connection.call(listed.name, arguments, scope.cancel))

        return Action("run", f"{server}: {listed.name}", run, detail, "json")

    description = clip(listed.description or listed.name, DESCRIPTION_CHARACTERS)
    schema = _object_schema(listed.input_schema)
    return Tool(
        Definition(_valid_name(f"{server}__{listed.name}"), description, schema), prepare, replay="ask"
    )


def _object_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Anthropic refuses a request that has a union at the top of a schema. The server still enforces it."""
    plain: dict[str, Any] = {"type": "object", **with_items(schema)}
    variants = [variant for union in ("allOf", "anyOf", "oneOf") for variant in plain.pop(union, ())]
    parts = [part.get("properties") or {} for part in (*variants, plain) if isinstance(part, dict)]
    return plain | {"properties": {name: item for part in parts for name, item in part.items()}}


def _valid_name(name: str) -> str:
    if NAME.fullmatch(name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)[:NAME_STEM_CHARACTERS]
    return f"{stem}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"  # so that two names stay two


def _outcome(result: "mcp_types.CallToolResult") -> Outcome:
    texts: list[str] = []
    pictures: list[Image] = []
    block: Any
    for block in result.content:
        content = block.resource if block.type == "resource" else block
        data = getattr(content, "data", None) or getattr(content, "blob", None)
        if hasattr(content, "text"):
            texts.append(content.text)
        elif data and (content.mime_type or "").startswith("image/"):
            try:
                if len(pictures) == images.MAX_PER_CALL:
                    raise ToolError(images.TOO_MANY)
                pictures.append(images.load(base64.b64decode(data)))
            except (ToolError, ValueError) as error:
                texts.append(f"[Image left out. {error}]")
        else:
            # A link, a sound or a file keeps its fields, but base64 would tell the model nothing.
            bulk = {"data": True, "resource": {"blob": True}}
            texts.append(block.model_dump_json(by_alias=True, exclude_none=True, exclude=bulk))
    if not texts and result.structured_content is not None:
        texts.append(msgspec.json.encode(result.structured_content).decode())
    displays = tuple({picture.media_type: picture.data} for picture in pictures)
    return Outcome("\n".join(texts), bool(result.is_error), images=tuple(pictures), displays=displays)
