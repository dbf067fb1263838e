"""Moving a turn to a model's fallback."""

import pytest

from callwright import Agent, Model, errors
from callwright.events import Retrying, TextDelta
from callwright.models import model as model_module
from callwright.testing import RecordedModel, ScriptedModel, call
from tests.support.loopback import ScriptedResponse, build_chunk, build_completion, build_tool_call
from tests.support.protocol_responses import (
    build_anthropic_body,
    build_call_item,
    build_message_item,
    build_reasoning_item,
    build_responses_body,
    build_thinking_block,
    build_tool_use_block,
    create_responder,
)
from tests.support.provider_mocks import build_error_response, create_hosted_model, create_validating_handler, run_turn
from tests.support.recording_tools import ORDER, create_recording_tools
from tests.support.request_validators import (
    create_chat_validator,
    validate_anthropic_request,
    validate_responses_request,
)

OUTAGE = errors.TransportError("No connection.")
OVERLOADED = ScriptedResponse("Overloaded", 529)
CALL_RESPONSES = {
    "openai": create_responder(build_responses_body(build_reasoning_item(), build_call_item("place_order", ORDER))),
    "anthropic": create_responder(
        build_anthropic_body(build_thinking_block(), build_tool_use_block("place_order", ORDER))
    ),
    "deepseek": build_completion(
        calls=[build_tool_call("place_order", ORDER, "functions.a:0")], reasoning_content="sealed"
    ),
}
ANSWER_HANDLERS = {
    "openai": (validate_responses_request, create_responder(build_responses_body(build_message_item("Done.")))),
    "anthropic": (validate_anthropic_request, create_responder(build_anthropic_body("Done."))),
    "mistral": (create_chat_validator("mistral"), build_completion("Done.")),
    "gemini": (create_chat_validator("gemini"), build_completion("Done.")),
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("first", "second"), [(first, second) for first in CALL_RESPONSES for second in ANSWER_HANDLERS if first != second]
)
def test_fallback_mid_turn_across_protocols_runs_write_once(start_server, stream, first, second):
    first_server = start_server(create_validating_handler(lambda body: None, CALL_RESPONSES[first], OVERLOADED))
    second_server = start_server(create_validating_handler(*ANSWER_HANDLERS[second]))
    fallback = create_hosted_model(second_server, f"{second}:b")
    model = create_hosted_model(first_server, f"{first}:a", retries=0, fallback=fallback)
    executed_calls = []
    result = run_turn(Agent(model, create_recording_tools(executed_calls)), stream)
    assert (result.text, executed_calls) == ("Done.", [("place_order", ORDER)])
    assert [step.model for step in result.usage.steps] == [f"{first}:a", f"{second}:b"]
    (request,) = second_server.received
    assert b"sealed" not in request.raw
    assert b"signed" not in request.raw


@pytest.mark.parametrize(
    ("failure", "request_count"),
    [
        (OVERLOADED, 3),
        (ScriptedResponse("Busy", 503, {"x-should-retry": "false"}), 1),
        (ScriptedResponse("Later", 429, {"retry-after": "0"}), 3),
        (ScriptedResponse("Later", 429, {"retry-after": "60"}), 1),
        (build_error_response("Pay.", 429, code="insufficient_quota"), 1),
        (build_error_response("Request too large for m on tokens per min", 429), 1),
    ],
)
def test_fallback_follows_short_retries(start_server, failure, request_count):
    server = start_server(failure)
    assert Agent(server.model(fallback=ScriptedModel("Done."))).run("Go.").text == "Done."
    assert len(server.received) == request_count


def test_fallback_after_retry_deadline_skips_retries(start_server, monkeypatch):
    monkeypatch.setattr(model_module, "_RETRY_SECONDS_BEFORE_FALLBACK", -1)
    server = start_server(OVERLOADED)
    assert Agent(server.model(fallback=ScriptedModel("Done."))).run("Go.").text == "Done."
    assert len(server.received) == 1


@pytest.mark.parametrize(
    "error",
    [errors.AuthError("No.", status=401), errors.ContentFilterError("No."), errors.ModelError("No.", status=400)],
)
def test_fallback_other_errors_raise(error):
    fallback = ScriptedModel("Done.")
    with pytest.raises(type(error)):
        Agent(ScriptedModel(error, fallback=fallback)).run("Go.")
    assert fallback.requests == []


