"""One aiohttp session for each event loop, closed when that loop shuts down."""

import asyncio
import atexit
import contextlib
import os
import socket
from collections.abc import AsyncGenerator
from typing import NamedTuple

import aiohttp

# macOS calls the idle time TCP_KEEPALIVE. An option that the platform lacks is skipped.
_KEEPALIVE_OPTIONS = frozendict(TCP_KEEPIDLE=60, TCP_KEEPALIVE=60, TCP_KEEPINTVL=60, TCP_KEEPCNT=5)


class _SessionEntry(NamedTuple):
    session: aiohttp.ClientSession
    shutdown_hook: AsyncGenerator[None]


_entries_by_loop: dict[asyncio.AbstractEventLoop, _SessionEntry] = {}
_inherited_entries: list[_SessionEntry] = []


async def get_session() -> aiohttp.ClientSession:
    """Return the running loop's session, creating it on first use."""
    loop = asyncio.get_running_loop()
    if loop not in _entries_by_loop:
        connector = aiohttp.TCPConnector(limit=0, socket_factory=_create_socket)
        session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        shutdown_hook = _close_at_shutdown(loop, session)
        _entries_by_loop[loop] = _SessionEntry(session, shutdown_hook)
        await anext(shutdown_hook)
        _close_orphaned_sessions()
    return _entries_by_loop[loop].session


def _create_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    """Enable TCP keepalive, so that a NAT does not drop a connection that waits for a long response."""
    family, socket_type, protocol, _, _ = address_info
    connection = socket.socket(family, socket_type, protocol)
    with contextlib.suppress(OSError):  # a sandbox may reject these options
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE_OPTIONS.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection


async def _close_at_shutdown(loop: asyncio.AbstractEventLoop, session: aiohttp.ClientSession) -> AsyncGenerator[None]:
    """asyncio has no shutdown callback, but a loop closes its suspended async generators when it shuts down."""
    try:
        yield
    finally:
        _entries_by_loop.pop(loop, None)
        await session.close()


def _close_orphaned_sessions(*, include_stopped_loops: bool = False) -> None:
    """Run the shutdown hooks of loops that were closed without `shutdown_asyncgens`."""
    for loop, entry in list(_entries_by_loop.items()):
        if loop.is_closed() or (include_stopped_loops and not loop.is_running()):
            # No loop is left to await the hook, so advance it directly. The sockets close before it first suspends.
            with contextlib.suppress(StopIteration, RuntimeError):
                entry.shutdown_hook.aclose().send(None)


def _detach_inherited_sessions() -> None:
    """A forked child must neither use nor close its parent's sockets, so keep them from being finalized."""
    _inherited_entries.extend(_entries_by_loop.values())
    _entries_by_loop.clear()


atexit.register(_close_orphaned_sessions, include_stopped_loops=True)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_detach_inherited_sessions)
