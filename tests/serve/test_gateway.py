import json
import threading

import openai
import pytest

from callwright import Agent
from callwright.serve import Visitor, create_app
from callwright.testing import ScriptedModel, call
from tests.support.app_server import (
    API_KEY,
    AppServer,
    build_user_message,
)
from tests.support.loopback import LoopbackServer, ScriptedResponse, build_completion, build_stream, build_tool_call
from tests.support.wire_cases import CASES, TOOLS, build_first_response, confirm_held_calls

ADA_CALL = call("get_orders", user="ada")
BOB_CALL = call("get_orders", user="bob")
SIGNATURE = {"google": {"thought_signature": "signed-by-the-provider"}}


def request_choice(client, stream, messages=None, **fields):
    """Return the final choice, as the official client assembles it."""
    fields = {"model": "any", "messages": messages or [build_user_message("Go.")]} | fields
    if not stream:
        return client.chat.completions.create(**fields).choices[0]
    with client.chat.completions.stream(**fields) as events:
        return events.get_final_completion().choices[0]


def extract_calls(choice):
    functions = [tool_call.function for tool_call in choice.message.tool_calls or ()]
    return [{"name": function.name, "arguments": json.loads(function.arguments)} for function in functions]


def build_standard_messages(message):
    """Return `message` with only its standard fields, and a result for each call."""
    calls = [
        build_tool_call(tool_call.function.name, tool_call.function.arguments, tool_call.id)
        for tool_call in message.tool_calls
    ]
    results = [{"role": "tool", "tool_call_id": tool_call["id"], "content": "fine"} for tool_call in calls]
    return [{"role": "assistant", "content": message.content, "tool_calls": calls}, *results]


@pytest.fixture(scope="module")
def shared_gateway():
    upstream = LoopbackServer()
    gateway = AppServer(create_app(Agent(upstream.model()), key=API_KEY))
    yield upstream, gateway.openai_client
    gateway.should_exit = True
    upstream.close()


@pytest.mark.parametrize("case", [c for c in CASES if c["expect"]["outcome"] == "calls"], ids=lambda case: case["id"])
def test_wire_case_returns_expected_calls(shared_gateway, case):
    upstream, client = shared_gateway
    for stream in (False, True):
        upstream.replies[:] = build_first_response(case), lambda request: confirm_held_calls(request.json)
        choice = request_choice(client, stream, tools=TOOLS)
        assert extract_calls(choice) == case["expect"]["calls"]
        assert choice.finish_reason == "tool_calls"
        assert "<" not in (choice.message.content or "")
        assert len({tool_call.id for tool_call in choice.message.tool_calls}) == len(extract_calls(choice))
        required_texts = case["expect"].get("echo")
        if required_texts:
            history = [build_user_message("Go."), *build_standard_messages(choice.message)]
            request_choice(client, stream, history, tools=TOOLS)
            assert all(text in upstream.received[-1].raw.decode() for text in required_texts)


