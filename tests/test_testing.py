"""`RecordedModel`."""

import pytest

from callwright import Agent, tool
from callwright.errors import AuthError, ConfigError
from callwright.testing import RecordedModel
from tests.support.loopback import (
    ScriptedResponse,
    build_completion,
    build_stream,
    build_tool_call,
)


def test_recorded_model_replays_offline(start_server, tmp_path):
    path, greet = tmp_path / "tape.jsonl", tool(lambda name: f"Hi {name}", name="greet")
    server = start_server(
        build_completion(calls=[build_tool_call("greet", {"name": "Ada"}, id="")]),
        build_stream("Key sk-secret ", "seen."),
    )

    def run_recorded(prompt, **options):
        return Agent(RecordedModel(path, "groq:m", **options), [greet]).run(prompt)

    run_recorded("go", base_url=server.url, api_key="sk-secret")
    assert "sk-secret" not in path.read_text()
    assert run_recorded("go").calls[0].result == "Hi Ada"
    assert len(server.received) == 2
    with pytest.raises(ConfigError, match="record it again"):
        run_recorded("something else")


def test_recorded_model_skips_auth_failure(start_server, tmp_path):
    path, server = (
        tmp_path / "tape.jsonl",
        start_server(ScriptedResponse({"error": "no"}, status=401), build_completion("Hi.")),
    )

    def run_recorded():
        return Agent(RecordedModel(path, "m", base_url=server.url)).run("go").text

    with pytest.raises(AuthError):
        run_recorded()
    assert (run_recorded(), run_recorded(), len(server.received)) == ("Hi.", "Hi.", 2)
    path.write_text(path.read_text().replace("200", "null"))
    with pytest.raises(ConfigError, match="not a recording"):
        run_recorded()
