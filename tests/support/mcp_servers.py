"""Starting MCP servers, and calling their tools."""

import contextlib
import subprocess
import sys
from pathlib import Path

import callwright
from callwright import Agent
from callwright.testing import ScriptedModel

SDK_SERVER_COMMAND = [sys.executable, Path(__file__).with_name("mcp_sdk_server.py")]
# The SDK does not pass PYTHONPATH on, and a served file must run on the source under test.
SOURCE_ENV = {"PYTHONPATH": str(Path(callwright.__file__).parents[1])}


def run_calls(tools, *calls, **options):
    return Agent(ScriptedModel(*calls, "Done."), tools, **options).run("Go.").calls


@contextlib.contextmanager
def start_http_server(*command):
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stderr if "http://" in line).split()[-1]
        finally:
            process.kill()
