"""Authentication and request validation, through the whole app."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright import Agent
from callwright.errors import ConfigError
from callwright.serve import Limits, create_app
from callwright.testing import ScriptedModel
from tests.support.app_server import (
    API_KEY,
    COMPLETIONS_PATH,
    AppServer,
    build_user_message,
)

PROTECTED_REQUESTS = [
    (COMPLETIONS_PATH, {}),
    ("/v1/models", None),
    ("/api/conversations", None),
    ("/api/conversations/a", {}),
]


@pytest.fixture(scope="module")
def server():
    model = ScriptedModel(*["Hello."] * 20_000)
    limits = Limits(body_bytes=500_000, tools=2, messages=3)
    server = AppServer(create_app(Agent(model), key=API_KEY, hosts=["Shop.example"], limits=limits))
    yield server
    server.should_exit = True


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"authorization": ""}, 401),
        ({"authorization": "Bearer wrong"}, 401),
        ({"authorization": "Bearer żółw".encode()}, 401),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"host": "other.example", "origin": "http://other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
    ],
)
def test_request_with_bad_key_origin_or_host_is_rejected(server, headers, status):
    for path, body in PROTECTED_REQUESTS:
        response = server.send_request(path, body, headers)
        assert (response.status, set(response.json["error"])) == (status, {"message", "type", "param", "code"})


@pytest.mark.parametrize("host_name", ["localhost:8000", "[::1]:8000", "shop.example"])
def test_request_to_allowed_host_is_accepted(server, host_name):
    headers = {"host": host_name, "origin": f"http://{host_name}", "sec-fetch-site": "same-origin"}
    assert server.post_completion(headers=headers).status == 200


def test_page_and_health_check_without_key_are_served(server):
    assert server.send_request("/health", headers={"authorization": ""}).json == {"status": "ok"}
    page = server.send_request("/", headers={"authorization": ""})
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert API_KEY not in page.text


def test_create_app_without_key_or_identify_raises(monkeypatch):
    monkeypatch.setenv("CALLWRIGHT_SERVE_KEY", " ")
    with pytest.raises(ConfigError, match="CALLWRIGHT_SERVE_KEY"):
        create_app(Agent(ScriptedModel()))


def build_tool(**function):
    return {"type": "function", "function": {"name": "a", **function}}


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"messages": []}, "empty"),
        ({"messages": "Hi"}, "$.messages"),
        ({"messages": [{"content": "Hi"}]}, "role"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "'image_url' cannot be read"),
        ({"messages": [{"role": "tool", "tool_call_id": "a", "content": ""}]}, "no such call"),
        ({"messages": [build_user_message("Hi")] * 4}, "limit of 3 messages"),
        ({"tools": [build_tool()] * 3}, "limit of 2 tools"),
        ({"tools": [build_tool()] * 2}, "Two tools"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": [build_tool(parameters={"properties": {"x": {"$ref": "other.json"}}})]}, "$ref"),
        ({"tools": [build_tool()], "tool_choice": {"function": {"name": "b"}}}, "'b'"),
        ({"tools": [build_tool()], "tool_choice": {}}, "tool_choice"),
        ({"tool_choice": "required"}, "no tools"),
        ({"n": 2}, "$.n"),
        ({"logprobs": True}, "logprobs"),
    ],
)
def test_invalid_request_returns_400_with_cause(server, fields, expected_text):
    response = server.post_completion(**fields)
    assert response.status == 400
    assert expected_text in response.json["error"]["message"]


def test_invalid_body_is_rejected(server):
    deep_schema = '{"name": "a", "parameters": ' + '{"not": ' * 700 + "{}" + "}" * 700 + "}"
    deep_tool = f'{{"messages": [{{"role": "user"}}], "functions": [{deep_schema}]}}'.replace(
        '{"not"', '{"type": "object", "not"', 1
    )
    for body in (b"", b"[]", b"{", b'{"a": "\xff"}', b'{"a":' + b"[" * 100_000, deep_tool.encode()):
        assert server.send_request(COMPLETIONS_PATH, body).status == 400
    assert server.send_request(COMPLETIONS_PATH, b"", {"content-length": "500001"}).status == 413
    assert server.send_request(COMPLETIONS_PATH, iter([b" " * 500_001])).status == 413
    assert server.send_request("/v1/embeddings", {}).json["error"]["type"] == "invalid_request_error"
    assert (
        server.send_request(
            COMPLETIONS_PATH, json.dumps({"messages": [build_user_message("Hi")]}).encode("utf-8-sig")
        ).status
        == 200
    )


VOCABULARY = """role content text user assistant tool function type name arguments id tool_calls tool_call_id
function_call parameters properties required enum items object array $ref # extra_content reasoning_content"""
WORDS = st.sampled_from(VOCABULARY.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
FIELDS = st.dictionaries(WORDS, VALUES, max_size=3)


@given(st.sampled_from(["user", "assistant", "tool"]), FIELDS, FIELDS)
def test_arbitrary_request_never_returns_500(server, role, message, schema):
    assert server.post_completion(messages=[build_user_message("Hi"), message | {"role": role}]).status in (200, 400)
    assert server.post_completion(tools=[build_tool(parameters=schema)]).status in (200, 400)
