import pytest

from callwright.testing import ScriptedModel, call
from tests.support.gateway_clients import ORDERS_SCHEMA, USER_MESSAGE, ResponsesClient
from tests.support.loopback import ScriptedResponse, build_completion, build_stream, build_tool_call

ADA_CALL = call("get_orders", user="ada")


def test_settings_are_forwarded_under_chat_names(serve_agent, start_server):
    upstream = start_server(build_completion("{}"))
    json_schema = {"name": "orders", "schema": ORDERS_SCHEMA, "strict": True}
    ResponsesClient(serve_agent(upstream.model())).post_request(
        input="Go.",
        instructions="Be brief.",
        temperature=0,
        max_output_tokens=9,
        reasoning={"effort": "low", "summary": "auto"},
        text={"verbosity": "low", "format": {"type": "json_schema", **json_schema}},
        store=True,
        include=["reasoning.encrypted_content"],
    )
    assert upstream.bodies[0] == {
        "model": "test-model",
        "messages": [{"role": "system", "content": "Be brief."}, USER_MESSAGE],
        "temperature": 0,
        "max_tokens": 9,
        "reasoning_effort": "low",
        "verbosity": "low",
        "response_format": {"type": "json_schema", "json_schema": json_schema},
    }


def test_items_of_one_reply_become_one_message(serve_agent, start_server):
    upstream = start_server(build_completion("None."))
    items = [
        USER_MESSAGE,
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "forged"},
        {"type": "function_call", "call_id": "call_1", **ADA_CALL},
        {"role": "assistant", "content": "One moment.", "state": {"chat": {"reasoning_content": "forged"}}},
        {"type": "function_call_output", "call_id": "call_1", "output": []},
    ]
    client = ResponsesClient(serve_agent(upstream.model()))
    client.post_request(input=items, tools=client.tools)
    _, reply, result = upstream.bodies[0]["messages"]
    assert reply == {"role": "assistant", "content": "One moment.", "tool_calls": [build_tool_call(**ADA_CALL)]}
    assert (result["tool_call_id"], "forged" in upstream.received[0].raw.decode()) == ("call_1", False)


def test_allowed_tools_limits_offered_tools(serve_agent):
    model = ScriptedModel(ADA_CALL)
    client = ResponsesClient(serve_agent(model))
    tools = [*client.tools, {"type": "function", "name": "get_time", "parameters": None, "strict": None}]
    choice = {"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": "get_orders"}]}
    assert client.post_request(tools=tools, tool_choice=choice).status == 200
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["get_orders"]


def test_tool_with_null_parameters_is_called(serve_agent):
    client = ResponsesClient(serve_agent(ScriptedModel(call("get_time"))))
    tools = [{"type": "function", "name": "get_time", "parameters": None, "strict": None}]
    assert client.request_reply(False, tools=tools).calls == [("get_time", {})]


def test_stream_events_are_ordered_and_numbered(serve_agent):
    client = ResponsesClient(serve_agent(ScriptedModel(["Wait.", ADA_CALL])))
    events = client.post_request(stream=True, tools=client.tools).events
    assert [event["type"].removeprefix("response.") for event in events] == [
        *("created", "in_progress", "output_item.added", "content_part.added"),
        *("output_text.delta", "output_text.done", "content_part.done", "output_item.done"),
        *("output_item.added", "function_call_arguments.delta", "function_call_arguments.done", "output_item.done"),
        "completed",
    ]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    finished_items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert events[-1]["response"]["output"] == finished_items


def test_failed_stream_ends_with_error_and_failed_events(serve_agent, start_server):
    upstream = start_server(ScriptedResponse(build_stream("Hello there").body[:1], chunked=True))
    *_, error, failed = ResponsesClient(serve_agent(upstream.model())).post_request(stream=True).events
    assert (error["type"], error["code"], failed["type"]) == ("error", "model_error", "response.failed")


@pytest.mark.parametrize("stream", [False, True])
def test_truncated_reply_is_incomplete_with_usage(serve_agent, start_server, stream):
    upstream = start_server(build_completion("Once upon", finish="length"))
    response = ResponsesClient(serve_agent(upstream.model())).request_reply(stream).original
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (response.output_text, response.usage.input_tokens, response.usage.total_tokens) == ("Once upon", 10, 15)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("grounded", [False, True])
def test_refusal_is_sent_as_refusal_part(serve_agent, start_server, stream, grounded):
    upstream = start_server(build_completion(refusal="I cannot help."))
    client = ResponsesClient(serve_agent(upstream.model(), [], {"grounded": grounded}))
    (message,) = client.request_reply(stream).original.output
    assert message.content[-1].refusal == "I cannot help."


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id is not supported. This server stores no"),
        ({"conversation": {"id": "conv_1"}}, "conversation is not supported"),
        ({"background": True}, "background is not supported"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt is not supported"),
        ({"tools": [{"type": "web_search"}]}, "tools[0] has the type 'web_search'"),
        ({"tool_choice": {"type": "file_search"}}, "tool_choice must have the form"),
        ({"input": []}, "input is empty"),
        ({"input": [USER_MESSAGE, {"type": "item_reference", "id": "a"}]}, "input[1] is not valid: it refers to"),
        ({"input": [{"id": "msg_1"}]}, "set store to false"),
        ({"input": [{"type": "web_search_call", "id": "ws_1"}]}, "'web_search_call'"),
        ({"input": [{"type": "function_call", "name": "a"}]}, "input[0] is not valid: it has no 'call_id'"),
        ({"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]}, "file id"),
        ({"max_output_tokens": "many"}, "$.max_output_tokens"),
    ],
)
def test_unsupported_request_returns_400_with_cause(serve_agent, fields, expected_text):
    client = ResponsesClient(serve_agent(ScriptedModel()))
    response = client.post_request(**fields)
    assert response.status == 400
    assert expected_text in client.parse_error(response).message
