"""A server built on the official SDK alone: `mcp_sdk_server.py [http | paged | endless]`."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp import types
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.stdio import stdio_server

server = MCPServer("shop", log_level="CRITICAL")
orders = []


@server.tool(name="maths.add", annotations=types.ToolAnnotations(read_only_hint=True))
def add_numbers(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
async def place_order(item: str) -> str:
    orders.append(item)
    if item == "gin":
        raise ToolError("We have no gin.")
    if item == "crash":
        raise OSError("after the order was placed")
    if item == "exit":
        os._exit(1)
    if item == "slow":
        await asyncio.sleep(60)
    return f"Ordered {item}."


@server.tool()
def count_orders(item: str) -> int:
    return orders.count(item)


@server.tool()
def get_setting(ctx: Context, name: str) -> str:
    return (ctx.headers or os.environ).get(name, "unset")


@server.tool(structured_output=False)
def get_picture():
    return ["A picture:", Image(data=b"png", format="png")]


async def list_page(ctx, params):
    page = int(getattr(params, "cursor", None) or 0)
    name = ["a.b", "a_b", "n" * 100, "bad"][page % 4]
    schema = {"type": "object", "properties": {}}
    if name == "bad":
        schema["properties"]["x"] = {"$ref": "#/missing"}
    result = types.ListToolsResult(tools=[types.Tool(name=name, input_schema=schema)])
    if page < 3 or "endless" in sys.argv:
        result.next_cursor = str(page + 1)
    return result


async def echo_tool_name(ctx, params):
    return types.CallToolResult(content=[], structured_content={"called": params.name})


async def serve_pages():
    paged_server = Server("paged", on_list_tools=list_page, on_call_tool=echo_tool_name)
    async with stdio_server() as streams:
        await paged_server.run(*streams, paged_server.create_initialization_options())


if "http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
elif sys.argv[1:]:
    asyncio.run(serve_pages())
else:
    server.run()
