"""The shared aiohttp session."""

import socket

from callwright.http.session_pool import get_session
from tests.support.loopback import build_stream


async def test_session_connection_has_tcp_keepalive(start_server):
    session = await get_session()
    async with session.get(start_server(build_stream("a", 1.0)).url) as response:
        connection = response.connection.transport.get_extra_info("socket")
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
