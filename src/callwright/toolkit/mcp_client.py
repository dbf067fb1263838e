"""An MCP server's tools, as a list that follows the server's."""

import asyncio
import concurrent.futures
import logging
import os
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from typing import Any

from ..concurrency.sync_bridge import get_background_loop
from ..errors import ConfigError, require_extra
from ..tools.registry import AnyTool, LiveToolList
from ..tools.tool import Effect, Tool
from .mcp_adapter import AdapterOptions, ToolAdapter
from .mcp_connection import McpConnection, ToolListing
from .mcp_endpoints import Auth, create_endpoint
from .mcp_session import MAX_RETRY_DELAY, MIN_RETRY_DELAY

with require_extra("mcp"):
    from mcp import types

logger = logging.getLogger("callwright")


def mcp_tools(
    server: str | Sequence[str | os.PathLike[str]],
    *,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    auth: Auth | None = None,
    only: Iterable[str] | None = None,
    prefix: str = "",
    trust_hints: bool = False,
    effects: Mapping[str, Effect] | None = None,
    trusted: bool | None = None,
    approval: bool | Iterable[str] = False,
    timeout: float | None = 300.0,
    use_instructions: bool = True,
) -> McpTools:
    """Return a server's tools, for use in `with` or `async with`.

    Args:
        server: A URL, or a command as a list of arguments.
        env: Environment variables for a command, which inherits only a few safe ones.
        headers: HTTP headers for a URL, such as Authorization.
        auth: For a URL: an `httpx2.Auth`, or a function that returns the current bearer token.
        only: The tools to offer, by the server's names.
        prefix: Prepended to each name, to distinguish two servers' tools.
        trust_hints: Use the server's read-only and idempotent hints. Otherwise every tool counts as a write.
        effects: The effect of each named tool, which overrides its hints.
        trusted: Whether all of a result is a trusted origin for a write's arguments, or none of it.
        approval: True if every call needs approval, or the names of the tools that do.
        timeout: Seconds for one call.
        use_instructions: Add the server's instructions to the agent's, as untrusted text.
    """
    endpoint = create_endpoint(server, env or {}, headers or {}, auth)
    options = AdapterOptions(
        included_names=None if only is None else _validate_names("only", only),
        prefix=prefix,
        trust_hints=trust_hints,
        effects=dict(effects or {}),
        trusted=trusted,
        approve_all=approval is True,
        approval_names=frozenset() if isinstance(approval, bool) else _validate_names("approval", approval),
        timeout=timeout,
        use_instructions=use_instructions,
    )
    for effect in ("write", *options.effects.values()):  # later, an invalid option would look like an invalid schema
        Tool.from_schema({"name": "mcp_tools"}, effect=effect, trusted=trusted, timeout=timeout)
    return McpTools(McpConnection(endpoint), options)


def _validate_names(parameter: str, names: Iterable[str]) -> frozenset[str]:
    if isinstance(names, str):
        raise ConfigError(f"mcp_tools: {parameter} must be a list of names, got {names!r}. Use [{names!r}].")
    return frozenset(names)


class McpTools:
    """Entering it connects and returns the tools. Exiting it disconnects, and stops a server that it started."""

    def __init__(self, connection: McpConnection, options: AdapterOptions) -> None:
        self._connection = connection
        self._options = options
        self._tools = LiveToolList()
        self._listing = ToolListing({}, "")
        self._refresh_task: asyncio.Task[None] | None = None

    def __enter__(self) -> LiveToolList:
        return _submit_to_background_loop(self._load_tools()).result()

    def __exit__(self, *_: object) -> None:
        _submit_to_background_loop(self._close_connection()).result()

    async def __aenter__(self) -> LiveToolList:
        return await asyncio.wrap_future(_submit_to_background_loop(self._load_tools()))

    async def __aexit__(self, *_: object) -> None:
        await asyncio.wrap_future(_submit_to_background_loop(self._close_connection()))

    async def _load_tools(self) -> LiveToolList:
        self._connection.open()
        try:
            listing = await self._connection.list_tools()
            self._check_names(listing)
            self._apply_listing(listing, required_names=self._options.included_names or frozenset())
        except BaseException:
            await self._connection.close()
            raise
        self._refresh_task = asyncio.create_task(self._refresh_on_change())
        return self._tools

    async def _close_connection(self) -> None:
        if self._refresh_task:
            self._refresh_task.cancel()
        await self._connection.close()

    def _check_names(self, listing: ToolListing) -> None:
        options = self._options
        missing_names = options.approval_names.union(options.included_names or (), options.effects)
        missing_names -= listing.definitions.keys()
        if missing_names:
            names = sorted(listing.definitions)
            raise ConfigError(f"The MCP server has no tool {min(missing_names)!r}. It has: {names}.")

    async def _refresh_on_change(self) -> None:
        tools_changed = self._connection.tools_changed
        delay = MIN_RETRY_DELAY
        while await tools_changed.wait():
            tools_changed.clear()
            try:
                self._apply_listing(await self._connection.list_tools())
                delay = MIN_RETRY_DELAY
            except ConfigError as error:
                logger.warning("An MCP server's tool list may be out of date. %s", error)
                tools_changed.set()
                delay = min(delay * 2, MAX_RETRY_DELAY)
                await asyncio.sleep(delay)

    def _apply_listing(self, listing: ToolListing, required_names: frozenset[str] = frozenset()) -> None:
        if listing == self._listing:
            return
        included_names = self._options.included_names
        instructions = self._options.format_instructions(listing.instructions)
        tools = []
        for name, definition in listing.definitions.items():
            if included_names is not None and name not in included_names:
                continue
            try:
                tools.append(self._create_tool(definition, instructions))
            except ConfigError as error:  # one invalid schema must not disable the other tools
                if name in required_names:
                    raise
                logger.warning("An MCP tool was left out: %r", str(error))
        self._listing = listing
        self._tools[:] = tools

    def _create_tool(self, definition: types.Tool, instructions: str) -> AnyTool:
        adapter = ToolAdapter(self._connection, definition, self._options)
        return adapter.create_tool(instructions, lambda _: self._is_current(definition))

    def _is_current(self, definition: types.Tool) -> bool:
        """Whether the server still has this tool, with the parameters and the effect that the model was given."""
        current = self._listing.definitions.get(definition.name)
        if current is None or current is definition:
            return current is definition
        get_effect = self._options.get_effect
        return current.input_schema == definition.input_schema and get_effect(current) == get_effect(definition)


def _submit_to_background_loop[T](coroutine: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
    return asyncio.run_coroutine_threadsafe(coroutine, get_background_loop())
