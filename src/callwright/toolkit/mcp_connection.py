"""A connection to an MCP server.

It runs on the background event loop that sync callers share, so one serves every thread and event loop.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ..concurrency.sync_bridge import get_background_loop
from ..errors import ConfigError, ToolError, require_extra
from .mcp_endpoints import Endpoint, track_http_statuses
from .mcp_errors import NotConnectedError, classify_call_error, describe_error
from .mcp_session import McpSession

with require_extra("mcp"):
    import mcp
    from mcp import types
    from mcp.shared.dispatcher import ProgressFnT

logger = logging.getLogger("callwright")

MAX_PAGES = 1000
CONNECT_TIMEOUT = 60.0  # seconds; `npx` and `uvx` install a server before they start it


@dataclass(frozen=True, slots=True)
class ToolListing:
    definitions: dict[str, types.Tool]  # by name
    instructions: str


class McpConnection:
    """Reconnects after a lost session. `call_tool` works on any event loop; the rest run on the background loop."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._loop = get_background_loop()
        self._sessions: list[McpSession] = []  # the current one is last, after those that are still closing
        self._is_open = False
        self.name = endpoint.display_name
        self.tools_changed = asyncio.Event()

    def open(self) -> None:
        """Allow requests. The first one connects."""
        self._is_open = True

    async def close(self) -> None:
        self._is_open = False
        sessions = self._sessions
        self._sessions = []
        for session in sessions:
            session.request_close()
        if sessions:
            await asyncio.wait([session.task for session in sessions])

    def _get_session(self) -> McpSession:
        if not self._is_open:
            raise NotConnectedError("its `with mcp_tools(...)` block has ended")
        if self._sessions and not self._sessions[-1].is_retired:
            return self._sessions[-1]
        if self._sessions:
            self.tools_changed.set()  # a restarted server may have other tools
        self._sessions = [session for session in self._sessions if not session.task.done()]
        self._sessions.append(McpSession(self._endpoint, self.tools_changed.set))
        return self._sessions[-1]

    async def _send_request[T](self, send: Callable[[mcp.Client], Awaitable[T]], statuses: list[int]) -> T:
        try:
            return await self._send_in_session(send)
        except mcp.SessionNotFoundError:
            if any(status < 300 for status in statuses):  # the server accepted an earlier round of this request
                raise
        statuses.clear()
        return await self._send_in_session(send)  # the expired session dispatched nothing

    async def _send_in_session[T](self, send: Callable[[mcp.Client], Awaitable[T]]) -> T:
        async with self._get_session().acquire_client() as client:
            return await send(client)

    async def list_tools(self) -> ToolListing:
        """Raise ConfigError if the server cannot list its tools."""
        statuses = track_http_statuses()
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                listing = await self._send_request(_read_pages, statuses)
        except Exception as error:
            raise ConfigError(
                f"Could not list the tools of the MCP server {self.name} ({describe_error(error, statuses)}). "
                "Check the command, or the URL (which usually ends in /mcp) with its headers= and auth=."
            ) from None
        if listing is None:
            raise ConfigError(f"The MCP server {self.name} lists more than {MAX_PAGES} pages of tools.")
        return listing

    async def call_tool(self, name: str, arguments: dict[str, Any], on_progress: ProgressFnT) -> types.CallToolResult:
        """Raise ToolError if the call was not executed, and another exception if its outcome is unknown."""
        coroutine = self._send_call(name, arguments, on_progress)
        if asyncio.get_running_loop() is self._loop:
            return await coroutine
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))

    async def _send_call(self, name: str, arguments: dict[str, Any], on_progress: ProgressFnT) -> types.CallToolResult:
        statuses = track_http_statuses()
        try:
            return await self._send_request(
                lambda client: client.call_tool(name, arguments, progress_callback=on_progress), statuses
            )
        except NotConnectedError as error:
            logger.warning("The MCP server %s is not connected: %s", self.name, error)
            raise ToolError("The tool's server is not connected.") from None
        except Exception as error:
            failure = classify_call_error(error, statuses, self.name)
            if isinstance(failure, ToolError):
                logger.warning("The MCP server %s did not run %r: %s", self.name, name, describe_error(error, statuses))
            raise failure from None


async def _read_pages(client: mcp.Client) -> ToolListing | None:
    """Return None if there are more than MAX_PAGES."""
    definitions: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        definitions |= {definition.name: definition for definition in page.tools}
        cursor = page.next_cursor
        if cursor is None:
            return ToolListing(definitions, client.instructions or "")
    return None
