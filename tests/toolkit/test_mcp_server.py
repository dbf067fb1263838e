import json
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request

import mcp
import pytest
from click.testing import CliRunner

from callwright import File
from callwright.cli import main
from callwright.testing import call
from callwright.toolkit import mcp_tools
from tests.support.mcp_servers import SOURCE_ENV, run_calls, start_http_server

SERVER_COMMAND = [sys.executable, "-m", "callwright", "mcp"]
TOOLS_SOURCE = '''
import sqlite3
from typing import Annotated, Literal
from callwright import Context, Sourced, ToolError, tool

INSTRUCTIONS = "Sell tea."
CONTEXT = sqlite3.connect(":memory:")
CONTEXT.execute("create table orders (size, cups)")
print("loading")

@tool(approval=lambda cups: cups > 10)
def order(ctx: Context, size: Literal["small", "large"], cups: Annotated[int, Sourced]) -> dict:
    """Order tea."""
    print("ordering")
    if not cups:
        raise ToolError("Order at least a cup.")
    ctx.data.execute("insert into orders values (?, ?)", (size, cups))
    if cups == 7:
        raise OSError("password=hunter2")
    return {"cups": cups}

@tool(effect="read")
def cups(ctx: Context) -> int:
    ctx.report_progress("Counting", 0.5)
    ctx.report_progress("Still counting")
    return ctx.data.execute("select total(cups) from orders").fetchone()[0]
'''


@pytest.fixture
def tools_file(tmp_path):
    (tmp_path / "tea.py").write_text(TOOLS_SOURCE)
    return str(tmp_path / "tea.py")


async def assert_server_behavior(client):
    definitions = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert (definitions["order"].description, definitions["order"].input_schema["required"]) == (
        "Order tea.",
        ["size", "cups"],
    )
    assert [tool.annotations.read_only_hint for tool in definitions.values()] == [False, True, True]
    assert client.instructions == "Sell tea."
    for name, arguments, is_error, text in [
        ("order", {"size": "small", "cups": 2}, False, '{"cups":2}'),
        ("order", {"size": "huge", "cups": 2}, True, "Invalid arguments"),
        ("order", {"size": "small", "cups": 2, "ctx": 1}, True, "Invalid arguments"),
        ("order", {"size": "small", "cups": 50}, True, "approval was denied"),
        ("order", {"size": "small", "cups": 0}, True, "Order at least a cup."),
        ("order", {"size": "small", "cups": 7}, True, "outcome is unknown"),
        ("cups", None, False, "9.0"),
        ("code_interpreter", {"code": "kept = 6 * 7"}, False, "42"),
        ("code_interpreter", {"code": "kept"}, True, "NameError"),
    ]:
        result = await client.call_tool(name, arguments)
        assert (result.is_error, text in result.content[0].text) == (is_error, True), result
        assert "hunter2" not in result.model_dump_json()
    with pytest.raises(mcp.MCPError, match="no tool named") as raised:
        await client.call_tool("sqlite3", {})
    assert raised.value.code == mcp.types.INVALID_PARAMS
    assert definitions["cups"].output_schema == {"type": "object", "properties": {"result": {"type": "integer"}}}
    progress = []

    async def record_progress(*values):
        progress.append(values)

    result = await client.call_tool("cups", progress_callback=record_progress)
    assert result.structured_content == {"result": 9}
    assert [message for *_, message in progress] == ["Counting", "Still counting"]
    assert progress[0][:2] == (0.5, 1)
    assert progress[1][0] > 0.5


@pytest.mark.parametrize("mode", ["auto", pytest.param("legacy", marks=pytest.mark.real)])
async def test_server_over_stdio_answers_sdk_client(tools_file, mode):
    arguments = [*SERVER_COMMAND[1:], tools_file, "--with", "code_interpreter"]
    parameters = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=SOURCE_ENV)
    async with mcp.Client(parameters, mode=mode) as client:
        await assert_server_behavior(client)


@pytest.mark.real
async def test_server_over_http_answers_sdk_client_and_rejects_foreign_origin(tools_file):
    with start_http_server(*SERVER_COMMAND, tools_file, "--with", "code_interpreter", "--port", "0") as url:
        async with mcp.Client(url) as client:
            await assert_server_behavior(client)
        for header in ({"Origin": "http://shop.example"}, {"Host": "shop.example"}):
            with pytest.raises(urllib.error.HTTPError, match=r"403|421"):
                urllib.request.urlopen(
                    urllib.request.Request(url, b"{}", {"Content-Type": "application/json"} | header)
                )
        with mcp_tools(url) as tools:
            records = run_calls(tools, call("order", size="small", cups=7), call("order", size="large", cups=1))
        assert [record.status for record in records] == ["unknown", "refused"]


def test_mcp_command_invalid_usage_is_explained(tools_file):
    with socket.create_server(("127.0.0.1", 0)) as occupied_socket:
        result = CliRunner().invoke(main, ["mcp", tools_file, "--port", str(occupied_socket.getsockname()[1])])
    assert (result.exit_code, "Choose another --port" in result.output) == (2, True)
    assert "Give a tools file" in CliRunner().invoke(main, ["mcp"]).output


FILES_SOURCE = """
from callwright import File, tool

def get_invoice() -> dict:
    return {"photo": File(b"\\x89PNG photo", "image/png"), "pdf": File(b"%PDF invoice", "application/pdf", "a/b 1.pdf")}

@tool(enabled=lambda ctx: False)
def delete_invoice(): ...
"""


def test_server_sends_files_and_hides_disabled_tool(tmp_path):
    (tmp_path / "invoices.py").write_text(FILES_SOURCE)
    with mcp_tools([*SERVER_COMMAND, tmp_path / "invoices.py"], env=SOURCE_ENV) as tools:
        [record] = run_calls(tools, call("get_invoice"))
    assert [tool.name for tool in tools] == ["get_invoice"]
    assert record.files == (File(b"\x89PNG photo", "image/png"), File(b"%PDF invoice", "application/pdf", "a/b 1.pdf"))


def test_mcp_command_external_tool_is_rejected(tmp_path):
    (tmp_path / "located.py").write_text("import callwright\n@callwright.tool(external=True)\ndef get_location(): ...")
    process = subprocess.run([*SERVER_COMMAND, tmp_path / "located.py"], input="", capture_output=True, text=True)
    assert (process.returncode, "cannot be served" in process.stderr) == (2, True)


SLOW_WRITES_SOURCE = """
import asyncio, time

def bake_sync():
    print("started", flush=True)
    time.sleep(0.3)
    return "Baked."

async def bake_async():
    print("started", flush=True)
    await asyncio.sleep(0.3)
    return "Baked."
"""


@pytest.mark.real
@pytest.mark.parametrize("name", ["bake_sync", "bake_async"])
@pytest.mark.parametrize(("signal_number", "exit_code"), [(None, 0), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_server_shutdown_waits_for_running_write(tmp_path, name, signal_number, exit_code):
    (tmp_path / "bakery.py").write_text(SLOW_WRITES_SOURCE)
    initialize_params = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*SERVER_COMMAND, tmp_path / "bakery.py"], text=True, **pipes) as server:

        def send_message(**message):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)

        send_message(id=1, method="initialize", params=initialize_params)
        server.stdout.readline()
        send_message(method="notifications/initialized")
        send_message(id=2, method="tools/call", params={"name": name})
        assert server.stderr.readline() == "started\n"
        if signal_number:
            server.send_signal(signal_number)
        else:
            server.stdin.close()
        assert (server.wait(20), server.stderr.read()) == (exit_code, "")
        assert "Baked." in server.stdout.read()
