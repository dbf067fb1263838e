"""`callwright mcp`."""

import asyncio
import os
import signal
import sys
from concurrent.futures import Future

import click

from .options import add_toolkit_option
lazy from ..concurrency.dispatcher import Dispatcher
lazy from ..concurrency.sync_bridge import run_sync
lazy from ..toolkit.mcp_server import McpServer
lazy from .serve import create_listener
lazy from .toolsfile import load_tools_with_toolkit

_HOST = "127.0.0.1"
_DEFAULT_PORT = 8000
_SIGNAL_EXIT_CODE_BASE = 128


@click.command()
@click.argument("file", metavar="[TOOLS.py]", required=False)
@add_toolkit_option
@click.option("--http", is_flag=True, help="Serve at http://127.0.0.1:PORT/mcp, instead of on stdin and stdout.")
@click.option("--port", type=click.IntRange(0, 65535), help="Implies --http. 8000 by default; 0 picks a free one.")
def command(file: str | None, toolkit: tuple[str, ...], http: bool, port: int | None) -> None:
    """Serve the tools in a file over MCP."""
    create_server = McpServer  # resolves the lazy import, so that a missing extra is reported before anything starts
    if not file and not toolkit:
        raise click.UsageError("Give a tools file: callwright mcp tools.py.")
    tools_file = load_tools_with_toolkit(file, toolkit)
    if http and port is None:
        port = _DEFAULT_PORT
    listener = None if port is None else create_listener(_HOST, port)
    received_signal = _install_signal_handlers()
    if listener:
        click.echo(f"Serving MCP at http://{_HOST}:{listener.getsockname()[1]}/mcp", err=True)

    async def run_server(dispatcher: Dispatcher) -> None:
        server = create_server(
            tools_file.tools, dispatcher, instructions=tools_file.instructions, context=tools_file.context
        )
        shutdown = asyncio.wrap_future(received_signal)
        if listener:
            await server.serve_http(listener, shutdown)
        else:
            await server.serve_stdio(shutdown)

    run_sync(run_server)  # sync tools then run on this thread, as they do under `callwright run`
    if received_signal.done():
        sys.exit(_SIGNAL_EXIT_CODE_BASE + received_signal.result())


def _install_signal_handlers() -> Future[int]:
    """Return a future for the number of the first SIGINT or SIGTERM. A second signal exits immediately."""
    received_signal: Future[int] = Future()

    def handle_signal(signal_number: int, _: object) -> None:
        if received_signal.done():
            os._exit(_SIGNAL_EXIT_CODE_BASE + signal_number)
        received_signal.set_result(signal_number)

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, handle_signal)
    return received_signal
