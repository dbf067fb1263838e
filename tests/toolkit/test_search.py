import json
import logging
from urllib.parse import parse_qs, urlsplit

import pytest

from callwright import Agent
from callwright.errors import ConfigError
from callwright.testing import ScriptedModel, call
from callwright.toolkit import brave_search, wolfram_alpha
from tests.support.loopback import ScriptedResponse

KEY = "SECRET-KEY-123"
WEB_RESULT = {
    "title": "Gold &amp; silver",
    "url": "https://gold.example/a",
    "description": "<strong>Gold</strong> is up",
}
BRAVE_RESPONSE = {
    "type": "search",
    "web": {"results": [WEB_RESULT | {"profile": {}}, {"title": "Bare", "url": "https://b.example"}]},
}
WOLFRAM_RESPONSE = """Query:
"2+2"

Result:
4

Number line:
image: https://images.example/1.png

Wolfram|Alpha website result for "2+2":
https://www.wolframalpha.com/input?i=2%2B2"""


@pytest.fixture(autouse=True)
def isolate_search_settings(monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr("callwright.toolkit.search_client._RETRY_DELAY", 0.001)
    for name in ("BRAVE_SEARCH_API_KEY", "BRAVE_API_KEY", "WOLFRAM_APP_ID", "WOLFRAM_ALPHA_APPID"):
        monkeypatch.delenv(name, raising=False)


def run_query(factory, base_url, query="gold", **options):
    tool = factory(api_key=KEY, base_url=base_url, **options)
    return Agent(ScriptedModel(call(tool.name, query=query), "Done."), [tool]).run("Go.").calls[0]


def build_brave_error(status, code, **headers):
    return ScriptedResponse(
        {"type": "ErrorResponse", "error": {"status": status, "code": code, "detail": KEY}}, status, headers
    )


@pytest.mark.parametrize("path", ["", "/", "/res/v1", "/res/v1/web/search"])
def test_brave_returns_compact_results_with_urls(start_server, path):
    server = start_server(BRAVE_RESPONSE)
    record = run_query(brave_search, server.origin + path, "złoto & more #1+2 %41")
    assert json.loads(record.content) == [
        {"title": "Gold & silver", "url": WEB_RESULT["url"], "snippet": "Gold is up"},
        {"title": "Bare", "url": "https://b.example"},
    ]
    request_url = urlsplit(server.received[0].path)
    assert (request_url.path, parse_qs(request_url.query)["q"]) == ("/res/v1/web/search", ["złoto & more #1+2 %41"])
    assert server.received[0].headers["X-Subscription-Token"] == KEY


def test_brave_long_snippet_is_truncated_at_word_boundary(start_server):
    pages = [WEB_RESULT | {"description": text} for text in ("1234567 " * 99, "字" * 999)]
    spaced, unspaced = run_query(brave_search, start_server({"web": {"results": pages}}).origin).result
    assert spaced["snippet"].endswith(" 1234567…") and len(unspaced["snippet"]) == 401


@pytest.mark.parametrize(
    ("factory", "responses", "request_count", "text"),
    [
        (brave_search, [{"type": "search"}], 1, "No results."),
        (brave_search, [build_brave_error(422, "SUBSCRIPTION_TOKEN_INVALID")], 1, "refused the API key"),
        (brave_search, [build_brave_error(422, "VALIDATION")], 1, "could not answer"),
        (brave_search, [build_brave_error(429, "RATE_LIMITED"), BRAVE_RESPONSE], 2, "Gold is up"),
        (brave_search, [build_brave_error(429, "RATE_LIMITED")], 8, "rate limit"),
        (brave_search, [build_brave_error(429, "RATE_LIMITED", **{"retry-after": "3600"})], 1, "rate limit"),
        (brave_search, [build_brave_error(429, "QUOTA_LIMITED")], 1, "quota"),
        (brave_search, ["<html>"], 1, "could not be read"),
        (brave_search, [ScriptedResponse("", 302, {"location": "/elsewhere"})], 1, "could not answer"),
        (wolfram_alpha, [ScriptedResponse("Things to try instead: gold price", 501)], 1, "gold price"),
        (wolfram_alpha, [ScriptedResponse(f"Error 1: Invalid appid {KEY}", 403)], 1, "refused the API key"),
        (wolfram_alpha, [ScriptedResponse("", 503), WOLFRAM_RESPONSE], 2, "Result:\n4"),
        (wolfram_alpha, [lambda request: ScriptedResponse(request.path, 500)], 3, "could not answer"),
        (wolfram_alpha, [lambda request: ScriptedResponse(request.path, 501)], 1, "did not understand"),
    ],
)
def test_search_http_error_is_reported_without_key(start_server, caplog, factory, responses, request_count, text):
    server = start_server(*responses)
    record = run_query(factory, server.origin)
    assert (len(server.received), text in record.content) == (request_count, True)
    assert KEY not in repr(record) + caplog.text


def test_wolfram_returns_answer_and_source(start_server):
    server = start_server(WOLFRAM_RESPONSE)
    record = run_query(wolfram_alpha, server.origin, "2+2")
    assert record.content.endswith("Result:\n4\n\nNumber line:\n\nSource: https://www.wolframalpha.com/input?i=2%2B2")
    request_url = urlsplit(server.received[0].path)
    assert request_url.path == "/api/v1/llm-api"
    assert parse_qs(request_url.query) == {"input": ["2+2"], "maxchars": ["2000"], "appid": [KEY]}


def test_search_connection_error_does_not_leak_key(start_server, caplog):
    record = run_query(wolfram_alpha, start_server(lambda request: 1 / 0).origin)
    assert record.content == "Error: Wolfram|Alpha could not be reached."
    assert KEY not in repr(record) + caplog.text


@pytest.mark.parametrize("factory", [brave_search, wolfram_alpha])
def test_search_blank_or_long_query_is_not_sent(start_server, factory):
    server = start_server(BRAVE_RESPONSE)
    assert [run_query(factory, server.origin, query).status for query in (" ", "a" * 3000)] == ["error", "error"]
    assert not server.received


@pytest.mark.parametrize(
    ("factory", "variable"), [(brave_search, "BRAVE_SEARCH_API_KEY"), (wolfram_alpha, "WOLFRAM_APP_ID")]
)
def test_search_factory_validates_key(factory, variable, monkeypatch, start_server):
    with pytest.raises(ConfigError, match=variable):
        factory()
    monkeypatch.setenv(variable, f"{KEY}\r\n")
    assert factory().effect == "read"
    with pytest.raises(ConfigError, match="not sent to another base_url"):
        factory(base_url=start_server(BRAVE_RESPONSE).origin)
    with pytest.raises(ConfigError, match="Copy it again"):
        factory("a\nb")


def test_brave_accepts_llama_builtin_syntax(start_server):
    model = ScriptedModel('<|python_tag|>brave_search.call(query="gold")<|eom_id|>', "Up.", dialect="llama3-json")
    result = Agent(model, [brave_search(KEY, base_url=start_server(BRAVE_RESPONSE).origin)]).run("Gold?")
    assert result.calls[0].result[0]["url"] == WEB_RESULT["url"]


@pytest.mark.parametrize("status", [200, 400, 501])
def test_search_redacts_percent_encoded_key(start_server, caplog, status):
    server = start_server(lambda request: ScriptedResponse(request.path, status))
    tool = wolfram_alpha("SECRET+KEY/1", base_url=server.origin)
    record = Agent(ScriptedModel(call(tool.name, query="gold"), "Done."), [tool]).run("Go.").calls[0]
    assert "SECRET" not in record.content + caplog.text


@pytest.mark.parametrize(
    ("factory", "options", "expected_trust"),
    [
        (brave_search, {}, "none"),
        (brave_search, {"trusted": None}, "fields"),
        (wolfram_alpha, {}, "fields"),
        (wolfram_alpha, {"trusted": False}, "none"),
    ],
)
def test_search_tool_trust_follows_option(factory, options, expected_trust):
    assert factory(api_key=KEY, **options).trust == expected_trust
