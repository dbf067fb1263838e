import json

import pytest

from callwright import Agent
from callwright.events import TextDelta
from tests.support.recording_tools import canonicalize_calls, create_recording_tools
from tests.support.wire_cases import CASES, build_first_response, confirm_held_calls, count_confirmation_requests


@pytest.mark.parametrize("effect", ["write", "read"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_wire_case_has_expected_outcome(start_server, case, effect):
    executed_calls = []
    expected = case["expect"]

    first_response = build_first_response(case, 61 if effect == "read" else None)
    server = start_server(first_response, lambda request: confirm_held_calls(request.json))
    agent = Agent(server.model(case.get("model", "test-model")), create_recording_tools(executed_calls, effect))
    if case["stream"]:
        events = list(agent.stream("Go."))
        result = events[-1].result
        emitted_text = "".join(event.text for event in events if isinstance(event, TextDelta))
        assert result.text in emitted_text
        assert expected["outcome"] == "answer" or "<" not in emitted_text
    else:
        result = agent.run("Go.")

    assert canonicalize_calls(executed_calls) == canonicalize_calls(
        (call["name"], call["arguments"]) for call in expected["calls"]
    )
    confirmation_count = count_confirmation_requests(server.bodies)
    assert confirmation_count <= (effect == "write" and expected["outcome"] == "calls")
    assert len(server.bodies) == (1 if expected["outcome"] == "answer" else 2 + confirmation_count)
    assert expected.get("text", "Done.") in result.text
    for substring in expected.get("echo", ()):
        assert substring in server.received[-1].raw.decode()
    messages = server.bodies[-1]["messages"]
    sent_calls = [call for message in messages for call in message.get("tool_calls", ())]
    assert [call["id"] for call in sent_calls] == [
        message["tool_call_id"] for message in messages if message["role"] == "tool"
    ]
    assert len({call["id"] for call in sent_calls} - {""}) == len(sent_calls)
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in sent_calls)
    if expected["outcome"] == "feedback":
        assert messages[-1]["content"].startswith("Error: ")
