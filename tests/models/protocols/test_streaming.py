"""Properties that hold for the parser of every protocol."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.errors import ReplyError, TransportError
from tests.support.loopback import build_call_fragment, build_stream
from tests.support.protocol_responses import (
    build_anthropic_body,
    build_anthropic_events,
    build_call_item,
    build_message_item,
    build_reasoning_item,
    build_responses_body,
    build_responses_events,
    build_thinking_block,
    build_tool_use_block,
)
from tests.support.provider_mocks import build_sse_response
from tests.support.stream_parsing import parse_stream, split_at_offsets, summarize_outcome
from tests.support.wire_cases import CASES

OFFSETS = st.lists(st.integers(0, 10_000), max_size=12)
ARGUMENTS = st.dictionaries(st.just("user"), st.text(), min_size=1)


def test_wire_cases_parse_identically_byte_by_byte():
    for data in (case["body"].encode() for case in CASES if case["stream"]):
        assert summarize_outcome(parse_stream("chat", split_at_offsets(data, range(len(data))))) == summarize_outcome(
            parse_stream("chat", [data], use_fast_path=False)
        )


def build_stream_bytes(api, text, calls, offsets):
    if api == "chat":
        deltas = [
            build_call_fragment(fragment, n, f"c{n}", "get_orders")
            for n, entry in enumerate(calls)
            for fragment in split_at_offsets(json.dumps(entry), offsets)
        ]
        scripted_response = build_stream(*split_at_offsets(text, offsets), *deltas)
    elif api == "responses":
        items = [build_call_item("get_orders", entry, str(n)) for n, entry in enumerate(calls)]
        scripted_response = build_sse_response(
            build_responses_events(build_responses_body(build_reasoning_item(), build_message_item(text), *items))
        )
    else:
        blocks = [build_tool_use_block("get_orders", entry, f"c{n}") for n, entry in enumerate(calls)]
        scripted_response = build_sse_response(
            build_anthropic_events(build_anthropic_body(build_thinking_block(), text, *blocks))
        )
    return "".join(scripted_response.body).encode()


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
@given(st.from_regex(r"Zoë( [a-z🍕]+)*", fullmatch=True), st.lists(ARGUMENTS, max_size=3), OFFSETS)
def test_parser_output_is_independent_of_chunk_boundaries(api, text, calls, offsets):
    response, emitted_text = parse_stream(api, split_at_offsets(build_stream_bytes(api, text, calls, offsets), offsets))
    assert response.message.text == emitted_text == text
    assert [(json.loads(call.arguments), call.fault) for call in response.message.calls] == [
        (entry, None) for entry in calls
    ]


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_truncated_stream_gives_complete_response_or_error(api):
    data = build_stream_bytes(api, "Hi", [{"user": "Al"}, {"user": "Bo"}], [5])
    expected = summarize_outcome(parse_stream(api, [data]))
    assert all(
        summarize_outcome(parse_stream(api, [data[:end]])) in (expected, TransportError)
        for end in range(0, len(data), 7)
    )


def test_parser_rejects_too_many_calls():
    data = "".join(
        build_stream(*(build_call_fragment("{}", n, f"c{n}", "get_time") for n in range(1025))).body
    ).encode()
    assert parse_stream("chat", [data])[0] is ReplyError


@pytest.mark.parametrize("api", ["responses", "anthropic"])
@pytest.mark.parametrize("fragment", [b'"H"', b'"{\\"user\\""'])
def test_non_string_fragment_raises_while_parsing(api, fragment):
    data = build_stream_bytes(api, "Hi", [{"user": "Al"}], [])
    assert parse_stream(api, [data.replace(fragment, b"[1]")])[0] is TypeError
