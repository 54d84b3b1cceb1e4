"""An MCP server made with the official SDK. It serves stdio, or HTTP on the socket that it is handed."""

import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("test", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="plot.file")
def plot(path: str):
    return ["a plot", Image(path=path)]


@server.tool()
def fail():
    raise ToolError("no such table")


@server.tool()
def about(context: Context):
    request = context.request_context.request
    return {
        "pid": os.getpid(),
        "environment": dict(os.environ),
        "token": request and request.headers["token"],
    }


@server.tool()
async def hang(flag: str):
    Path(flag).touch()
    await anyio.sleep(600)


@server.tool()
def crash():
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
