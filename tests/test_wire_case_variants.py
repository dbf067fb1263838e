import json

import pytest

from callwright import Agent
from callwright.errors import ModelError
from callwright.events import TextDelta
from callwright.testing import ScriptedModel
from tests.data.variants.common import ANSWER, NO_EXECUTION, split_text
from tests.data.variants.native_calls import BODY_CASES, NATIVE_CASES, STREAM_CASES
from tests.data.variants.prose import SHOWN_CALL_TEXTS
from tests.data.variants.text_calls import FAILED_GENERATIONS, TEXT_CASES, TRUNCATED_TEXTS
from tests.support.loopback import (
    ScriptedResponse,
    build_call_fragment,
    build_completion,
    build_stream,
    build_tool_call,
)
from tests.support.recording_tools import canonicalize_calls, create_recording_tools
from tests.support.wire_cases import confirm_held_calls, count_confirmation_requests

with_and_without_streaming = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def assert_outcome(start_server):
    def run_case(response, expected, stream, text=None, effect="write"):
        executed_calls = []
        emitted_text = ""
        answer = None

        server = start_server(response, lambda request: confirm_held_calls(request.json))
        agent = Agent(server.model(retries=0), create_recording_tools(executed_calls, effect))
        try:
            events = list(agent.stream("Go.")) if stream else []
            emitted_text = "".join(event.text for event in events if isinstance(event, TextDelta))
            answer = events[-1].result.text if stream else agent.run("Go.").text
        except ModelError:
            if expected != NO_EXECUTION:
                raise
        calls = expected if isinstance(expected, list) else []
        assert not set(canonicalize_calls(executed_calls)) - set(canonicalize_calls(calls)), "a wrong execution"
        assert canonicalize_calls(executed_calls) == canonicalize_calls(calls)
        if expected == ANSWER:
            assert (answer, emitted_text if stream else text) == (text, text)
        elif expected != NO_EXECUTION:
            confirmation_count = count_confirmation_requests(server.bodies)
            assert confirmation_count <= (effect == "write")
            assert len(server.bodies) == 2 + confirmation_count
            assert not any(markup in emitted_text for markup in ("<|", "tool_call>", "<function", "[TOOL", "｜"))
        messages = server.bodies[-1]["messages"]
        ids = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        assert ids == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
        assert len(set(ids) - {""}) == len(ids)

    return run_case


@with_and_without_streaming
@pytest.mark.parametrize("name", TEXT_CASES)
def test_text_response_has_expected_outcome(assert_outcome, name, stream):
    text, expected = TEXT_CASES[name]
    response = build_stream(*split_text(text)) if stream else build_completion(text)
    assert_outcome(response, expected, stream, text, effect="read" if stream else "write")


@pytest.mark.parametrize("text", SHOWN_CALL_TEXTS)
def test_shown_write_without_confirmation_does_not_run(text):
    executed_calls = []
    result = Agent(ScriptedModel(text, "Done."), create_recording_tools(executed_calls)).run("Go.")
    assert (executed_calls, [record.status for record in result.calls], result.text) == ([], ["refused"], "Done.")


@pytest.mark.parametrize("finish", ["length", "stop"])
@pytest.mark.parametrize("text", TRUNCATED_TEXTS)
def test_truncated_text_executes_nothing(assert_outcome, text, finish):
    assert_outcome(build_stream(*split_text(text), finish=finish), NO_EXECUTION, stream=True)


@with_and_without_streaming
@pytest.mark.parametrize(("name", "arguments", "expected"), NATIVE_CASES)
def test_native_call_has_expected_outcome(assert_outcome, name, arguments, expected, stream):
    fragments = [build_call_fragment("", id="a", name=name), *map(build_call_fragment, split_text(arguments))]
    assert_outcome(
        build_stream(*fragments) if stream else build_completion(calls=[build_tool_call(name, arguments)]),
        expected,
        stream,
    )


@with_and_without_streaming
@pytest.mark.parametrize(("text", "expected"), FAILED_GENERATIONS)
def test_failed_generation_has_expected_outcome(assert_outcome, text, expected, stream):
    error = {"error": {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": text}}
    event = f"event: error\ndata: {json.dumps(error)}\n\n"
    assert_outcome(
        ScriptedResponse([event], chunked=True) if stream else ScriptedResponse(error, 400), expected, stream
    )


@pytest.mark.parametrize("name", STREAM_CASES)
def test_stream_has_expected_outcome(assert_outcome, name):
    assert_outcome(*STREAM_CASES[name], stream=True)


@pytest.mark.parametrize("name", BODY_CASES)
def test_response_body_has_expected_outcome(assert_outcome, name):
    assert_outcome(*BODY_CASES[name], stream=False)
