import json
import zlib

import pytest

from callwright import Agent, Tool
from callwright.errors import QuotaError, ReplyError
from tests.data.foreign_history import FOREIGN_HISTORY
from tests.support.protocol_responses import (
    build_anthropic_body,
    build_anthropic_events,
    build_thinking_block,
    build_tool_use_block,
    create_responder,
)
from tests.support.provider_mocks import (
    build_error_response,
    build_sse_response,
    create_hosted_model,
    create_validating_handler,
    run_turn,
)
from tests.support.recording_tools import ORDER, create_recording_tools
from tests.support.request_validators import assert_rule, validate_anthropic_request

with_and_without_streaming = pytest.mark.parametrize("stream", [False, True])
FINAL_RESPONSE = build_anthropic_body("Done.")
CALL_RESPONSE = build_anthropic_body(
    build_thinking_block(text=""),
    {"type": "redacted_thinking", "data": "sealed"},
    "One moment.",
    build_tool_use_block("place_order", ORDER),
    build_thinking_block("signed-2"),
    build_tool_use_block("get_time", {}, "toolu_2"),
)


@pytest.fixture
def start_agent(start_server):
    def start_with_responses(*responses, validate_request=validate_anthropic_request, **options):
        executed_calls = []
        server = start_server(
            create_validating_handler(
                validate_request,
                *(create_responder(body) if type(body) is dict else body for body in (*responses, FINAL_RESPONSE)),
            )
        )
        return (
            Agent(create_hosted_model(server, "anthropic:claude", **options), create_recording_tools(executed_calls)),
            server,
            executed_calls,
        )

    return start_with_responses


def test_fixtures_match_sdk_types():
    from anthropic.types import Message, RawMessageStreamEvent
    from pydantic import TypeAdapter

    assert len(Message.model_validate(CALL_RESPONSE).content) == 6
    assert (
        TypeAdapter(list[RawMessageStreamEvent]).validate_python(build_anthropic_events(CALL_RESPONSE))[-1].type
        == "message_stop"
    )


@with_and_without_streaming
def test_content_blocks_are_resent_unchanged_and_in_order(start_agent, stream):
    agent, server, executed_calls = start_agent(CALL_RESPONSE)
    result = run_turn(agent, stream)
    run_turn(agent, stream, "Thanks.", history=json.loads(json.dumps(result.messages)))

    assert executed_calls == [("place_order", ORDER), ("get_time", {})]
    assert (result.usage.input_tokens, result.usage.cached_tokens, result.usage.output_tokens) == (20, 8, 10)
    assert server.bodies[1]["messages"][1]["content"] == CALL_RESPONSE["content"]
    assert server.bodies[2]["messages"][:3] == server.bodies[1]["messages"]
    assert agent.model.transport.urls[0] == "https://api.anthropic.com/v1/messages"
    headers = server.received[0].headers
    assert (headers["x-api-key"], headers["anthropic-version"]) == ("test-key", "2026-10-21")


def test_settings_are_translated_to_anthropic_names(start_agent):
    settings = {"stop": "END", "parallel_tool_calls": False, "reasoning_effort": "low", "max_tokens": 99}
    agent, server, _ = start_agent(settings=settings)
    agent.run("Go.")
    body = server.bodies[0]
    assert (body["stop_sequences"], body["output_config"], body["max_tokens"]) == (["END"], {"effort": "low"}, 99)
    assert body["tool_choice"] == {"type": "auto", "disable_parallel_tool_use": True}


def test_foreign_history_is_encoded_validly(start_agent):
    agent, server, _ = start_agent()
    assert agent.run("Go.", history=FOREIGN_HISTORY).text == "Done."
    assert server.bodies[0]["system"][0]["text"] == "Be brief."
    assert server.bodies[0]["messages"][-1]["content"][0]["text"] == "<system>Be kind.</system>"
    assert b"foreign" not in server.received[0].raw


