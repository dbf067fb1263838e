"""URLs and credentials."""

import json
import logging
import traceback

import pytest

from callwright import Agent, Model
from callwright.errors import AuthError, ConfigError, ModelError
from tests.support.loopback import ScriptedResponse, build_completion
from tests.support.protocol_responses import build_message_item, build_responses_body
from tests.support.provider_mocks import build_error_response, create_hosted_model

pytestmark = pytest.mark.usefixtures("provider_keys")
DONE = build_completion("Done.")
AZURE_ORIGIN = "https://shop.openai.azure.com"
KEY = "sk-" + "hidden" * 8
ERROR_WITH_KEY = {"error": {"message": f"{'x' * 575} Bad key {KEY}", "key": [KEY]}}


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({}, "v1/responses"),
        ({"api": "chat"}, "v1/chat/completions"),
        ({"dialect": "functions"}, "v1/chat/completions"),
        ({"base_url": f"{AZURE_ORIGIN}/openai/v1/", "api_version": "2024-10-21"}, "v1/responses"),
        ({"api_version": "2024-10-21"}, "deployments/my%20gpt/chat/completions?api-version=2024-10-21"),
        ({"api_version": "2025-04-01", "api": "responses"}, "responses?api-version=2025-04-01"),
        (
            {"base_url": f"{AZURE_ORIGIN}/openai/deployments/other/chat/completions?api-version=2024-10-21"},
            "deployments/other/chat/completions?api-version=2024-10-21",
        ),
    ],
)
def test_endpoint_azure_options_select_url_form(start_server, options, path):
    server = start_server(build_responses_body(build_message_item("Done.")) if "responses" in path else DONE)
    model = create_hosted_model(server, "azure:my gpt", **options)
    assert Agent(model).run("Hi.").text == "Done."
    assert model.transport.urls == [f"{AZURE_ORIGIN}/openai/{path}"]
    assert (server.received[0].headers["api-key"], server.bodies[0]["model"]) == ("test-key", "my gpt")


def test_endpoint_key_function_is_called_for_each_request(start_server, monkeypatch):
    async def fetch():
        return "awaited"

    server = start_server(build_error_response("Busy.", 503), DONE)
    tokens = iter(["first", "second"])
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "from-env")
    for key in (lambda: next(tokens), fetch, None):
        Agent(create_hosted_model(server, "azure:gpt", api="chat", api_key=key)).run("Hi.")
    sent = [(request.headers["authorization"], request.headers["api-key"]) for request in server.received]
    assert sent == [(f"Bearer {token}", None) for token in ("first", "second", "awaited", "from-env")]


@pytest.mark.parametrize(
    ("name", "base_url"),
    [
        ("gpt", "https://example.test/v1"),
        ("openai:gpt", "https://example.test/v1"),
        ("openai:gpt", "http://api.openai.com/v1"),
        ("openai:gpt", "https://api.openai.com.example.test/v1"),
        ("openai:gpt", "https://api.openai.co/v1"),
        ("groq:m", "https://api.openai.com/v1"),
        ("anthropic:m", "https://example.test"),
        ("azure:gpt", "https://rented.westus.cloudapp.azure.com"),
        ("foundry:m", "https://example.test/anthropic"),
        ("bedrock:m", "https://bedrock-mantle.eu-west-1.api.aws.example.test"),
        ("bedrock:m", "https://bedrock-runtime.s3.amazonaws.com"),
        ("ollama:m", "https://example.test/v1"),
    ],
)
def test_endpoint_other_host_gets_no_environment_key(start_server, name, base_url):
    server = start_server(build_error_response("Who are you?", 401))
    with pytest.raises(AuthError, match="api_key="):
        Agent(create_hosted_model(server, name, base_url=base_url, api_key=None)).run("Hi.")
    assert "secret" not in str(server.received[0].headers)


def test_endpoint_redirect_is_not_followed(start_server):
    other_server = start_server(DONE)
    with pytest.raises(ModelError, match="Redirects"):
        Agent(start_server(ScriptedResponse("", 307, {"location": other_server.url})).model(api_key="sk-secret")).run(
            "Hi."
        )
    assert other_server.received == []


@pytest.mark.parametrize(
    "reply",
    [
        ScriptedResponse(ERROR_WITH_KEY, 401),
        ScriptedResponse(ERROR_WITH_KEY, 500),
        ScriptedResponse(ERROR_WITH_KEY),
        ScriptedResponse(f"<html>{KEY}</html>", 502),
        ScriptedResponse(f"<html>{KEY}</html>"),
        ScriptedResponse([f"data: {json.dumps(ERROR_WITH_KEY)}\n\n"], chunked=True),
        ScriptedResponse([f"event: error\ndata: {KEY}\n\n"], chunked=True),
    ],
)
def test_endpoint_key_quoted_by_server_is_redacted(start_server, caplog, reply):
    caplog.set_level(logging.DEBUG)
    model = start_server(reply).model(api_key=KEY, retries=1)
    events = []
    with pytest.raises(ModelError) as caught:
        events.extend(Agent(model).stream("Hi."))
    error = caught.value
    assert "hidden" not in f"{traceback.format_exception(error)} {vars(error)} {events} {caplog.text} {model}"


@pytest.mark.parametrize(
    ("name", "options", "expected_text"),
    [
        ("gpt", {}, "provider:model"),
        ("groq:m", {}, "GROQ_API_KEY"),
        ("m", {"base_url": "localhost:8000"}, "http"),
        ("m", {"base_url": "http://user:hidden@example.test"}, "password"),
        ("m", {"base_url": "http://example.test:port/v1"}, "http"),
        ("m", {"base_url": "http://[::1/v1"}, "http"),
        ("vertex:m", {}, "api_key="),
        ("vllm:m", {"api": "grpc"}, "responses"),
        ("vllm:m", {"api": "completions"}, "dialect"),
        ("azure:m", {"base_url": f"{AZURE_ORIGIN}/openai/deployments/m"}, "api_version"),
    ],
)
def test_endpoint_invalid_options_raise_with_fix(monkeypatch, name, options, expected_text):
    monkeypatch.delenv("GROQ_API_KEY")
    with pytest.raises(ConfigError, match=expected_text) as caught:
        Model(name, **options)
    assert "hidden" not in str(caught.value)


def test_endpoint_key_with_line_break_is_rejected(start_server):
    server = start_server(DONE)
    with pytest.raises(ConfigError, match="line break"):
        Agent(server.model(api_key="sk-1\r\nX-Admin: 1")).run("Hi.")
    assert server.received == []


def test_endpoint_extra_headers_are_sent_and_redacted(start_server):
    server = start_server(ScriptedResponse({"error": {"message": "Shop may not use proxy-secret."}}, status=401))
    headers = {"Proxy-Token": "Bearer proxy-secret", "X-Title": "Shop", "authorization": "Basic b3du"}
    with pytest.raises(AuthError, match=r"Shop may not use \[key\]"):
        Agent(Model("m", base_url=server.url, api_key="unused", headers=headers)).run("Hi")
    assert [server.received[0].headers[name.lower()] for name in headers] == list(headers.values())
    with pytest.raises(ConfigError, match="line break"):
        Model("m", base_url=server.url, headers={"X-Title": "a\r\nHost: b"})
    with pytest.raises(ConfigError, match="headers="):
        Agent(Model("m", base_url=server.url), settings={"extra_headers": headers})
