"""Memoisation never changes a request body."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.dialects import get_dialect, list_dialect_names
from callwright.messages import Call, Message, ToolSpec
from callwright.models.protocols.registry import create_encoder
from callwright.models.providers import ANY_SERVER
from callwright.models.types import ModelRequest

APIS_AND_DIALECTS = [(api, None) for api in ("chat", "responses", "anthropic")]
APIS_AND_DIALECTS += [("chat", name) for name in list_dialect_names() if get_dialect(name).promptable]
TOOLS = [[ToolSpec(name, "", {"type": "object", "properties": {}})] for name in ("look", "find")]


def build_messages(kind, number):
    if isinstance(kind, str):
        return [Message(kind, f"{kind} {number}")]
    calls = [Call(f"c{number}_{index}", "look") for index in range(kind)]
    results = [Message("tool", f"Seen {call.id}", call_id=call.id, name="look") for call in calls]
    return [Message("assistant", calls=calls), *results]


@pytest.mark.parametrize(("api", "dialect"), APIS_AND_DIALECTS)
@given(st.lists(st.tuples(st.sampled_from(["user", "assistant", "system", 1, 2]), st.booleans()), max_size=6))
def test_incremental_encoding_equals_full_encoding(api, dialect, steps):
    encoder = create_encoder(api, ANY_SERVER, "m", dialect and get_dialect(dialect))
    messages = []
    memo = {}
    for number, (kind, tool_list_index) in enumerate(steps):
        messages += build_messages(kind, number)
        incremental_body = encoder.encode_request(
            ModelRequest("Be brief.", messages, TOOLS[tool_list_index], memo=memo)
        )
        assert incremental_body == encoder.encode_request(
            ModelRequest("Be brief.", list(messages), TOOLS[tool_list_index])
        )


@pytest.mark.parametrize(
    ("api", "state"),
    [
        ("chat", {"reasoning_content": "opaque"}),
        ("responses", [{"type": "web_search_call", "id": "opaque"}]),
        ("anthropic", {"position": 1, "content": [{"type": "redacted_thinking", "data": "opaque"}]}),
    ],
)
def test_stateless_message_omits_state_with_or_without_memo(api, state):
    encoder = create_encoder(api, ANY_SERVER, "m")
    answer = Message("assistant", "Hi.", state={api: state})
    request = ModelRequest("", [Message("user", "Hello."), answer, Message("user", "Go.")])
    assert b"opaque" in encoder.encode_request(request)
    assert encoder.get_used_features(request) == {"state"}

    answer.stateless_protocols = (api,)
    body = encoder.encode_request(request)
    assert b"opaque" not in body
    assert encoder.get_used_features(request) == set()

    answer.memo.clear()
    request.memo.clear()
    assert encoder.encode_request(request) == body


def test_prompted_history_is_encoded_again_when_instructions_change():
    encoder = create_encoder("chat", ANY_SERVER, "m", get_dialect("hermes"))
    messages = [Message("user", "Go.")]
    memo = {}
    encoder.encode_request(ModelRequest("Be brief.", messages, TOOLS[0], memo=memo))
    messages += build_messages(1, 0)
    assert b"Be kind." in encoder.encode_request(ModelRequest("Be kind.", messages, TOOLS[0], memo=memo))
