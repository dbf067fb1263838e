"""The aiohttp transport, against loopback servers."""

import asyncio
import contextlib
import json
import threading

import pytest

from callwright import Agent, Model
from callwright.errors import ConfigError, ReplyError, TransportError
from callwright.http.transport import HttpTransport, read_body, validate_headers
from tests.support.loopback import ScriptedResponse, build_completion


def get_url(server):
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def fetch_body(url, timeout):
    with contextlib.closing(await HttpTransport(timeout).send("GET", url, {})) as response:
        return await read_body(response)


@pytest.fixture
def stalled_server(start_server):
    """A server that sends one chunk, and the second only when its `resume` event is set."""
    resume = threading.Event()
    server = start_server(ScriptedResponse(["first ", resume.wait, "second"], chunked=True))
    server.resume = resume
    yield server
    resume.set()


async def test_transport_concurrent_requests_have_no_limit():
    request_count = 120
    received = []
    all_received = asyncio.Event()
    body = json.dumps(build_completion("Hello.")).encode()

    async def respond_when_all_received(reader, writer):
        received.append(await reader.readuntil(b"]}"))
        if len(received) == request_count:
            all_received.set()
        await all_received.wait()
        writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        writer.close()

    server = await asyncio.start_server(respond_when_all_received, "127.0.0.1", backlog=200)
    async with server, asyncio.timeout(20):
        agent = Agent(Model("m", base_url=get_url(server)))
        results = await asyncio.gather(*(agent.arun("Hi.") for _ in range(request_count)))
    assert {result.text for result in results} == {"Hello."}


async def test_read_timeout_expiry_affects_only_its_own_request(stalled_server):
    long_request = asyncio.create_task(fetch_body(stalled_server.url, 600))
    with pytest.raises(TransportError, match="timeout="):
        await fetch_body(stalled_server.url, 0.05)
    assert not asyncio.current_task().cancelling()
    assert not long_request.done()
    stalled_server.resume.set()
    assert await long_request == b"first second"


async def test_read_timeout_after_complete_response_does_not_expire(start_server):
    with contextlib.closing(await HttpTransport(0.5).send("GET", start_server("body").url, {})) as response:
        await asyncio.sleep(0.6)
        assert await read_body(response) == b"body"


async def test_read_cancelled_while_waiting_raises_cancelled_error(stalled_server):
    with contextlib.closing(await HttpTransport().send("GET", stalled_server.url, {})) as response:
        task = asyncio.create_task(read_body(response))
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


async def test_send_stalled_upload_times_out():
    writers = []
    async with await asyncio.start_server(lambda reader, writer: writers.append(writer), "127.0.0.1") as server:
        with pytest.raises(TransportError, match="timeout="):
            await HttpTransport(0.3).send("POST", get_url(server), {}, bytes(2**20) * 24)
        server.abort_clients()


async def test_read_body_over_limit_raises(start_server):
    response = await HttpTransport().send("GET", start_server("x" * (2**20 + 1)).url, {})
    with contextlib.closing(response), pytest.raises(ReplyError, match="1 MiB"):
        await read_body(response, limit=2**20)


@pytest.mark.parametrize("value", ["secret\r\nHost: b", "secret-ż"])
def test_validate_headers_invalid_value_raises_without_quoting_it(value):
    with pytest.raises(ConfigError, match="X-Key") as caught:
        validate_headers({"X-Key": value})
    assert "secret" not in str(caught.value)