@with_and_without_streaming
def test_duplicate_call_id_is_replaced_and_error_result_is_flagged(start_agent, stream):
    agent, server, executed_calls = start_agent(
        build_anthropic_body(
            build_thinking_block(), " ", build_tool_use_block("get_time", {}), build_tool_use_block("get_orders", {})
        )
    )
    run_turn(agent, stream)
    assert executed_calls == [("get_time", {})]
    assert [block.get("is_error") for block in server.bodies[1]["messages"][2]["content"]] == [None, True]


@with_and_without_streaming
def test_text_call_is_removed_from_resent_text(start_agent, stream):
    agent, server, executed_calls = start_agent(
        build_anthropic_body(build_thinking_block(), 'Sure.\n<tool_call>{"name": "get_time"}</tool_call>')
    )
    assert [record.status for record in run_turn(agent, stream).calls] == ["refused"]  # held, as a write beside prose
    thinking_block, text, call = server.bodies[1]["messages"][1]["content"]
    assert (thinking_block, text["text"].strip(), call["name"], len(executed_calls)) == (
        build_thinking_block(),
        "Sure.",
        "get_time",
        0,
    )


@with_and_without_streaming
@pytest.mark.parametrize("stop", ["max_tokens", "model_context_window_exceeded"])
def test_truncated_response_rejects_last_call_even_if_valid(start_agent, stream, stop):
    agent, _, executed_calls = start_agent(
        build_anthropic_body(
            build_tool_use_block("get_time", {}), build_tool_use_block("place_order", ORDER, "toolu_2"), stop=stop
        )
    )
    assert [call.status for call in run_turn(agent, stream).calls] == ["ok", "refused"]
    assert executed_calls == [("get_time", {})]


@with_and_without_streaming
def test_thinking_without_signature_is_not_resent(start_agent, stream):
    agent, server, _ = start_agent(
        build_anthropic_body(build_thinking_block(), "So", build_thinking_block(""), stop="max_tokens")
    )
    agent.run("Go on.", history=run_turn(agent, stream).messages)
    assert server.bodies[1]["messages"][1]["content"] == [build_thinking_block(), {"type": "text", "text": "So"}]


@with_and_without_streaming
def test_refusal_executes_no_call(start_agent, stream):
    details = {"type": "refusal", "explanation": "Not this."}
    agent, _, executed_calls = start_agent(
        build_anthropic_body(
            build_thinking_block(), build_tool_use_block("get_time", {}), stop="refusal", stop_details=details
        )
    )
    result = run_turn(agent, stream)
    assert (result.text, result.stop_reason, executed_calls) == ("Not this.", "refusal", [])
    assert agent.run("Why?", history=result.messages).text == "Done."


@with_and_without_streaming
def test_schema_enforcement_failure_is_retried(start_agent, stream):
    agent, server, executed_calls = start_agent(
        build_anthropic_body(build_tool_use_block("place_order", ORDER), stop="schema_enforcement_failed")
    )
    assert (run_turn(agent, stream).text, executed_calls) == ("Done.", [])
    assert server.bodies[0] == server.bodies[1]


@with_and_without_streaming
def test_paused_response_is_continued(start_agent, stream):
    paused = build_anthropic_body(build_thinking_block(), "So far, ", stop="pause_turn")
    agent, server, executed_calls = start_agent(
        paused, build_anthropic_body("so good.", build_tool_use_block("get_time", {}))
    )
    result = run_turn(agent, stream)
    assert server.bodies[1]["messages"][-1] == {"role": "assistant", "content": paused["content"]}
    assert (result.messages[1].text, result.usage.requests, len(executed_calls)) == ("So far, so good.", 3, 1)
    assert server.bodies[2]["messages"][1]["content"][0] == build_thinking_block()
    with pytest.raises(ReplyError, match="paused"):
        run_turn(start_agent(*[paused] * 9)[0], stream)