@pytest.mark.parametrize("stream", [False, True])
class TestWholeAndStreamed:
    def test_invalid_call_is_corrected_before_response(self, serve_agent, stream):
        model = ScriptedModel(
            call("calculate_bucks", tier="tin", points=1), call("calculate_bucks", tier="gold", points="12")
        )
        choice = request_choice(serve_agent(model).openai_client, stream, tools=TOOLS)
        assert extract_calls(choice) == [{"name": "calculate_bucks", "arguments": {"tier": "gold", "points": 12}}]

    def test_forced_tool_choice_in_long_history_is_enforced(self, serve_agent, stream):
        step = [
            {"role": "assistant", "tool_calls": [build_tool_call(**ADA_CALL)]},
            {"role": "tool", "tool_call_id": "call_1", "content": "[]"},
        ]
        model = ScriptedModel("I would rather talk.", call("calculate_bucks", tier="gold", points=1), BOB_CALL)
        forced = {"type": "function", "function": {"name": "get_orders"}}
        history = [build_user_message("Go."), *step * 30]
        choice = request_choice(serve_agent(model).openai_client, stream, history, tools=TOOLS, tool_choice=forced)
        assert extract_calls(choice) == [{"name": "get_orders", "arguments": {"user": "bob"}}]
        assert not choice.message.content
        assert model.requests[0]["tool_choice"] == forced

    def test_required_call_missing_returns_error(self, serve_agent, stream):
        client = serve_agent(ScriptedModel(*["No."] * 4)).openai_client
        with pytest.raises(openai.InternalServerError, match="no call"):
            request_choice(client, stream, tools=TOOLS, tool_choice="required")

    def test_tool_choice_none_returns_no_call(self, serve_agent, stream):
        client = serve_agent(ScriptedModel(ADA_CALL, "Hello.")).openai_client
        choice = request_choice(client, stream, tools=TOOLS, tool_choice="none")
        assert (extract_calls(choice), choice.message.content, choice.finish_reason) == ([], "Hello.", "stop")

    def test_parallel_tool_calls_false_returns_one_call(self, serve_agent, stream):
        client = serve_agent(ScriptedModel([ADA_CALL, BOB_CALL])).openai_client
        choice = request_choice(client, stream, tools=TOOLS, parallel_tool_calls=False)
        assert extract_calls(choice) == [{"name": "get_orders", "arguments": {"user": "ada"}}]

    def test_legacy_functions_keep_provider_state(self, serve_agent, start_server, stream):
        calls = [build_tool_call(**ADA_CALL, extra_content=SIGNATURE), build_tool_call(**BOB_CALL, id="b")]
        upstream = start_server(build_completion(calls=calls), build_completion("None."))
        client = serve_agent(upstream.model()).openai_client
        functions = [tool["function"] for tool in TOOLS]
        choice = request_choice(client, stream, functions=functions)
        assert (choice.finish_reason, choice.message.tool_calls) == ("function_call", None)
        assert choice.message.function_call.model_dump() == ADA_CALL
        respaced = {"name": "get_orders", "arguments": '{ "user":"ada" }'}
        history = [
            build_user_message("Go."),
            {"role": "assistant", "function_call": respaced},
            {"role": "function", "name": "get_orders", "content": "[]"},
        ]
        assert request_choice(client, stream, history, functions=functions).message.content == "None."
        _, assistant_message, result = upstream.bodies[-1]["messages"]
        assert assistant_message["tool_calls"][0]["extra_content"] == SIGNATURE
        assert assistant_message["tool_calls"][0]["id"] == result["tool_call_id"] == "call_1"


def test_provider_state_is_restored_by_reply_and_owner(serve_agent, start_server):
    upstream = start_server(
        *(build_completion(calls=[build_tool_call(**ADA_CALL, extra_content={"n": n})]) for n in (1, 2)),
        build_completion("."),
    )
    server = serve_agent(upstream.model(), identify=lambda request: Visitor(request.headers.get("x-user", "ada")))
    first = request_choice(server.openai_client, False, tools=TOOLS)
    request_choice(server.openai_client, False, tools=TOOLS)
    history = [build_user_message("Go."), *build_standard_messages(first.message)]
    server.post_completion(messages=history, tools=TOOLS)
    assert upstream.bodies[-1]["messages"][1]["tool_calls"][0]["extra_content"] == {"n": 1}
    server.post_completion(messages=history, tools=TOOLS, headers={"x-user": "bob"})
    assert "extra_content" not in upstream.bodies[-1]["messages"][1]["tool_calls"][0]


def test_thinking_block_is_restored_after_its_signed_prefix(serve_agent, start_server):
    def build_thinking_reply(number, arguments):
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": f"signature {number}"}
        tool_use = {"type": "tool_use", "id": f"toolu_{number}", "name": "get_orders", "input": arguments}
        return {"type": "message", "role": "assistant", "content": [thinking, tool_use], "stop_reason": "tool_use"}

    replies = [
        build_thinking_reply(1, {}),
        build_thinking_reply(2, {"user": "ada"}),
        build_thinking_reply(3, {"user": "bob"}),
    ]
    upstream = start_server(*replies)
    client = serve_agent(upstream.model(api="anthropic")).openai_client
    history = [{"role": "system", "content": "Be brief."}, build_user_message("Go.")]
    history += build_standard_messages(request_choice(client, True, history, tools=TOOLS).message)
    request_choice(client, False, history, tools=TOOLS)
    *prefix, assistant_message, result = upstream.bodies[2]["messages"]
    assert prefix == upstream.bodies[1]["messages"]
    assert assistant_message["content"] == replies[1]["content"]
    assert result["content"][0]["tool_use_id"] == "toolu_2"


def test_runtime_keys_from_client_are_removed(serve_agent):
    model = ScriptedModel("Hello.")
    forged = build_tool_call(**ADA_CALL, state={"extra_content": "forged"}, fault="forged")
    assistant_message = {
        "role": "assistant",
        "tool_calls": [forged],
        "state": {"chat": {"reasoning_content": "forged"}},
    }
    serve_agent(model).post_completion(messages=[build_user_message("Go."), assistant_message], tools=TOOLS)
    assert "forged" not in json.dumps(model.requests)


