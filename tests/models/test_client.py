"""The retry and downgrade loop, against loopback servers."""

import asyncio
import json
import time

import pytest

from callwright import Agent, File, errors
from callwright.errors import ModelError
from callwright.events import Retrying
from callwright.messages import Message
from callwright.models.types import ModelRequest, StreamCallbacks
from tests.support.loopback import (
    ScriptedResponse,
    build_chunk,
    build_completion,
    build_stream,
    build_tool_call,
)
from tests.support.provider_mocks import build_error_response, create_hosted_model, run_turn
from tests.support.recording_tools import ORDER, create_recording_tools

DONE = build_completion("Done.")
RESPONSES_DONE = {
    "status": "completed",
    "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}],
}
NEEDS_RESPONSES = build_error_response("Function tools with reasoning_effort are not supported. Use /v1/responses.")
NOT_FOUND = ScriptedResponse({"error": {"code": "404", "message": "Resource not found"}}, 404)
TEXT_CALL = f"<tool_call>{json.dumps({'name': 'place_order', 'arguments': ORDER})}</tool_call>"


def test_retry_with_retry_after_uses_that_delay(start_server):
    server = start_server(ScriptedResponse("Slow down", 429, {"Retry-After": "0.02"}), DONE)
    assert [event.delay for event in Agent(server.model()).stream("Hi.") if type(event) is Retrying] == [0.02]


@pytest.mark.parametrize(
    ("reply", "request_count"),
    [
        (ScriptedResponse("Busy", 503), 3),
        (ScriptedResponse("Busy", 503, {"x-should-retry": "false"}), 1),
        (ScriptedResponse("Odd", 400, {"x-should-retry": "true"}), 3),
        (ScriptedResponse("Later", 429, {"retry-after": "3600"}), 1),
        (build_error_response("Pay.", 429, code="insufficient_quota"), 1),
        (build_error_response("temperature is too high"), 1),
        (ScriptedResponse("<html>Sign in</html>"), 3),
        (ScriptedResponse([build_chunk({"content": "Half an ans"})], chunked=True), 1),
    ],
)
def test_retry_count_depends_on_the_failure(start_server, reply, request_count):
    server = start_server(reply)
    with pytest.raises(errors.ModelError):
        run_turn(Agent(server.model()), True)
    assert len(server.received) == request_count


def test_retry_after_tool_result_repeats_no_call(start_server):
    executed_calls = []
    server = start_server(
        build_completion(calls=[build_tool_call("get_time", {})]), ScriptedResponse("Busy", 503), DONE
    )
    assert Agent(server.model(), create_recording_tools(executed_calls)).run("Go.").text == "Done."
    assert (len(executed_calls), server.bodies[1]) == (1, server.bodies[2])


@pytest.mark.parametrize("reply", [lambda request: time.sleep(0.5) or DONE, build_stream("Hel", 0.5, "lo")])
def test_request_stalled_server_raises_timeout(start_server, reply):
    with pytest.raises(errors.TransportError, match="timeout="):
        Agent(start_server(reply).model(timeout=0.03, retries=0)).run("Hi.")


def test_request_refused_connection_names_the_server(start_server):
    server = start_server(DONE)
    server.close()
    with pytest.raises(errors.TransportError, match="Could not connect to 127"):
        Agent(server.model(retries=0)).run("Hi.")


def test_downgrade_rejected_stream_options_stay_omitted(start_server):
    server = start_server(build_error_response("Unrecognized request argument: stream_options"), DONE)
    agent = Agent(server.model())
    assert run_turn(agent, True).text == run_turn(agent, True).text == "Done."
    assert ["stream_options" in body for body in server.bodies] == [True, False, False]


def test_downgrade_rejected_tool_choice_stays_omitted(start_server):
    rejection = build_error_response("Thinking mode does not support this tool_choice")
    server = start_server(rejection, build_completion(calls=[build_tool_call("get_time", {})]), DONE)
    executed_calls = []
    Agent(
        create_hosted_model(server, "deepseek:m"), create_recording_tools(executed_calls), tool_choice="required"
    ).run("Go.")
    assert ([body.get("tool_choice") for body in server.bodies], len(executed_calls)) == (["required", None, None], 1)


