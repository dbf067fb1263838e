import json

import pytest

from callwright import Agent
from callwright.errors import ContentFilterError, ModelError, QuotaError, TransportError
from callwright.events import ReasoningDelta, TextDelta
from tests.data.foreign_history import FOREIGN_HISTORY
from tests.support.loopback import ScriptedResponse
from tests.support.protocol_responses import (
    build_call_item,
    build_message_item,
    build_reasoning_item,
    build_responses_body,
    build_responses_events,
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
from tests.support.request_validators import validate_responses_request

with_and_without_streaming = pytest.mark.parametrize("stream", [False, True])
FINAL_RESPONSE = build_responses_body(build_reasoning_item("9"), build_message_item("Done.", "9"))
CALL_RESPONSE = build_responses_body(
    build_reasoning_item(), build_message_item("One moment.", phase="commentary"), build_call_item("place_order", ORDER)
)


@pytest.fixture
def start_agent(start_server):
    def start_with_responses(*responses, **options):
        executed_calls = []
        server = start_server(
            create_validating_handler(
                validate_responses_request,
                *(create_responder(body) if type(body) is dict else body for body in (*responses, FINAL_RESPONSE)),
            )
        )
        return (
            Agent(
                create_hosted_model(server, "openai:gpt", **options),
                create_recording_tools(executed_calls),
                instructions="Sell.",
            ),
            server,
            executed_calls,
        )

    return start_with_responses


def test_fixtures_match_sdk_types():
    from openai.types import responses as sdk

    event_classes = {
        "response.created": sdk.ResponseCreatedEvent,
        "response.output_item.added": sdk.ResponseOutputItemAddedEvent,
        "response.output_item.done": sdk.ResponseOutputItemDoneEvent,
        "response.output_text.delta": sdk.ResponseTextDeltaEvent,
        "response.reasoning_summary_text.delta": sdk.ResponseReasoningSummaryTextDeltaEvent,
        "response.function_call_arguments.delta": sdk.ResponseFunctionCallArgumentsDeltaEvent,
        "response.completed": sdk.ResponseCompletedEvent,
    }
    events = [event_classes[event["type"]].model_validate(event) for event in build_responses_events(CALL_RESPONSE)]
    assert events[-1].response.output_text == "One moment."


def test_validator_rejects_fields_unknown_to_sdk():
    with pytest.raises(AssertionError, match="SDK"):
        validate_responses_request(
            {"model": "m", "store": False, "input": [{"type": "message", "role": "user", "text": "x"}]}
        )


@with_and_without_streaming
def test_output_items_are_resent_unchanged_and_in_order(start_agent, stream):
    agent, server, executed_calls = start_agent(CALL_RESPONSE, settings={"max_tokens": 99, "reasoning_effort": "low"})
    result = run_turn(agent, stream)
    run_turn(agent, stream, "Thanks.", history=json.loads(json.dumps(result.messages)))

    assert executed_calls == [("place_order", ORDER)]
    assert (result.text, result.usage.cached_tokens, result.usage.reasoning_tokens) == ("Done.", 8, 4)
    assert agent.model.transport.urls[0] == "https://api.openai.com/v1/responses"
    body = server.bodies[-1]
    output = {"type": "function_call_output", "call_id": "call_1a", "output": "ok"}
    assert body["input"][1:-1] == [*CALL_RESPONSE["output"], output, *FINAL_RESPONSE["output"]]
    assert (body["instructions"], body["max_output_tokens"], body["reasoning"]) == ("Sell.", 99, {"effort": "low"})


def test_text_and_reasoning_are_streamed_once(start_agent):
    events = list(
        start_agent(
            build_responses_body(
                build_reasoning_item(), build_message_item("A", phase="commentary"), build_message_item("B", "2")
            )
        )[0].stream("Go.")
    )
    assert "".join(event.text for event in events if type(event) is TextDelta) == "A\n\nB"
    assert "".join(event.text for event in events if type(event) is ReasoningDelta) == "Let me see."


@with_and_without_streaming
def test_resent_items_match_repaired_and_renamed_calls(start_agent, stream):
    duplicate_id_call = build_call_item("functions.get_orders", "{'user': 'Bo'}", "1b", call_id="call_1a")
    agent, server, executed_calls = start_agent(
        build_responses_body(build_reasoning_item(), build_call_item("get_orders", {"user": "Al"}), duplicate_id_call)
    )
    run_turn(agent, stream)
    assert executed_calls == [("get_orders", {"user": "Al"}), ("get_orders", {"user": "Bo"})]
    sent = server.bodies[1]["input"][3]
    assert (sent["id"], sent["name"], sent["arguments"]) == ("fc_1b", "get_orders", '{"user":"Bo"}')


def test_dropped_call_drops_its_reasoning_item(start_agent):
    mixed = build_responses_body(
        build_reasoning_item(), build_call_item("get_orders", {}), build_call_item("get_time", {}, "1b")
    )
    agent, server, _ = start_agent(mixed, mixed)
    agent.run("Thanks.", history=agent.propose("Go.").messages)
    assert [item["type"] for item in server.bodies[-1]["input"]][-3:-1] == ["function_call", "function_call_output"]


@with_and_without_streaming
def test_text_call_is_removed_from_resent_text(start_agent, stream):
    agent, server, executed_calls = start_agent(
        build_responses_body(
            build_reasoning_item(), build_message_item('Sure.\n<tool_call>{"name": "get_time"}</tool_call>')
        )
    )
    [record] = run_turn(agent, stream).calls
    assert (record.name, record.status, executed_calls) == ("get_time", "refused", [])  # held, as a write beside prose
    assert "<tool_call>" not in server.received[1].raw.decode()
    assert server.bodies[1]["input"][2]["phase"] == "final_answer"


def test_foreign_history_is_encoded_validly(start_agent):
    agent, server, _ = start_agent()
    assert agent.run("Go.", history=FOREIGN_HISTORY).text == "Done."
    assert b"foreign" not in server.received[0].raw


@with_and_without_streaming
@pytest.mark.parametrize("arguments", ['{"user": "Al", "products": ["tea"', json.dumps(ORDER), ""])
def test_incomplete_call_is_not_executed(start_agent, stream, arguments):
    truncated_call = build_call_item("place_order", arguments, status="incomplete")
    details = {"reason": "max_output_tokens"}
    agent, _, executed_calls = start_agent(
        build_responses_body(build_reasoning_item(), truncated_call, status="incomplete", incomplete_details=details)
    )
    assert "output limit" in run_turn(agent, stream).calls[0].content
    assert executed_calls == []


@with_and_without_streaming
def test_refusal_becomes_answer(start_agent, stream):
    refused = build_message_item("") | {"content": [{"type": "refusal", "refusal": "I can't."}]}
    agent, _, executed_calls = start_agent(
        build_responses_body(build_reasoning_item(), refused, build_call_item("get_time", {}))
    )
    result = run_turn(agent, stream)
    assert (result.text, result.stop_reason, executed_calls) == ("I can't.", "refusal", [])
    assert agent.run("Why?", history=result.messages).text == "Done."


@with_and_without_streaming
@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, ContentFilterError),
        ({"status": "failed", "error": {"code": "bio_policy", "message": "No."}}, ContentFilterError),
        ({"status": "failed", "error": {"code": "insufficient_quota", "message": "No."}}, QuotaError),
        ({"status": "failed", "error": {"code": "invalid_prompt", "message": "No."}}, ModelError),
    ],
)
def test_failure_with_status_200_raises_typed_error(start_agent, stream, ending, error):
    agent, server, executed_calls = start_agent(build_responses_body(build_call_item("get_time", {}), **ending))
    with pytest.raises(error):
        run_turn(agent, stream)
    assert (executed_calls, len(server.received)) == ([], 1)


