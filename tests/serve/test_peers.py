"""Third-party clients complete a tool exchange through the gateway, with a scripted and a real model.

They need `pip install -r tests/serve/peers/requirements.txt`, here or for the Python that
CALLWRIGHT_TEST_PEERS_PYTHON names, and `npm install openai`, with its node_modules in NODE_PATH.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from callwright import Model
from callwright.testing import ScriptedModel, call
from tests.support.app_server import API_KEY

pytestmark = pytest.mark.real

INTERPRETERS = {".cjs": "node", ".py": os.environ.get("CALLWRIGHT_TEST_PEERS_PYTHON", sys.executable)}
PEERS_DIRECTORY = Path(__file__).parent / "peers"
NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def create_real_model():
    base_url = os.environ.get("CALLWRIGHT_TEST_MODEL_URL")
    if base_url:
        return Model("smollm2", base_url=base_url, api_key=os.environ.get("CALLWRIGHT_TEST_MODEL_KEY"))
    return Model("local")


@pytest.mark.parametrize("mode", ["whole", "streamed"])
@pytest.mark.parametrize("script_name", sorted(path.name for path in PEERS_DIRECTORY.glob("with_*")))
def test_client_completes_tool_exchange(serve_agent, script_name, mode):
    model = ScriptedModel(call("get_temperature", city="Warsaw"), "It is 17 degrees.")
    check_tool_exchange(serve_agent(model), script_name, mode)
    assert "17 degrees" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("script_name", "mode"),
    [
        ("with_anthropic.py", "streamed"),
        ("with_langchain.py", "streamed"),
        ("with_openai.cjs", "streamed"),
        ("with_openai.py", "whole"),
        ("with_pydantic_ai.py", "whole"),
    ],
)
def test_client_completes_tool_exchange_with_local_model(serve_agent, script_name, mode):
    check_tool_exchange(serve_agent(create_real_model()), script_name, mode)


def check_tool_exchange(server, script_name, mode):
    script = PEERS_DIRECTORY / script_name
    variables = NO_TELEMETRY | {
        "OPENAI_BASE_URL": f"{server.origin}/v1",
        "OPENAI_API_KEY": API_KEY,
        "ANTHROPIC_BASE_URL": server.origin,
        "ANTHROPIC_API_KEY": API_KEY,
    }
    command = [INTERPRETERS[script.suffix], script, "What is the temperature in Warsaw?", mode]
    process = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stderr
    call_line, answer = process.stdout.split("\n", 1)
    assert call_line == "called with Warsaw"
    assert "17" in answer and "called with" not in answer
