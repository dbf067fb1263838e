"""What holds on every protocol: checked calls, idempotency, limits and error bodies."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright import Agent, tool
from callwright.files import MAX_FILE_BYTES
from callwright.serve import Limits, create_app
from callwright.testing import ScriptedModel, call
from tests.support.app_server import API_KEY, AppServer
from tests.support.gateway_clients import CLIENT_CLASSES, USER_MESSAGE, AnthropicClient, ChatClient, ResponsesClient
from tests.support.loopback import ScriptedResponse, build_chunk, build_completion, build_stream, build_tool_call
from tests.support.polling import wait_until

ADA_CALL = call("get_orders", user="ada")
BOB_CALL = call("get_orders", user="bob")
ORDER_CALL = call("place_order")
PNG_BASE64 = base64.b64encode(b"\x89PNG image").decode()
PNG_URL = f"data:image/png;base64,{PNG_BASE64}"
PDF_BASE64 = base64.b64encode(b"%PDF document").decode()
PDF_URL = f"data:application/pdf;base64,{PDF_BASE64}"
FILE_PARTS = {
    ChatClient: [
        {"type": "image_url", "image_url": {"url": PNG_URL}},
        {"type": "file", "file": {"filename": "bill.pdf", "file_data": PDF_URL}},
    ],
    ResponsesClient: [
        {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
        {"type": "input_file", "filename": "bill.pdf", "file_data": PDF_URL},
    ],
    AnthropicClient: [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}},
        {
            "type": "document",
            "title": "bill.pdf",
            "source": {"type": "base64", "media_type": "application/pdf", "data": PDF_BASE64},
        },
    ],
}


@pytest.fixture(params=CLIENT_CLASSES, ids=["chat", "responses", "anthropic"])
def client_class(request):
    return request.param


@pytest.fixture
def connect_client(serve_agent, client_class):
    return lambda *args, **kwargs: client_class(serve_agent(*args, **kwargs))


@pytest.fixture
def orders():
    return []


@pytest.fixture
def place_order(orders):
    return tool(lambda: orders.append("pizza") or "Order 41.", name="place_order", description="Order a pizza.")


@pytest.mark.parametrize("stream", [False, True])
class TestWholeAndStreamed:
    def test_tool_exchange_restores_provider_state(self, connect_client, start_server, stream):
        calls = [build_tool_call(**ADA_CALL, extra_content={"signature": "s"}), build_tool_call(**BOB_CALL, id="b")]
        upstream = start_server(build_completion("One moment.", calls), build_completion("None."))
        client = connect_client(upstream.model())
        reply = client.request_reply(stream, tools=client.tools)
        assert reply.text == "One moment."
        assert reply.calls == [("get_orders", {"user": "ada"}), ("get_orders", {"user": "bob"})]
        history = [USER_MESSAGE, *client.build_follow_up(reply, "[]")]
        assert client.request_reply(stream, history, tools=client.tools).text == "None."
        assert upstream.bodies[-1]["messages"] == [
            USER_MESSAGE,
            {"role": "assistant", "content": "One moment.", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "call_1", "content": "[]"},
            {"role": "tool", "tool_call_id": "b", "content": "[]"},
        ]

    def test_forced_tool_choice_corrects_text_and_invalid_call(self, connect_client, stream):
        client = connect_client(ScriptedModel("I would rather talk.", call("get_orders"), ADA_CALL))
        reply = client.request_reply(stream, tools=client.tools, **client.forced_choice)
        assert (reply.text, reply.calls) == ("", [("get_orders", {"user": "ada"})])

    def test_parallel_calls_disabled_returns_one_call(self, connect_client, stream):
        client = connect_client(ScriptedModel([ADA_CALL, BOB_CALL]))
        reply = client.request_reply(stream, tools=client.tools, **client.single_call_choice)
        assert reply.calls == [("get_orders", {"user": "ada"})]

    @pytest.mark.parametrize("headers", [{"Idempotency-Key": "7"}, {"x-stainless-retry-count": "1"}], ids=str)
    def test_retry_after_restart_writes_once(self, connect_client, place_order, orders, stream, headers):
        for model in (ScriptedModel(ORDER_CALL, "Ordered."), ScriptedModel()):
            reply = connect_client(model, [place_order]).request_reply(stream, extra_headers=headers)
            assert (reply.text, reply.calls, orders) == ("Ordered.", [], ["pizza"])

    def test_error_after_write_disables_retry(self, connect_client, start_server, place_order, stream):
        unavailable = ScriptedResponse({"error": {"message": "down"}}, 503)
        upstream = start_server(build_completion(calls=[build_tool_call(**ORDER_CALL)]), unavailable)
        client = connect_client(upstream.model(retries=0), [place_order])
        response = client.post_request(stream=stream)
        assert (response.status, response.headers["x-should-retry"]) == (502, "false")
        assert client.parse_error(response).type in ("server_error", "api_error")


def test_truncated_upstream_stream_raises_in_client(connect_client, start_server):
    truncated = ScriptedResponse(build_stream("Hello there").body[:1], chunked=True)
    client = connect_client(start_server(truncated).model())
    with pytest.raises(client.api_error, match="broke off"):
        client.request_reply(True)


@pytest.mark.parametrize("has_server_tools", [False, True])
def test_files_in_prompt_reach_model(connect_client, client_class, start_server, place_order, has_server_tools):
    upstream = start_server(build_completion("A bill."))
    client = connect_client(upstream.model(), [place_order] * has_server_tools)
    client.request_reply(False, [{"role": "user", "content": FILE_PARTS[client_class]}])
    assert upstream.bodies[0]["messages"] == [{"role": "user", "content": FILE_PARTS[ChatClient]}]


def test_files_in_tool_result_reach_model(connect_client, client_class, start_server):
    upstream = start_server(build_completion(calls=[build_tool_call(**ADA_CALL)]), build_completion("A bill."))
    client = connect_client(upstream.model())
    follow_up = client.build_follow_up(client.request_reply(False, tools=client.tools), FILE_PARTS[client_class])
    client.request_reply(False, [USER_MESSAGE, *follow_up], tools=client.tools)
    assert upstream.bodies[-1]["messages"][-1]["content"][1:] == FILE_PARTS[ChatClient]


def test_default_body_limit_fits_largest_file():
    assert Limits().body_bytes > MAX_FILE_BYTES * 4 / 3


def test_exceeded_limit_returns_protocol_error(connect_client):
    client = connect_client(ScriptedModel(), limits=Limits(body_bytes=1000, tools=1, messages=1, turns=0))
    for fields, status, code in [
        ({"model": "m" * 1000}, 413, "request_too_large"),
        ({"tools": client.tools * 2}, 400, "too_many_tools"),
        ({client.history_field: [USER_MESSAGE] * 2}, 400, f"too_many_{client.history_field}"),
        ({}, 429, "too_many_turns"),
    ]:
        response = client.post_request(**fields)
        assert (response.status, client.parse_error(response).code) == (status, code)


def test_key_is_read_from_either_header(connect_client):
    client = connect_client(ScriptedModel("Hello.", "Hello."))
    assert client.post_request({"authorization": "Bearer other", "x-api-key": API_KEY}).status == 200
    assert client.post_request({"x-api-key": "other"}).status == 200
    response = client.post_request({"authorization": "", "x-api-key": "other"})
    assert (response.status, client.parse_error(response).type) == (401, "authentication_error")


def test_unknown_route_or_method_returns_protocol_error(connect_client):
    client = connect_client(ScriptedModel())
    response = client.server.send_request(f"{client.path}/stored_id")
    assert (response.status, client.parse_error(response).code) == (404, "not_found")
    response = client.server.send_request(client.path)
    assert (response.status, response.headers["allow"]) == (405, "POST")
    assert "Use POST" in client.parse_error(response).message


def test_model_list_validates_against_sdk_type(connect_client, start_server):
    models = connect_client(start_server().model()).sdk.models
    (listed,) = models.list()
    assert type(listed).model_validate(listed.to_dict()).id == models.retrieve("any").id == "test-model"


@pytest.mark.parametrize("has_server_tools", [False, True])
def test_stalled_client_frees_slot_and_starts_no_write(
    connect_client, start_server, place_order, orders, monkeypatch, caplog, has_server_tools
):
    monkeypatch.setattr("callwright.serve.streaming_response._SEND_TIMEOUT_SECONDS", 0.2)
    chunks = [build_chunk({"content": "x" * 2**16})] * 200  # more than the socket buffers hold
    order = build_stream({"tool_calls": [build_tool_call(**ORDER_CALL, index=0)]}, finish="tool_calls")
    upstream = start_server(ScriptedResponse([*chunks, *order.body], chunked=True), build_completion("Hello."))
    client = connect_client(upstream.model(), [place_order] * has_server_tools, limits=Limits(turns=1))
    connection = client.server.start_request(client.path, client.build_body(stream=True))
    wait_until(lambda: "read nothing" in caplog.text)
    wait_until(lambda: client.post_request().status == 200)
    connection.close()
    assert not orders


VOCABULARY = """role content text user assistant type name id input output call_id arguments function_call source
function_call_output tool_use tool_result tool_use_id is_error document image data url input_image image_url message
format schema effort function allowed_tools mode tools auto input_schema parameters"""
WORDS = st.sampled_from(VOCABULARY.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.builds(lambda fields, type_name: fields | {"type": type_name}, st.dictionaries(WORDS, VALUES), WORDS)


@pytest.fixture(scope="module")
def shared_clients():
    server = AppServer(create_app(Agent(ScriptedModel(*["Hello."] * 20_000)), key=API_KEY))
    yield [client_class(server) for client_class in CLIENT_CLASSES]
    server.should_exit = True


@given(OBJECTS, st.sampled_from(["user", "assistant"]), st.sampled_from(["tool_choice", "text", "output_config"]))
def test_arbitrary_request_returns_200_or_400(shared_clients, value, role, option):
    for client in shared_clients:
        for fields in (
            {client.history_field: [USER_MESSAGE, value]},
            {client.history_field: [{"role": role, "content": [value]}]},
            {option: value},
        ):
            assert client.post_request(**fields).status in (200, 400)
