"""One MCP server, with the SDK's event loop on a thread of its own. Importing this imports the SDK."""

import asyncio
import concurrent.futures
import logging
import os
import tempfile
import threading
from contextlib import AsyncExitStack, suppress
from typing import Any, TextIO

import httpx2
import mcp_types
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from dline_jupyter.concurrency import Cancel
from dline_jupyter.masking import mask
from dline_jupyter.settings.config import McpServer, expanded
from dline_jupyter.tools.base import ToolError

START_SECONDS = 60.0  # a first `npx` or `uvx` downloads the server
CALL_SECONDS = 600.0
CLOSE_SECONDS = 10.0
MAX_TOOLS = 1_000
LOG_CHARACTERS = 400
LOG_BYTES = 16_000

# With no handler, the SDK's tracebacks would land in whichever cell happens to be running.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Connection:
    """A session with one server. Its tools call it from any thread."""

    def __init__(self, server: McpServer) -> None:
        self.server = server
        self._listed: concurrent.futures.Future[list[mcp_types.Tool]] = concurrent.futures.Future()
        self._client: Client | None = None
        self._hung = False
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._task = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run, name="dline-mcp", daemon=True)
        self._thread.start()

    @property
    def worth_restarting(self) -> bool:
        """It has ended, and not by hanging, which would hold up every turn again."""
        return self._listed.done() and not self._client and not self._hung

    def tools(self) -> list[mcp_types.Tool]:
        """Wait for the server to start. Raises ToolError if it doesn't."""
        return self._listed.result()

    def call(self, name: str, arguments: dict[str, Any], cancel: Cancel) -> mcp_types.CallToolResult:
        stopped = "The MCP server has stopped. It will be started again with the user's next prompt."
        if not (client := self._client):
            raise ToolError(stopped)
        cancel.check()
        future = asyncio.run_coroutine_threadsafe(client.call_tool(name, arguments, CALL_SECONDS), self._loop)
        try:
            with cancel.calling(future.cancel):
                return future.result()
        except (concurrent.futures.CancelledError, ConnectionClosedError, SessionNotFoundError):
            cancel.check()
            self.close()
            raise ToolError(stopped) from None
        except Exception as error:
            cancel.check()
            raise ToolError(f"The MCP call failed: {_reason(error)}") from None
        finally:
            with suppress(RuntimeError):  # the loop has closed
                future.cancel()

    def close(self) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(CLOSE_SECONDS)

    def _run(self) -> None:
        with self._runner, suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    async def _serve(self) -> None:
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
            try:
                async with asyncio.timeout(START_SECONDS) as starting, AsyncExitStack() as stack:
                    client = await stack.enter_async_context(Client(await self._transport(stack, log)))
                    tools = await _all_tools(client)
                    starting.reschedule(None)
                    self._client = client
                    self._listed.set_result(tools)
                    await asyncio.Event().wait()
            except Exception as error:
                if not self._listed.done():
                    self._hung = starting.expired()
                    reason = f"It gave no answer in {START_SECONDS:g} s." if self._hung else _reason(error)
                    self._listed.set_exception(ToolError(reason + _last_words(log)))
            finally:
                self._client = None

    async def _transport(self, stack: AsyncExitStack, log: TextIO) -> Any:
        server = self.server
        if server.url:
            http = httpx2.AsyncClient(headers=expanded(server.headers), timeout=CALL_SECONDS)
            return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
        # The SDK passes on only PATH, HOME and the like, so the server sees no key that `env` doesn't name.
        command = os.path.expanduser(server.command)  # noqa: PTH111 (Path would drop a leading ./)
        process = StdioServerParameters(command=command, args=list(server.args), env=expanded(server.env))
        return stdio_client(process, errlog=log)


async def _all_tools(client: Client) -> list[mcp_types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if len(tools) > MAX_TOOLS:
        raise ToolError(f"It offers more than {MAX_TOOLS:,} tools")
    return tools


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{str(error).rstrip('.') or type(error).__name__}."


def _last_words(log: TextIO) -> str:
    log.seek(max(0, os.fstat(log.fileno()).st_size - LOG_BYTES))
    last = mask(log.read(LOG_BYTES)).strip().rpartition("\n")[2][-LOG_CHARACTERS:]
    return f' It said: "{last}".' if last else ""
