"""A minimal HTTP server that sends prepared replies, so that it is never the bottleneck."""

import asyncio
import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build_json_reply(body, status="200 OK"):
    """A reply is a list of bytes to send and seconds to wait."""
    data = json.dumps(body).encode()
    return [
        f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
    ]


def build_stream_reply(events):
    """Each event's text goes in an HTTP chunk of its own, as from a real server. A number is a pause."""
    reply = [bytearray(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")]
    for event in events:
        if isinstance(event, str):
            reply[-1] += b"%x\r\n%s\n\n\r\n" % (len(event.encode()) + 2, event.encode())
        elif event:
            reply += [event, bytearray()]
    reply[-1] += b"0\r\n\r\n"
    return reply


async def _send_reply(reply, writer):
    loop = asyncio.get_running_loop()
    deadline = loop.time()
    for part in reply:
        if isinstance(part, float):
            deadline += part
            await asyncio.sleep(deadline - loop.time())
        else:
            writer.write(part)
            await writer.drain()


async def run_server(handle_request):
    """Print the base URL, then answer with `handle_request(path, body)`. Its ValueError rejects the request."""

    async def handle_connection(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                body = await reader.readexactly(int(re.search(r"(?i)content-length: *(\d+)", head)[1]))
                try:
                    reply = handle_request(head.split()[1], body)
                except ValueError as error:
                    reply = build_json_reply({"error": {"message": str(error)}}, "400 Bad Request")
                await _send_reply(reply, writer)

    server = await asyncio.start_server(handle_connection, "127.0.0.1", 0, backlog=2048, limit=2**22)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # until the parent exits


@contextlib.contextmanager
def start_server_process(*module_and_arguments):
    """Run a module that calls `run_server`, in a process of its own. Yields its base URL."""
    command = [sys.executable, "-m", *module_and_arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
