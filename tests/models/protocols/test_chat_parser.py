import pytest

from callwright import Agent
from tests.data.chat_cases import AL, CHAT_CASES, ORDERS
from tests.support.loopback import ScriptedResponse, build_call_fragment, build_completion, build_stream
from tests.support.provider_mocks import create_validating_handler, run_turn
from tests.support.recording_tools import create_recording_tools
from tests.support.request_validators import create_chat_validator


@pytest.mark.parametrize("case", CHAT_CASES)
def test_chat_response_executes_expected_calls(start_server, case):
    calls, response = CHAT_CASES[case]
    server = start_server(
        create_validating_handler(create_chat_validator("custom"), response, build_completion("Done."))
    )
    executed_calls = []
    agent = Agent(server.model(), create_recording_tools(executed_calls))
    result = run_turn(agent, isinstance(response, ScriptedResponse))
    held_calls = [(call.name, call.arguments) for call in result.calls if call.status == "repeated"]
    assert (result.text, executed_calls + held_calls, len(server.received)) == ("Done.", calls, 2)


@pytest.mark.parametrize(
    ("deltas", "expected_fields"),
    [
        ([{"extra_content": {"google": "sig"}}], {"extra_content": {"google": "sig"}}),
        ([{"reasoning_opaque": "sig"}], {"reasoning_opaque": "sig"}),
        ([{"tool_calls": [{"extra_content": {"google": "sig"}}]}], {"extra_content": {"google": "sig"}}),
        ([{"reasoning_content": "A"}, {"reasoning_content": "B"}], {"reasoning_content": "AB"}),
        (
            [
                {"reasoning_details": [{"type": "reasoning.text", **part}]}
                for part in ({"text": "A"}, {"text": "B"}, {"signature": "sig"})
            ],
            {"reasoning_details": [{"type": "reasoning.text", "text": "AB", "signature": "sig"}]},
        ),
    ],
)
def test_streamed_opaque_state_is_resent_complete(start_server, deltas, expected_fields):
    server = start_server(build_stream(build_call_fragment(AL, 0, "a", ORDERS), *deltas), build_completion("Done."))
    run_turn(Agent(server.model(), create_recording_tools([])), True)
    assistant_message = server.bodies[1]["messages"][1]
    assert expected_fields.items() <= (assistant_message | assistant_message["tool_calls"][0]).items()