def test_stream_error_or_disconnect_is_retried(start_agent):
    events = build_anthropic_events(build_anthropic_body(build_tool_use_block("place_order", ORDER)))
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    agent, _, executed_calls = start_agent(
        build_sse_response([*events[:-2], {"type": "ping"}, overloaded]), build_sse_response(events[:-2])
    )
    assert (run_turn(agent, True).text, executed_calls) == ("Done.", [])


def test_stream_without_message_stop_completes_on_stop_reason(start_agent):
    agent, _, executed_calls = start_agent(build_sse_response(build_anthropic_events(CALL_RESPONSE)[:-1]))
    run_turn(agent, True)
    assert len(executed_calls) == 2


@pytest.mark.parametrize(
    "response",
    [
        build_error_response("Your credit balance is too low."),
        build_error_response(
            "Limit.", 429, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}
        ),
    ],
)
def test_quota_error_is_not_retried(start_agent, response):
    with pytest.raises(QuotaError):
        start_agent(response)[0].run("Go.")


def test_rejected_tool_choice_becomes_instruction(start_agent):
    def validate_request(body):
        validate_anthropic_request(body)
        assert_rule(
            body.get("tool_choice", {}).get("type") not in ("any", "tool"), 'tool_choice: "tool" is not supported'
        )

    agent, server, executed_calls = start_agent(
        build_anthropic_body("No."),
        build_anthropic_body(build_tool_use_block("get_time", {})),
        validate_request=validate_request,
    )
    assert agent.run("Go.", tool_choice="get_time").text == "Done."
    assert executed_calls == [("get_time", {})]
    assert ["tool_choice" in body for body in server.bodies] == [True, False, False, False]
    assert server.bodies[1]["messages"][0]["content"][1]["text"] == "Call get_time now."


def compute_signature(body, end=None):
    return str(zlib.crc32(json.dumps([body.get("system"), body["tools"], body["messages"][:end]]).encode()))


def validate_signatures(body):
    validate_anthropic_request(body)
    for index, turn in enumerate(body["messages"]):
        for block in turn["content"]:
            valid = block.get("signature") in (None, compute_signature(body, index))
            assert_rule(valid, f"messages.{index}.content.0: Invalid `signature` in `thinking` block")


def build_signed_response(body):
    return build_anthropic_body(build_thinking_block(compute_signature(body)), "Noted. " * 150)


def test_history_truncation_drops_only_moved_thinking(start_agent):
    agent, server, _ = start_agent(*[build_signed_response] * 12, validate_request=validate_signatures, window=3000)
    history = None
    for _ in range(12):
        history = agent.run("More.", history=history).messages
    assert len(server.bodies) == 12
    trimmed = [body for turn, body in enumerate(server.bodies) if len(body["messages"]) < 2 * turn]
    assert any("signature" in str(body) for body in trimmed)


def test_changed_instructions_cause_one_rejected_request(start_agent):
    agent, server, _ = start_agent(*[build_signed_response] * 3, validate_request=validate_signatures)
    history = agent.run("One.").messages
    agent.instructions = "Today is Monday."
    agent.run("Three.", history=agent.run("Two.", history=history).messages)
    assert [request.raw.count(b'"signature"') for request in server.received] == [0, 1, 0, 1]


@pytest.mark.parametrize(("shape", "strict"), [("required", 20), ("optional", 12), ("union", 8)])
def test_strict_tools_stay_within_request_limits(start_agent, shape, strict):
    value = {"anyOf": [{"type": "string"}, {"type": "integer"}]} if shape == "union" else {"type": "string"}
    schema = {"properties": {"a": value, "b": value}, "required": [] if shape == "optional" else ["a", "b"]}
    agent, server, _ = start_agent()
    Agent(agent.model, [Tool.from_schema({"name": f"t{n}", "parameters": schema}, print) for n in range(30)]).run("Go.")
    assert [tool.get("strict", False) for tool in server.bodies[0]["tools"]] == [n < strict for n in range(30)]