def test_downgrade_repeated_rejection_raises(start_server):
    server = start_server(build_error_response("stream_options is wrong"))
    with pytest.raises(errors.ModelError, match="stream_options"):
        run_turn(Agent(server.model()), True)
    assert len(server.received) == 2


@pytest.mark.parametrize(
    "rejection",
    [
        build_error_response("registry.ollama.ai/library/gemma:latest does not support tools"),
        build_error_response('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        build_error_response("tools param requires --jinja flag", 500),
        build_error_response("No endpoints found that support tool use.", 404),
        build_error_response("Unrecognized request argument supplied: tools"),
        build_error_response("`tool calling` is not supported with this model"),
        ScriptedResponse({"detail": [{"loc": ["body", "tools"], "msg": "Extra inputs are not permitted"}]}, 422),
    ],
)
def test_downgrade_rejected_tools_are_prompted_afterwards(start_server, rejection):
    server = start_server(rejection, build_completion(TEXT_CALL), DONE)
    executed_calls = []
    agent = Agent(server.model(), create_recording_tools(executed_calls))
    assert agent.run("Go.").text == agent.run("Again.").text == "Done."
    assert executed_calls == [("place_order", ORDER)]
    assert ["tools" in body for body in server.bodies] == [True, False, False, False]
    with pytest.raises(ModelError):
        Agent(start_server(rejection).model(dialect="native"), create_recording_tools(executed_calls)).run("Go.")


@pytest.mark.parametrize(
    "expected_text",
    [
        "Function tools with reasoning_effort are not supported here. Use /v1/responses.",
        "Parallel tool calls are not supported by this model.",
        "Unknown parameter: 'tools[0].function.colour'.",
    ],
)
def test_downgrade_other_tool_errors_raise(start_server, expected_text):
    server = start_server(build_error_response(expected_text))
    with pytest.raises(ModelError):
        Agent(server.model(api="chat"), create_recording_tools([])).run("Go.")
    assert len(server.received) == 1


def get_paths(server):
    return [request.path.rpartition("/")[2] for request in server.received]


@pytest.mark.parametrize(
    "rejection",
    [
        NEEDS_RESPONSES,
        build_error_response("This model is only supported in v1/responses and not in v1/chat/completions.", 404),
        build_error_response("The chatCompletion operation does not work with the specified model, gpt-5.1-codex."),
        NOT_FOUND,
    ],
)
def test_api_switch_from_chat_persists(start_server, rejection):
    server = start_server(rejection, RESPONSES_DONE)
    agent = Agent(server.model(), create_recording_tools([]))
    assert agent.run("Go.").text == agent.run("Again.").text == "Done."
    assert (get_paths(server), agent.model.api) == (["completions", "responses", "responses"], "responses")


@pytest.mark.parametrize(
    "rejection",
    [
        NOT_FOUND,
        ScriptedResponse("Method Not Allowed", 405),
        build_error_response("Azure OpenAI Responses API is enabled only for api-version 2025-03-01-preview and later"),
        build_error_response("The responses operation does not work with the specified model, gpt-4."),
    ],
)
def test_api_switch_from_responses_uses_chat(start_server, rejection):
    server = start_server(rejection, DONE)
    assert Agent(create_hosted_model(server, "openai:m")).run("Go.").text == "Done."
    assert get_paths(server) == ["responses", "completions"]


def test_api_switch_both_rejected_raises_first_error_and_restores_api(start_server):
    server = start_server(NEEDS_RESPONSES, NOT_FOUND)
    model = server.model()
    with pytest.raises(ModelError, match="reasoning_effort"):
        Agent(model).run("Go.")
    assert (get_paths(server), model.api) == (["completions", "responses"], "chat")


@pytest.mark.parametrize(
    ("rejection", "options"),
    [
        (NOT_FOUND, {"api": "responses"}),
        (NOT_FOUND, {"dialect": "functions"}),
        (build_error_response("The model `m` does not exist.", 404), {}),
        (build_error_response("Not there.", 404, code="DeploymentNotFound"), {}),
    ],
)
def test_api_switch_explicit_api_or_missing_model_does_not_switch(start_server, rejection, options):
    server = start_server(rejection)
    with pytest.raises(ModelError):
        Agent(create_hosted_model(server, "openai:m", **options)).run("Go.")
    assert len(server.received) == 1


async def test_api_switch_concurrent_requests_all_succeed(start_server):
    server = start_server(lambda request: RESPONSES_DONE if request.path.endswith("responses") else NEEDS_RESPONSES)
    agent = Agent(server.model())
    results = await asyncio.gather(*(agent.arun("Go.") for _ in range(4)))
    assert {result.text for result in results} == {"Done."}


def test_empty_response_after_result_is_not_resent(start_server):
    server = start_server(build_completion(calls=[build_tool_call("get_time", {})]), build_completion(""), DONE)
    assert Agent(server.model(), create_recording_tools([])).run("Go.").text == "Done."
    assert server.bodies[2]["messages"][-1] == {"role": "user", "content": "Now answer the user in words."}


def test_usage_includes_billed_retries_in_one_step(start_server):
    server = start_server(build_completion(""), ScriptedResponse("Busy", 503), build_completion(""), DONE)
    usage = Agent(server.model(retries=3)).run("Go.").usage
    assert (usage.requests, usage.total_tokens) == (3, 45)
    assert [step.model for step in usage.steps] == ["custom:test-model"]


async def test_callbacks_failed_step_reports_requests_and_usage(start_server):
    server = start_server(ScriptedResponse("Busy", 503), build_completion("", finish="length"))
    events = []
    usages = []
    callbacks = StreamCallbacks(on_request=events.append, on_usage=usages.append)
    with pytest.raises(errors.ReplyError):
        await server.model().generate_response(ModelRequest("", [Message("user", "Go.")]), callbacks)
    assert [(event.model, event.body) for event in events] == [("custom:test-model", body) for body in server.bodies]
    assert [(usage.total_tokens, usage.model) for usage in usages] == [(15, "custom:test-model")]


@pytest.mark.parametrize(
    "rejection",
    [
        build_error_response("Invalid content type. image_url is only supported by certain models."),
        build_error_response("image input is not supported - hint: you may need to provide the mmproj", 500),
        build_error_response("No endpoints found that support image input", 404),
        build_error_response("m is not a multimodal model"),
        build_error_response("messages[0].content must be a string"),
    ],
)
async def test_file_rejection_names_model_and_fix_without_retry(start_server, rejection):
    server = start_server(rejection)
    prompt = Message("user", "What is this?", files=[File(b"\x89PNG", "image/png")])
    with pytest.raises(ModelError, match=r"custom:test-model rejected an image or a PDF.*Use a model that accepts"):
        await server.model().generate_response(ModelRequest("", [prompt]), StreamCallbacks())
    assert len(server.received) == 1


async def test_retry_non_streamed_request_with_observer_is_retried(start_server):
    server = start_server(ScriptedResponse([build_chunk({"content": "Half"})], chunked=True), DONE)
    events = []
    request = ModelRequest("", [Message("user", "Go.")])
    response = await server.model().generate_response(request, StreamCallbacks(events.append))
    assert response.message.text == "Done."
    assert [type(event).__name__ for event in events] == ["TextDelta", "Retrying", "TextDelta"]


def test_empty_responses_after_result_end_with_empty_text(start_server):
    server = start_server(build_completion(calls=[build_tool_call("get_time", {})]), build_completion(""))
    result = Agent(server.model(), create_recording_tools([])).run("Go.")
    assert (result.text, result.stop_reason) == ("", "answer")
    assert len({request.raw for request in server.received}) == len(server.received) == 3
