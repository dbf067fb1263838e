"""One session with an MCP server, and its subscription to changes of the tool list."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable

from ..errors import require_extra
from .mcp_endpoints import Endpoint, track_http_statuses
from .mcp_errors import NotConnectedError, describe_error

with require_extra("mcp"):
    import mcp
    from mcp import types
    from mcp.client.subscriptions import ListenNotSupportedError

logger = logging.getLogger("callwright")

MIN_RETRY_DELAY = 1.0  # seconds
MAX_RETRY_DELAY = 60.0


class McpSession:
    """One SDK client, in a task of its own: the SDK requires one task to enter and exit it."""

    def __init__(self, endpoint: Endpoint, on_tools_changed: Callable[[], None]) -> None:
        self._on_tools_changed = on_tools_changed
        self._client: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._close_requested = asyncio.Event()
        self._request_count = 0
        self.is_retired = False
        self.task = asyncio.create_task(self._run_client(endpoint))

    async def _run_client(self, endpoint: Endpoint) -> None:
        statuses = track_http_statuses()
        try:
            async with (
                endpoint.open_transport() as transport,
                mcp.Client(
                    transport, message_handler=self._handle_message, validate_tool_results=False, cache=None
                ) as client,
                asyncio.TaskGroup() as task_group,
            ):
                subscription = task_group.create_task(self._listen_for_changes(client))
                self._client.set_result(client)
                await self._close_requested.wait()
                subscription.cancel()
        except Exception as error:
            if not self._client.done():
                self._client.set_exception(NotConnectedError(describe_error(error, statuses)))
        finally:
            self.is_retired = True
            self._client.cancel()

    async def _handle_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_tools_changed()

    async def _listen_for_changes(self, client: mcp.Client) -> None:
        """From protocol version 2026-07-28, a server notifies only the clients that subscribe."""
        capability = client.server_capabilities.tools
        delay = MIN_RETRY_DELAY
        while capability and capability.list_changed:
            track_http_statuses()  # so that the list of the handshake does not grow
            try:
                async with client.listen(tools_list_changed=True) as subscription:
                    self._on_tools_changed()  # earlier changes are not replayed
                    async for _ in subscription:
                        self._on_tools_changed()
                        delay = MIN_RETRY_DELAY
            except ListenNotSupportedError:
                return
            except Exception as error:
                logger.debug("The subscription to an MCP server's tool list ended: %s", describe_error(error))
            await asyncio.sleep(delay)
            delay = min(delay * 2, MAX_RETRY_DELAY)

    @contextlib.asynccontextmanager
    async def acquire_client(self) -> AsyncIterator[mcp.Client]:
        """Yield the client for one request. Raise NotConnectedError if the handshake failed."""
        self._request_count += 1
        try:
            yield await asyncio.shield(self._client)
        except mcp.MCPError as error:
            self.is_retired |= isinstance(error, mcp.SessionNotFoundError) or error.code == types.CONNECTION_CLOSED
            raise
        finally:
            self._request_count -= 1
            if self.is_retired and not self._request_count:  # closing earlier would lose the other requests' outcomes
                self.request_close()

    def request_close(self) -> None:
        self._close_requested.set()
        if not self._client.done():
            self.task.cancel()
