"""Interpreter runs, and MCP calls beside the bare SDK's. Run: python -m benchmarks.toolkit

Times are wall-clock medians, since the work spans processes. Variants are interleaved, so load affects them equally.
"""

import asyncio
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

lazy import mcp

from callwright import Agent, Context
from callwright.testing import ScriptedModel, call
from callwright.toolkit import code_interpreter
lazy from callwright.toolkit import mcp_tools

TOOL_SOURCE = "async def add(a: int, b: int) -> int:\n    return a + b\n"
SDK_SERVER_SOURCE = f"""{TOOL_SOURCE}
from mcp.server import MCPServer
from mcp.types import ToolAnnotations
server = MCPServer(log_level="ERROR")
server.add_tool(add, annotations=ToolAnnotations(read_only_hint=True))
server.run()
"""


def time_run(interpreter, snippet_count):
    """Return the milliseconds of each snippet in one run, and of the whole run."""
    model = ScriptedModel(*[call("code_interpreter", code="math.sqrt(23131231)")] * snippet_count, "Done.")
    start_time = time.perf_counter()
    records = Agent(model, [interpreter]).run("Go.").calls
    elapsed = time.perf_counter() - start_time
    assert all(record.content.startswith("4809.49") for record in records)
    return [record.seconds * 1000 for record in records], elapsed * 1000


def time_first_run(backend):
    start_time = time.perf_counter()
    time_run(code_interpreter(backend=backend), 1)
    print((time.perf_counter() - start_time) * 1000)


def benchmark_interpreters():
    print("back end: first run in a process / a later run / more code in the same run (ms)")
    backends = ["monty"]
    if shutil.which("bwrap"):
        backends.append("cpython")
    for backend in backends:
        command = [sys.executable, "-m", "benchmarks.toolkit", backend]
        first_run_ms = statistics.median(float(subprocess.check_output(command)) for _ in range(7))
        interpreter = code_interpreter(backend=backend)
        later_run_ms = statistics.median(time_run(interpreter, 1)[1] for _ in range(41))
        later_snippet_ms = statistics.median(ms for _ in range(5) for ms in time_run(interpreter, 20)[0][1:])
        print(f"  {backend}: {first_run_ms:.0f} / {later_run_ms:.2f} / {later_snippet_ms:.2f}")


async def compare_variants(variants, round_count=1000):
    durations_by_name = {name: [] for name in variants}
    for _ in range(round_count):
        for name, send_call in variants.items():
            start_time = time.perf_counter()
            await send_call()
            durations_by_name[name].append(time.perf_counter() - start_time)
    for name, durations in durations_by_name.items():
        print(f"  {name}: {statistics.median(durations) * 1000:.2f}")


def create_sdk_client(*arguments):
    return mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=list(arguments)))


async def call_with_sdk_client(client):
    assert (await client.call_tool("add", {"a": 1, "b": 2})).content[0].text == "3"


async def call_with_our_client(tool):
    _, arguments = tool.check({"a": 1, "b": 2})
    assert await tool.function(Context(None), **arguments) == 3


async def benchmark_mcp_calls(directory):
    tools_path = directory / "add.py"
    tools_path.write_text(TOOL_SOURCE)
    print("one MCP call over stdio (ms)")
    async with (
        create_sdk_client("-c", SDK_SERVER_SOURCE) as client_of_sdk_server,
        create_sdk_client("-m", "callwright", "mcp", str(tools_path)) as client_of_our_server,
        mcp_tools([sys.executable, "-c", SDK_SERVER_SOURCE], trust_hints=True) as (add_tool,),
    ):
        await compare_variants(
            {
                "SDK client, SDK server": lambda: call_with_sdk_client(client_of_sdk_server),
                "our client, SDK server": lambda: call_with_our_client(add_tool),
                "SDK client, our server": lambda: call_with_sdk_client(client_of_our_server),
            }
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        time_first_run(sys.argv[1])
    else:
        benchmark_interpreters()
        with tempfile.TemporaryDirectory() as directory:
            asyncio.run(benchmark_mcp_calls(Path(directory)))
