"""The HTTP interface that models and tools use, and its aiohttp implementation."""

import asyncio
import contextlib
import functools
from collections.abc import Mapping
from typing import Any, Protocol
lazy from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from ..errors import ConfigError, ReplyError, TransportError
from .session_pool import get_session

_UNBLOCKED_BODY_BYTES = 2**15  # the transport buffers this much without waiting for the server
MAX_RESPONSE_BYTES = 256 * 2**20  # a stream takes about 200 bytes for each token
MAX_DOCUMENT_BYTES = 32 * 2**20
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class Response(Protocol):
    status: int
    headers: Mapping[str, str]  # looked up in lower case

    async def read(self) -> bytes:
        """Return the next bytes of the body, or b"" at its end."""

    def close(self) -> None: ...


class Transport(Protocol):
    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
        """Send one request. A failure raises `TransportError`, whose message never has the path or query."""


def validate_headers(headers: Mapping[str, Any]) -> dict[str, str]:
    """Return `headers` as stripped strings. aiohttp's own error would quote the value, which may be a key."""
    validated = {name: str(value).strip() for name, value in headers.items()}
    for name, value in validated.items():
        if not is_printable_ascii(f"{name}{value}"):
            raise ConfigError(f"The header {name[:80]!r} contains a line break or a character that is not ASCII.")
    return validated


def is_printable_ascii(text: str) -> bool:
    return text.isascii() and text.isprintable()


async def read_body(response: Response, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
    """Return the rest of the body. Raise ReplyError if it exceeds `limit` bytes."""
    chunks = []
    size = 0
    while chunk := await response.read():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise _create_size_error(limit)
    return b"".join(chunks)


class HttpTransport:
    """`timeout` is the read timeout: it limits each wait for data, not the whole response."""

    def __init__(self, timeout: float | None = 600.0, connect_timeout: float = 10.0) -> None:
        self._timeout = aiohttp.ClientTimeout(total=None, sock_connect=connect_timeout, sock_read=timeout)
        self._proxies_by_host: dict[str | None, str | None] = {}

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
        parsed_url = _parse_url(url)
        session = await get_session()
        may_stall = body is not None and len(body) > _UNBLOCKED_BODY_BYTES
        try:
            # `sock_read` starts once the body is sent, so it does not cover a stalled upload.
            async with asyncio.timeout(self._timeout.sock_read) if may_stall else contextlib.nullcontext():
                response = await session.request(
                    method,
                    parsed_url,
                    data=body,
                    headers=headers,
                    timeout=self._timeout,
                    proxy=self._get_proxy(parsed_url),
                    allow_redirects=False,  # a redirect could carry the key to another host
                )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _map_client_error(error, parsed_url) from None
        return _HttpResponse(response)

    def _get_proxy(self, url: URL) -> str | None:
        """Cached for each host: aiohttp's `trust_env` would switch threads twice on every request."""
        host = url.host
        if host not in self._proxies_by_host:
            self._proxies_by_host[host] = _find_proxy(url)
        return self._proxies_by_host[host]


class _HttpResponse:
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self._response = response
        self._byte_count = 0

    async def read(self) -> bytes:
        try:
            chunk = await self._response.content.readany()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _map_client_error(error, self._response.url) from None
        self._byte_count += len(chunk)
        if self._byte_count > MAX_RESPONSE_BYTES:
            raise _create_size_error(MAX_RESPONSE_BYTES)
        return chunk

    def close(self) -> None:
        self._response.release()  # an unfinished response closes its connection, which stops the generation


def _create_size_error(limit: int) -> ReplyError:
    return ReplyError(f"The server's reply is larger than the limit of {limit >> 20} MiB.")


def _map_client_error(error: Exception, url: URL) -> TransportError:
    server = f"{url.host}:{url.port}"
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        cause = getattr(error, "os_error", None) or "timed out"
        message = f"Could not connect to {server} ({cause}). Check the address, and that the server is running."
    elif isinstance(error, TimeoutError):
        message = f"{server} sent no data within the read timeout. If it is only slow, raise timeout=."
    else:
        message = f"The connection to {server} failed before the response ended ({type(error).__name__}). Try again."
    return TransportError(message, retryable=True)


@functools.lru_cache(maxsize=64)
def _parse_url(url: str) -> URL:
    return URL(url)


def _find_proxy(url: URL) -> str | None:
    if url.host in _LOOPBACK_HOSTS or proxy_bypass(url.host or ""):
        return None
    return getproxies().get(url.scheme)