@pytest.mark.parametrize("last", ["", "data: [DONE]\n\n", 'data: {"type": "error", "code": "server_error"}\n\n'])
def test_stream_without_final_event_is_retried(start_agent, last):
    broken = ScriptedResponse(
        [
            *build_sse_response(
                build_responses_events(build_responses_body(build_call_item("get_time", {})))[:-1]
            ).body,
            last,
        ],
        chunked=True,
    )
    agent, _, executed_calls = start_agent(broken)
    assert (run_turn(agent, True).text, executed_calls) == ("Done.", [])
    with pytest.raises(ModelError if "error" in last else TransportError):
        run_turn(start_agent(broken, retries=0)[0], True)


@pytest.mark.parametrize("lost", ["delta", "added", "done", "item"])
def test_stream_missing_one_event_type_is_parsed(start_agent, lost):
    agent, server, executed_calls = start_agent(
        build_sse_response(event for event in build_responses_events(CALL_RESPONSE) if lost not in event["type"])
    )
    assert run_turn(agent, True).messages[1].text == "One moment."
    assert executed_calls == [("place_order", ORDER)]
    assert server.bodies[1]["input"][1:4] == CALL_RESPONSE["output"]


def test_events_without_index_are_not_duplicated(start_agent):
    agent, _, executed_calls = start_agent(
        build_sse_response(event | {"output_index": None} for event in build_responses_events(CALL_RESPONSE))
    )
    assert (run_turn(agent, True).messages[1].text, len(executed_calls)) == ("One moment.", 1)


def test_finished_item_overrides_its_deltas(start_agent):
    events = build_responses_events(
        build_responses_body(build_reasoning_item(), build_call_item("get_orders", {"user": "Alice"}))
    )
    events[6]["delta"] = '{"user": "Al'
    events[7]["delta"] = '"}'
    agent, _, executed_calls = start_agent(build_sse_response(events))
    run_turn(agent, True)
    assert executed_calls == [("get_orders", {"user": "Alice"})]


def test_undecryptable_reasoning_is_omitted_on_retry(start_agent):
    agent, server, executed_calls = start_agent(
        CALL_RESPONSE, build_error_response("It could not be verified.", code="invalid_encrypted_content")
    )
    assert agent.run("Go.").text == "Done."
    assert [b"sealed" in request.raw for request in server.received] == [False, True, False]
    assert len(executed_calls) == 1


def test_rejected_strict_schema_is_resent_without_strict(start_agent):
    agent, server, _ = start_agent(
        build_error_response("Invalid schema for function 'ship'", code="invalid_function_parameters")
    )
    agent.run("Go.")
    assert [{tool["strict"] for tool in body["tools"]} for body in server.bodies] == [{True}, {False}]


def test_named_tool_choice_is_not_nested(start_agent):
    agent, server, _ = start_agent(build_responses_body(build_reasoning_item(), build_call_item("get_time", {})))
    agent.run("Go.", tool_choice="get_time")
    assert [body.get("tool_choice") for body in server.bodies] == [{"type": "function", "name": "get_time"}, None]
