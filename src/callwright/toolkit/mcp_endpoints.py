"""The two transports to an MCP server: a URL, and a command."""

import contextlib
import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from ..concurrency.dispatcher import Dispatcher
from ..errors import ConfigError, require_extra
from ..http.transport import validate_headers

with require_extra("mcp"):
    import httpx2
    import mcp
    from mcp.client.oauth import BearerAuth
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

type Auth = httpx2.Auth | Callable[[], Any]
type Endpoint = HttpEndpoint | StdioEndpoint

NO_RESPONSE = 0  # the status of a request that has no response yet
_MAX_EVENT_BYTES = 32 * 2**20
_http_statuses: ContextVar[list[int]] = ContextVar("http_statuses")


@dataclass(frozen=True, slots=True, repr=False)  # the URL and the headers may hold a key
class HttpEndpoint:
    url: str
    headers: Mapping[str, str]
    auth: httpx2.Auth | None

    @property
    def display_name(self) -> str:
        return str(urlsplit(self.url).hostname)

    @contextlib.asynccontextmanager
    async def open_transport(self) -> AsyncIterator[Any]:
        async with httpx2.AsyncClient(
            headers=self.headers,
            auth=self.auth,
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"request": [_record_request], "response": [_record_response]},
        ) as http_client:
            yield streamable_http_client(
                self.url, http_client=http_client, max_sse_event_size=_MAX_EVENT_BYTES, keep_open_on_network_error=True
            )


@dataclass(frozen=True, slots=True, repr=False)
class StdioEndpoint:
    command: Sequence[str | os.PathLike[str]]
    env: Mapping[str, str]

    @property
    def display_name(self) -> str:
        return os.fspath(self.command[0])

    @contextlib.asynccontextmanager
    async def open_transport(self) -> AsyncIterator[Any]:
        executable, *arguments = (os.fspath(argument) for argument in self.command)
        parameters = mcp.StdioServerParameters(command=executable, args=arguments, env=dict(self.env))
        yield stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)  # a notebook's stderr has no descriptor


def create_endpoint(
    server: str | Sequence[str | os.PathLike[str]],
    env: Mapping[str, str],
    headers: Mapping[str, str],
    auth: Auth | None,
) -> Endpoint:
    """The errors omit the values, which may hold a key."""
    if isinstance(server, str) and server.startswith(("http://", "https://")):
        if env:
            raise ConfigError("mcp_tools: env= applies to a command, but server is a URL. Use headers=.")
        return HttpEndpoint(server, validate_headers(headers), _resolve_auth(auth))
    if isinstance(server, str | os.PathLike) or not server:
        raise ConfigError('mcp_tools: server must be a URL, or a list of arguments such as ["python", "server.py"].')
    if headers or auth:
        raise ConfigError("mcp_tools: headers= and auth= apply to a URL, but server is a command. Use env=.")
    return StdioEndpoint(server, dict(env))


def _resolve_auth(auth: Auth | None) -> httpx2.Auth | None:
    if isinstance(auth, httpx2.Auth | None):
        return auth
    if not callable(auth):
        raise ConfigError(
            f"mcp_tools: auth must be an httpx2.Auth or a function that returns a token, got {type(auth).__name__}."
        )
    return BearerAuth(partial(Dispatcher().call_hook, auth))


def track_http_statuses() -> list[int]:
    """Return a list that receives the HTTP status of each MCP message that the current task sends from now on.

    The SDK omits the status from its errors, but it sends each message in a copy of the sender's context.
    """
    statuses: list[int] = []
    _http_statuses.set(statuses)
    return statuses


async def _record_request(request: httpx2.Request) -> None:
    _get_statuses(request).append(NO_RESPONSE)


async def _record_response(response: httpx2.Response) -> None:
    _get_statuses(response.request)[-1:] = [response.status_code]


def _get_statuses(request: httpx2.Request) -> list[int]:
    """A GET stream and an OAuth token request carry no MCP message, so they are not tracked."""
    if request.method == "POST" and "text/event-stream" in request.headers.get("accept", ""):
        return _http_statuses.get([])
    return []
