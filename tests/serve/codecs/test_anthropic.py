import pytest

from callwright.testing import ScriptedModel, call
from tests.support.gateway_clients import ORDERS_SCHEMA, USER_MESSAGE, AnthropicClient
from tests.support.loopback import build_completion, build_tool_call

ADA_CALL = call("get_orders", user="ada")


def build_user_turn(*blocks):
    return {"role": "user", "content": list(blocks)}


def test_settings_are_forwarded_under_chat_names(serve_agent, start_server):
    upstream = start_server(build_completion("{}"))
    AnthropicClient(serve_agent(upstream.model())).post_request(
        system=[{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        temperature=0,
        top_k=4,
        stop_sequences=["END"],
        output_config={"effort": "low", "format": {"type": "json_schema", "schema": ORDERS_SCHEMA}},
        thinking={"type": "adaptive"},
        metadata={"user_id": "ada"},
    )
    assert upstream.bodies[0] == {
        "model": "test-model",
        "messages": [{"role": "system", "content": "Be brief."}, USER_MESSAGE],
        "max_tokens": 100,
        "temperature": 0,
        "top_k": 4,
        "stop": ["END"],
        "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": {"name": "response", "schema": ORDERS_SCHEMA}},
    }


def test_content_blocks_become_messages(serve_agent, start_server):
    upstream = start_server(build_completion("None."))
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "forged"}
    tool_use = {"type": "tool_use", "id": "call_1", "name": "get_orders", "input": {"user": "ada"}}
    last_turn = build_user_turn(
        {"type": "tool_result", "tool_use_id": "call_1", "content": "No such user.", "is_error": True},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Users:"}},
        {"type": "document", "source": {"type": "content", "content": [{"type": "text", "text": "bob"}]}},
    )
    client = AnthropicClient(serve_agent(upstream.model()))
    history = [USER_MESSAGE, {"role": "assistant", "content": [thinking, tool_use]}, last_turn]
    client.request_reply(False, history, tools=client.tools)
    _, reply, result, prompt = upstream.bodies[0]["messages"]
    assert reply["tool_calls"] == [build_tool_call(**ADA_CALL)]
    assert result == {"role": "tool", "tool_call_id": "call_1", "content": "Error: No such user."}
    assert prompt == {"role": "user", "content": "Users:\nbob"}
    assert "forged" not in upstream.received[0].raw.decode()


@pytest.mark.parametrize(("choice_type", "expected_choice"), [("any", "required"), ("none", "none")])
def test_tool_choice_maps_to_mode(serve_agent, choice_type, expected_choice):
    model = ScriptedModel(ADA_CALL, "Hello.")
    client = AnthropicClient(serve_agent(model))
    client.request_reply(False, tools=client.tools, tool_choice={"type": choice_type})
    assert model.requests[0]["tool_choice"] == expected_choice


def test_stream_events_are_ordered_and_indexed(serve_agent):
    client = AnthropicClient(serve_agent(ScriptedModel(["Wait.", ADA_CALL])))
    events = client.post_request(stream=True, tools=client.tools).events
    block_events = [(f"content_block_{name}", index) for index in (0, 1) for name in ("start", "delta", "stop")]
    expected_events = [("message_start", None), *block_events, ("message_delta", None), ("message_stop", None)]
    assert [(event["type"], event.get("index")) for event in events] == expected_events


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("completion", "stop_reason"),
    [
        (build_completion("Well."), "end_turn"),
        (build_completion("Well.", finish="length"), "max_tokens"),
        (build_completion(refusal="Well."), "refusal"),
        (build_completion("Well.", [build_tool_call(**ADA_CALL)]), "tool_use"),
    ],
)
def test_reply_has_stop_reason_and_uncached_usage(serve_agent, start_server, stream, completion, stop_reason):
    usage = completion["usage"] | {"prompt_tokens_details": {"cached_tokens": 4}}
    client = AnthropicClient(serve_agent(start_server(completion | {"usage": usage}).model()))
    reply = client.request_reply(stream, tools=client.tools)
    assert (reply.text, reply.original.stop_reason) == ("Well.", stop_reason)
    usage = reply.original.usage
    assert (usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens) == (6, 4, 5)


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"container": "container_1"}, "container is not supported. This server stores no"),
        ({"mcp_servers": [{"type": "url", "name": "a"}]}, "mcp_servers is not supported"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "tools[0] has the type 'web_search_"),
        ({"tool_choice": {"type": "tool"}}, "tool_choice must have the form"),
        ({"tool_choice": {"type": "any"}}, "no tools"),
        ({"messages": []}, "messages is empty"),
        ({"messages": [USER_MESSAGE, {"role": "user"}]}, "messages[1] is not valid: it has no 'content'"),
        ({"messages": [{"role": "assistant", "content": [{"type": "server_tool_use"}]}]}, "'server_tool_use'"),
        ({"messages": [build_user_turn({"type": "image", "source": {"type": "file", "file_id": "f"}})]}, "file id"),
        ({"messages": [build_user_turn({"type": "tool_result", "tool_use_id": "a"})]}, "no such call"),
    ],
)
def test_unsupported_request_returns_400_with_cause(serve_agent, fields, expected_text):
    client = AnthropicClient(serve_agent(ScriptedModel()))
    response = client.post_request(**fields)
    error = client.parse_error(response)
    assert (response.status, error.type) == (400, "invalid_request_error")
    assert expected_text in error.message
