import pytest

from callwright.testing import ScriptedModel
from tests.support.gateway_clients import ChatClient
from tests.support.loopback import build_completion, build_stream


@pytest.mark.parametrize("stream", [False, True])
def test_refusal_is_sent_in_refusal_field(serve_agent, start_server, stream):
    upstream = start_server(build_stream({"refusal": "I cannot "}, {"refusal": "help."}))
    reply = ChatClient(serve_agent(upstream.model())).request_reply(stream)
    assert (reply.text, reply.original.refusal) == ("", "I cannot help.")


@pytest.mark.parametrize("stream", [False, True])
def test_refusal_in_withheld_text_is_not_sent_as_content(serve_agent, start_server, stream):
    upstream = start_server(build_completion(refusal="I cannot help."))
    reply = ChatClient(serve_agent(upstream.model(), [], {"grounded": True})).request_reply(stream)
    assert (reply.text, reply.original.refusal) == ("", "I cannot help.")


@pytest.mark.parametrize("stream", [False, True])
def test_refusal_without_text_is_not_empty(serve_agent, start_server, stream):
    upstream = start_server(build_completion(finish="refusal"))
    assert "declined" in ChatClient(serve_agent(upstream.model())).request_reply(stream).original.refusal


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"web_search_options": {"search_context_size": "low"}}, "web_search_options is not supported"),
        ({"web_search_options": {}}, "web_search_options is not supported"),
        ({"audio": {"voice": "alloy"}}, "audio is not supported"),
        ({"messages": [{"role": "assistant", "tool_calls": ["a"]}]}, "list of objects"),
        ({"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}]}, "file id"),
    ],
)
def test_unsupported_request_returns_400_with_cause(serve_agent, fields, expected_text):
    client = ChatClient(serve_agent(ScriptedModel()))
    response = client.post_request(**fields)
    assert response.status == 400
    assert expected_text in client.parse_error(response).message
