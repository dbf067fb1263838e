"""Detection of llama.cpp, and the coach that follows from it."""

import pytest

from callwright import Agent
from callwright.errors import ConfigError
from callwright.models.coaching import LEVERS, Constraint
from tests.support.coached_server import PROPS
from tests.support.loopback import ScriptedResponse, build_completion, build_tool_call
from tests.support.recording_tools import create_recording_tools

DONE = build_completion("Done.")


@pytest.mark.parametrize("has_prefix", [False, True])
@pytest.mark.parametrize("supports_tools", [False, True])
def test_llamacpp_template_without_tools_is_prompted(start_server, has_prefix, supports_tools):
    def respond_as_llamacpp(request):
        if request.method == "GET":
            body = {"chat_template": "<|start_header_id|>", "chat_template_caps": {"supports_tools": supports_tools}}
        elif len(request.json["messages"]) > 2:
            body = DONE
        elif "tools" in request.json:
            body = (
                build_completion(calls=[build_tool_call("get_time", {})])
                if supports_tools
                else build_completion("I have no clock.")
            )
        else:
            body = build_completion('{"name": "get_time", "parameters": {}}')
        return ScriptedResponse(body, headers={"server": "llama.cpp"})

    server = start_server(respond_as_llamacpp)
    executed_calls = []
    assert (
        Agent(server.model("llamacpp:m" if has_prefix else "m"), create_recording_tools(executed_calls))
        .run("Time?")
        .text
        == "Done."
    )
    assert (executed_calls, "tools" in server.bodies[-1]) == ([("get_time", {})], supports_tools)
    assert [request.path for request in server.received if request.method == "GET"] == ["/props"]


def test_llamacpp_detected_during_request_restarts_step_with_coach(start_server):
    def respond_as_llamacpp(request):
        body = PROPS if request.method == "GET" else DONE
        return ScriptedResponse(body, headers={"server": "llama.cpp"})

    server = start_server(respond_as_llamacpp)
    model = server.model()
    Agent(model, create_recording_tools([])).run("What time is it?")
    assert model.profile.name == "llamacpp"
    assert "tools" in server.bodies[0]
    assert "grammar" in server.bodies[1]


@pytest.mark.parametrize("body", [{}, [], "<html>", {"chat_template": "", "chat_template_caps": None}])
async def test_probe_invalid_properties_change_nothing(start_server, body):
    model = start_server(body).model()
    await model.detect_server_capabilities()
    assert (model.profile.name, model.dialect) == ("custom", None)


async def test_probe_loading_server_is_repeated(start_server):
    server = start_server(ScriptedResponse({}, 503), PROPS | {"default_generation_settings": {"n_ctx": 4096}})
    model = server.model("llamacpp:m")
    for _ in range(3):
        await model.prepare()
    assert len(server.received) == 2
    assert model.capabilities.context_window_tokens == 4096


@pytest.mark.parametrize("coach", [None, Constraint()])
async def test_coach_assigned_before_detection_is_kept(start_server, coach):
    model = start_server(PROPS).model("llamacpp:m")
    model.coach = coach
    await model.prepare()
    assert model.coach is coach


async def test_disable_levers_removes_only_the_named_levers(start_server):
    model = start_server(PROPS).model("llamacpp:m")
    with pytest.raises(ConfigError, match="no coach"):
        model.disable_levers("totals")
    await model.prepare()
    model.disable_levers("totals,chains")
    assert model.coach.levers == LEVERS.keys() - {"totals", "chains"}
    with pytest.raises(ConfigError, match="unknown_name"):
        model.disable_levers("unknown_name")


async def test_probe_router_requests_properties_of_named_model(start_server):
    server = start_server({"role": "router"}, PROPS | {"default_generation_settings": {"n_ctx": 8192}})
    model = server.model("llamacpp:org/m:Q4")
    await model.prepare()
    assert [request.path for request in server.received] == ["/props", "/props?model=org/m:Q4"]
    assert (model.capabilities.context_window_tokens, model.dialect.name) == (8192, "smollm2")


async def test_probe_template_that_drops_calls_is_prompted(start_server):
    features = {"supports_tools": True, "supports_tool_calls": False}
    model = start_server({"chat_template": "<tool_call>", "chat_template_caps": features}).model("llamacpp:m")
    await model.prepare()
    assert model.dialect.name == "hermes"


async def test_probe_smollm3_selects_no_coach(start_server):
    template = '{{- "You are a helpful AI assistant named SmolLM, trained by Hugging Face.\\n\\n" -}}<|im_end|>'
    model = start_server({"model_alias": "SmolLM3-3B", "chat_template": template}).model("llamacpp:m")
    await model.prepare()
    assert model.coach is None
