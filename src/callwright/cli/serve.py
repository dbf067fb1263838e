"""`callwright serve`."""

import contextlib
import hashlib
import os
import secrets
import signal
import socket
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any, override
from urllib.parse import quote
lazy import asyncio
lazy import resource
lazy import webbrowser

import click

from ..errors import ConfigError, require_extra
from .exit_codes import EXIT_INTERRUPTED
from .options import add_agent_options, build_agent
lazy from ..agent import Agent
lazy from ..serve import create_app
lazy from ..store import open_store, resolve_store_location

_MIN_OPEN_FILES = 8192  # a stream uses two sockets, and the default limit is usually 256 or 1,024
_DATA_HOME_BY_PLATFORM = frozendict(win32="AppData/Local", darwin="Library/Application Support")
_LOOPBACK_BY_WILDCARD = frozendict({"0.0.0.0": "127.0.0.1", "::": "::1"})


@click.command()
@click.argument("file", required=False)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 selects a free port.")
@click.option("--allow-host", "hosts", multiple=True, help="A host name to allow, in addition to localhost.")
@click.option(
    "--store",
    envvar="CALLWRIGHT_STORE",
    show_envvar=True,
    help="A SQLite path or a postgresql:// URL.  [default: one for FILE in your data directory]",
)
@click.option("--role", "roles", multiple=True, help="An approver role in which the key's holder decides requests.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=120,
    show_default=True,
    help="The chat page ends a turn after this many seconds without output.",
)
@add_agent_options
def command(
    file: str | None,
    host: str,
    port: int,
    hosts: tuple[str, ...],
    store: str | None,
    roles: tuple[str, ...],
    timeout: float,
    **options: Any,
) -> None:
    """Serve a chat page and an OpenAI-compatible endpoint.

    A request that declares tools receives validated calls. Any other is answered with the tools in FILE.
    The key is read from CALLWRIGHT_SERVE_KEY; if that is unset, a key is generated and printed.
    """
    path = Path("chat")
    title = "callwright"
    if file:
        path = Path(file).resolve()
        title = path.stem
    if not store:
        path_digest = hashlib.sha256(bytes(path)).hexdigest()[:8]
        store = str(ensure_data_directory() / f"{path.stem}-{path_digest}.db")
    agent, context = build_agent(file, store=store, **options)
    run_server(agent, host, port, store, context=context, roles=roles, hosts=hosts, timeout=timeout, title=title)


def run_server(
    agent: Agent, host: str, port: int, store: str, *, open_browser: bool = False, **app_options: Any
) -> None:
    """Serve `agent` until the process is interrupted. `app_options` are keywords of `create_app`."""
    with require_extra("serve"):
        import uvicorn

    class InterruptibleServer(uvicorn.Server):
        @override
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            if self.should_exit and sig == signal.SIGINT:
                os._exit(EXIT_INTERRUPTED)  # the store is crash-safe, and uvicorn would log each cancelled turn
            super().handle_exit(sig, frame)

    open_store(resolve_store_location(store))  # an invalid store fails at startup
    configured_key = os.environ.get("CALLWRIGHT_SERVE_KEY", "").strip()
    key = configured_key or f"cw-{secrets.token_urlsafe(24)}"
    app = create_app(agent, key=key, **app_options)
    server = InterruptibleServer(uvicorn.Config(app, log_level="warning", access_log=False, ws="none", lifespan="off"))
    _raise_open_file_limit()

    async def serve_requests(listener: socket.socket) -> None:
        await agent.model.prepare()  # download and load a local model before the first request
        origin = _format_origin(host, listener.getsockname()[1])
        sign_in_url = f"{origin}/#key={quote(key)}"  # a fragment is not sent to a server or logged
        if configured_key:
            _print_banner(f"{origin}/", origin, "the one in CALLWRIGHT_SERVE_KEY", store)
        else:
            _print_banner(sign_in_url, origin, key, store)
        if open_browser:  # in a thread, because a text-mode browser blocks
            threading.Thread(target=webbrowser.open, args=[sign_in_url], daemon=True).start()
        await server.serve([listener])

    with create_listener(host, port) as listener:
        asyncio.run(serve_requests(listener))


def create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # otherwise each reply waits 40 ms for an ACK
    return listener


def ensure_data_directory() -> Path:
    """Return callwright's per-user data directory, creating it if necessary."""
    data_home = os.environ.get("XDG_DATA_HOME")
    directory = Path(data_home or Path.home() / _DATA_HOME_BY_PLATFORM.get(sys.platform, ".local/share")) / "callwright"
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot create {directory}: {error.strerror}. Pass --store, or set XDG_DATA_HOME.") from None
    return directory


def _format_origin(host: str, port: int) -> str:
    host = _LOOPBACK_BY_WILDCARD.get(host, host)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _print_banner(chat_url: str, origin: str, key_description: str, store: str) -> None:
    if "://" in store:
        store = "PostgreSQL"  # the URL may contain a password
    click.echo(f"Chat:  {chat_url}")
    click.echo(f"API:   {origin}/v1")
    click.echo(f"Key:   {key_description}")
    click.echo(f"Store: {store}")
    click.echo("Ctrl-C stops it once running turns end.")


def _raise_open_file_limit() -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):  # Windows has no `resource` module
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < _MIN_OPEN_FILES:
            soft_limit = min(_MIN_OPEN_FILES, hard_limit) if hard_limit > 0 else _MIN_OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