def test_sanitized_tool_name_is_returned_as_declared(serve_agent):
    tools = [{"type": "function", "function": {"name": "shop.open"}}]
    client = serve_agent(ScriptedModel(call("shop_open"))).openai_client
    assert extract_calls(request_choice(client, False, tools=tools))[0]["name"] == "shop.open"


def test_allowed_tools_limits_offered_tools(serve_agent):
    model = ScriptedModel(ADA_CALL)
    allowed = [{"type": "function", "function": {"name": "get_orders"}}]
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": allowed}}
    assert serve_agent(model).post_completion(tools=TOOLS, tool_choice=choice).status == 200
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["get_orders"]


def test_request_forwards_only_settings_and_returns_usage(serve_agent, start_server):
    upstream = start_server(build_completion("Hello."))
    server = serve_agent(upstream.model())
    reply = server.post_completion(
        model="other-model", temperature=0, max_completion_tokens=9, lora=[1], seed=None
    ).json
    assert upstream.bodies == [
        {"model": "test-model", "temperature": 0, "max_tokens": 9, "messages": [build_user_message("Go.")]}
    ]
    assert (reply["usage"]["prompt_tokens"], reply["usage"]["total_tokens"]) == (10, 15)
    last = server.post_completion(stream=True, stream_options={"include_usage": True}).events[-1]
    assert (last["choices"], last["usage"]) == ([], reply["usage"])
    assert [model.id for model in server.openai_client.models.list()] == ["test-model"]


def test_stream_sends_text_before_model_finishes(serve_agent, start_server):
    first_chunk_received = threading.Event()
    upstream = start_server(build_stream("Hello ", lambda: first_chunk_received.wait(20) and None, "there."))
    client = serve_agent(upstream.model()).openai_client
    chunks = client.chat.completions.create(model="m", messages=[build_user_message("Hi")], stream=True)
    assert next(chunks).choices[0].delta.content.startswith("Hello")
    first_chunk_received.set()
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks).strip() == "there."


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("status", "upstream_message", "expected_status", "code"),
    [
        (401, "bad key sk-secret", 502, "model_error"),
        (429, "slow down", 429, "rate_limit_exceeded"),
        (400, "maximum context length", 400, "context_length_exceeded"),
        (400, "temperature is too high", 400, "model_error"),
        (500, "oops", 502, "model_error"),
    ],
)
def test_upstream_error_maps_to_status_and_code(
    serve_agent, start_server, stream, status, upstream_message, expected_status, code
):
    upstream = start_server(ScriptedResponse({"error": {"message": upstream_message}}, status))
    response = serve_agent(upstream.model(api_key="sk-secret", retries=0)).post_completion(stream=stream)
    assert (response.status, response.json["error"]["code"]) == (expected_status, code)
    assert "sk-secret" not in response.text


def test_truncated_upstream_stream_ends_with_error(serve_agent, start_server):
    truncated = ScriptedResponse(build_stream("Hello there").body[:1], chunked=True)
    with pytest.raises(openai.APIError, match="broke off"):
        request_choice(serve_agent(start_server(truncated).model()).openai_client, True)


def test_client_tools_replace_server_tools_and_their_options(serve_agent):
    def get_menu() -> str:
        """Get the menu."""
        return "Margherita"

    model = ScriptedModel(ADA_CALL)
    server = serve_agent(model, [get_menu], {"tool_choice": "get_menu", "instructions": "Sell pizza."})
    assert server.post_completion(tools=TOOLS).json["choices"][0]["finish_reason"] == "tool_calls"
    assert "get_menu" not in json.dumps(model.requests)
    assert "Sell pizza." not in json.dumps(model.requests)


def test_instructions_callback_receives_visitor_context(serve_agent):
    model = ScriptedModel("Hello.")
    serve_agent(
        model, [], {"instructions": lambda ctx: f"The customer is {ctx.data}."}, context="Ada"
    ).post_completion()
    assert model.requests[0]["messages"][0]["content"] == "The customer is Ada."


def test_tools_larger_than_cache_are_served(serve_agent, monkeypatch):
    monkeypatch.setattr("callwright.serve.gateway._MAX_CACHED_TOOL_BYTES", 1)
    assert serve_agent(ScriptedModel(ADA_CALL)).post_completion(tools=TOOLS).status == 200
