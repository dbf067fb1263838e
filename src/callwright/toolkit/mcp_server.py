"""Tools served over MCP. Each request goes through a `ToolExecutor`, so it gets the same checks as in a turn."""

import asyncio
import json
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import Any
from weakref import WeakSet

from ..concurrency.dispatcher import Dispatcher
from ..concurrency.thread_pool import run_in_thread
from ..errors import ConfigError, require_extra
from ..execution.config import ExecutionConfig
from ..execution.executor import ToolExecutor
from ..execution.state import ExecutionState
from ..messages import Call, generate_call_id
from ..results import Pending
from ..tools.registry import AnyTool, ToolRegistry
from .mcp_output import StructuredOutput
from .mcp_progress import ProgressDispatcher
from .mcp_results import encode_result

with require_extra("mcp"):
    import uvicorn
    from mcp import MCPError, types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server


class McpServer:
    """It has no approval callback, so a call that needs approval is denied."""

    def __init__(
        self,
        tools: Iterable[Callable[..., Any]],
        dispatcher: Dispatcher,
        *,
        instructions: str = "",
        context: Any = None,
    ) -> None:
        registry = ToolRegistry(tools)
        for tool in registry.tools:
            if tool.function is None or tool.external:
                raise ConfigError(
                    f"Tool {tool.name!r} has no handler or is external, so it cannot be served. "
                    "Pass a handler to Tool.from_schema, or remove the tool."
                )
        self._config = ExecutionConfig(registry, context=context, checks_sources=False)
        self._outputs = {tool.name: StructuredOutput(tool) for tool in registry.tools}
        self._dispatcher = dispatcher
        self._write_tasks: WeakSet[asyncio.Task[Any]] = WeakSet()
        self._sdk_server: Server[Any] = Server(
            "callwright",
            version=version("callwright"),
            instructions=instructions or None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    async def _list_tools(self, _context: Any, _pagination: Any) -> types.ListToolsResult:
        registry = self._config.registry
        if registry.conditional_tools:
            async with ToolExecutor(self._config, self._dispatcher) as executor:
                disabled_names = await executor.runtime.find_disabled_tools(registry.conditional_tools)
            registry = registry.exclude_tools(disabled_names)
        tools = [registry.tools_by_name[spec.name] for spec in registry.specs]
        return types.ListToolsResult(tools=[_build_definition(tool, self._outputs[tool.name]) for tool in tools])

    async def _call_tool(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tool = self._config.registry.tools_by_name.get(request.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool named {request.name!r}.")
        task = asyncio.current_task()
        if task and tool.is_write:
            self._write_tasks.add(task)
        call = Call(generate_call_id(), request.name, json.dumps(request.arguments or {}))
        dispatcher = ProgressDispatcher(self._dispatcher, context.session)
        state = ExecutionState()
        async with ToolExecutor(self._config, dispatcher, state) as executor:
            records = await executor.execute_calls([call])
        assert not isinstance(records, Pending)  # only a stored conversation can pause
        record = records[0]
        await dispatcher.flush_notifications()
        structured_content = self._outputs[tool.name].encode_content(record)
        is_input_error = state.messages[-1].get("state", {}).get("input_error", False)
        return encode_result(record, structured_content, is_input_error=is_input_error)

    async def serve_stdio(self, shutdown: asyncio.Future[Any]) -> None:
        """Serve until stdin ends or `shutdown` resolves, and then until the running writes finish."""
        requests: Any = self._read_requests(shutdown)
        async with stdio_server(requests) as (read_stream, write_stream):
            with redirect_stdout(sys.stderr):  # a tool's output must not corrupt the protocol
                await self._sdk_server.run(read_stream, write_stream, self._sdk_server.create_initialization_options())

    async def _read_requests(self, shutdown: asyncio.Future[Any]) -> AsyncIterator[str]:
        """Yield the lines of stdin. This replaces the SDK's reader, which cannot be interrupted."""
        # Never closed, since a thread may still block on it.
        stdin = open(os.dup(0), errors="replace", encoding="utf-8", closefd=False)  # noqa: SIM115
        with open(os.devnull, "rb") as devnull:
            os.dup2(devnull.fileno(), 0)  # a tool's child process must not consume requests
        while True:
            next_line = run_in_thread(stdin.readline)
            await asyncio.wait([next_line, shutdown], return_when=asyncio.FIRST_COMPLETED)
            if shutdown.done() or not next_line.result():
                break
            yield next_line.result()
        if self._write_tasks:  # the SDK cancels running requests when its input ends
            await asyncio.wait(self._write_tasks)

    async def serve_http(self, listener: socket.socket, shutdown: asyncio.Future[Any]) -> None:
        """Serve until `shutdown` resolves, and then until the running requests finish."""
        # Progress needs an event stream, but clients limit an event's size, so plain JSON is used where it suffices.
        json_response = not any(tool.signature.context_parameters for tool in self._config.registry.tools)
        # For a loopback host, the SDK rejects a foreign Host or Origin header, so web pages cannot call it.
        app = self._sdk_server.streamable_http_app(json_response=json_response, stateless_http=True, host="127.0.0.1")
        http_server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        shutdown.add_done_callback(lambda _: setattr(http_server, "should_exit", True))
        await http_server.serve([listener])


def _build_definition(tool: AnyTool, output: StructuredOutput) -> types.Tool:
    spec = tool.spec
    definition = types.Tool(
        name=spec.name, description=spec.description, input_schema=spec.parameters, output_schema=output.schema
    )
    if tool.is_declared_write or not tool.is_write:  # a tool with no declared effect has no hints
        definition.annotations = types.ToolAnnotations(
            read_only_hint=not tool.is_write, idempotent_hint=tool.effect != "write"
        )
    return definition