def test_fallback_lasts_until_end_of_turn(tmp_path):
    model = ScriptedModel(OUTAGE, "First.", fallback=ScriptedModel(call("get_time"), "Second."))
    chat = Agent(model, create_recording_tools([]), store=tmp_path / "chats.db").conversation("c", owner="o")
    assert [chat.run("Go.").text, chat.run("Again.").text] == ["Second.", "First."]


def test_fallback_list_is_tried_in_order_and_left_unchanged():
    nested = ScriptedModel(OUTAGE)
    second = ScriptedModel(OUTAGE, fallback=nested)
    model = ScriptedModel(OUTAGE, fallback=[second, ScriptedModel("Done.")])
    assert Agent(model).run("Go.").text == "Done."
    assert (len(second.requests), len(nested.requests), second.fallback, nested.fallback) == (1, 1, nested, None)


def test_fallback_all_failed_raises_last_error_with_context():
    with pytest.raises(errors.QuotaError) as caught:
        Agent(ScriptedModel(OUTAGE, fallback=ScriptedModel(errors.QuotaError("Pay.")))).run("Go.")
    assert caught.value.__context__ is OUTAGE


def test_fallback_after_streamed_text_emits_retrying(start_server):
    server = start_server(ScriptedResponse([build_chunk({"content": "Half an ans"})], chunked=True))
    events = list(Agent(server.model(fallback=ScriptedModel("Done."))).stream("Go."))
    shown = [getattr(event, "text", None) for event in events if isinstance(event, TextDelta | Retrying)]
    assert (shown, events[-1].result.text) == (["Half an ans", None, "Done."], "Done.")


def test_fallback_uses_own_settings_with_overrides():
    fallback = ScriptedModel("Done.", settings={"top_p": 0.5, "seed": 1})
    model = ScriptedModel(OUTAGE, settings={"reasoning_effort": "high", "temperature": 0}, fallback=fallback)
    Agent(model, settings={"temperature": 0}).run("Go.", settings={"seed": 2})
    (body,) = fallback.requests
    assert [body.get(name) for name in ("reasoning_effort", "top_p", "temperature", "seed")] == [None, 0.5, 0, 2]


def test_fallback_uses_own_window_and_tool_limit():
    fallback = ScriptedModel("Done.", window=2000)
    fallback.capabilities.record_tool_limit(2)
    model = ScriptedModel(OUTAGE, fallback=fallback)
    history = [{"role": role, "content": "word " * 60} for _ in range(20) for role in ("user", "assistant")]
    Agent(model, create_recording_tools([])).run("Go.", history=history)
    assert len(fallback.requests[0]["messages"]) < len(model.requests[0]["messages"]) == 41
    assert len(fallback.requests[0]["tools"]) <= 2 < len(model.requests[0]["tools"])


def test_fallback_without_enforced_tool_choice_is_corrected():
    fallback = ScriptedModel(
        "No call.", '<tool_call>{"name": "get_time", "arguments": {}}</tool_call>', "Done.", dialect="hermes"
    )
    executed_calls = []
    agent = Agent(
        ScriptedModel(OUTAGE, fallback=fallback), create_recording_tools(executed_calls), tool_choice="required"
    )
    assert (agent.run("Go.").text, executed_calls) == ("Done.", [("get_time", {})])


def test_fallback_usage_includes_failed_model(start_server):
    model = start_server(build_completion("")).model(fallback=start_server(build_completion("Done.")).model("b"))
    steps = Agent(model).run("Go.").usage.steps
    assert [(step.model, step.total_tokens) for step in steps] == [("custom:test-model", 45), ("custom:b", 15)]


def test_fallback_names_build_models():
    model = Model("ollama:a", fallback=["vllm:b", "ollama:c"])
    assert [model.fallback.label, model.fallback.fallback.label] == ["vllm:b", "ollama:c"]


def test_fallback_invalid_value_raises_config_error(tmp_path):
    with pytest.raises(errors.ConfigError, match="fallback must be"):
        Model("ollama:a", fallback=[3])
    with pytest.raises(errors.ConfigError, match="headers="):
        Model("ollama:a", fallback=Model("ollama:b", settings={"extra_headers": {"X-Key": "secret"}}))
    with pytest.raises(errors.ConfigError, match="no fallback"):
        RecordedModel(tmp_path / "recording.jsonl", "ollama:a", fallback="ollama:b")
