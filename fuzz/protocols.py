"""Fuzz the SSE decoder and the three parsers: no crash, one response for any split or decoder, a valid next request.

Run from the repository's root: `python -m fuzz.protocols -max_total_time=600`.
"""

import json
import sys

import atheris

with atheris.instrument_imports(include=["callwright"]):
    from callwright.messages import Message
    from callwright.models.protocols.registry import create_encoder
    from callwright.models.providers import ANY_SERVER
    from callwright.models.types import ModelRequest
    from tests.support import protocol_responses as fixtures
    from tests.support.loopback import build_call_fragment, build_stream
    from tests.support.stream_parsing import decode_events, parse_stream, split_at_offsets, summarize_outcome

    # Created here, so that the lazily imported protocols are instrumented.
    ENCODERS = {api: create_encoder(api, ANY_SERVER, "m") for api in ("chat", "responses", "anthropic")}

AL = {"user": "Al"}
_DELTAS = [
    {"content": "Hi", "reasoning_content": "Hm", "reasoning_details": [{"type": "reasoning.text", "text": "Hm"}]},
    {"content": [{"type": "text", "text": "Hi"}], "function_call": {"name": "get_time", "arguments": "{}"}},
    {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}], "signature": "c2ln"}]},
    *(build_call_fragment(text, 0, "a", "get_orders") for text in ("", "{}", '{"user": "Al"}')),
    *(build_call_fragment(text, 1) for text in ('{"user": ', '"Al"}')),
]
_ITEMS = [
    fixtures.build_reasoning_item(),
    fixtures.build_message_item("Hi"),
    fixtures.build_call_item("get_orders", AL),
]
EVENTS = {
    "chat": decode_events([chunk.encode() for chunk in build_stream(*_DELTAS).body])[0],
    "responses": fixtures.build_responses_events(fixtures.build_responses_body(*_ITEMS)),
    "anthropic": fixtures.build_anthropic_events(
        fixtures.build_anthropic_body(
            fixtures.build_thinking_block(),
            "Hi",
            fixtures.build_tool_use_block("get_orders", AL),
            fixtures.build_tool_use_block("search", {"filter": [{"filter": "a"}]}, "toolu_2"),
        )
    ),
}
_UNEXPECTED_STRINGS = ["", "b", "get_time", "length", "max_tokens", "{", "}", "\ud83d"]
UNEXPECTED_VALUES = [None, 0, 1, True, 1e400, *_UNEXPECTED_STRINGS, [], {}, [1], [{}], AL]
LINES = [b"data:", b"\n", b"\n\n", b"\r", b"event: error", b"error:", b"[DONE]", b'{"a":1}', b"\xef\xbb\xbf"]


def mutate_value(value, data):
    """A copy with one value replaced. Random bytes would seldom get past the JSON decoder."""
    consume_integer = data.ConsumeIntInRange
    if type(value) not in (dict, list) or not value or not consume_integer(0, 7):
        return (
            UNEXPECTED_VALUES[consume_integer(0, len(UNEXPECTED_VALUES) - 1)]
            if consume_integer(0, 3)
            else data.ConsumeUnicode(consume_integer(0, 40))
        )
    key = list(value)[consume_integer(0, len(value) - 1)] if type(value) is dict else consume_integer(0, len(value) - 1)
    copy = value.copy()
    copy[key] = mutate_value(value[key], data)
    return copy


def check_input(fuzz_input: bytes) -> None:
    noise = b"".join(bytes([byte]) if byte < 128 else LINES[byte % len(LINES)] for byte in fuzz_input)
    assert repr(decode_events([noise])) == repr(decode_events(split_at_offsets(noise, fuzz_input[:8]))), noise

    data = atheris.FuzzedDataProvider(fuzz_input)
    api = data.PickValueInList(list(ENCODERS))
    events = list(EVENTS[api])
    while data.remaining_bytes() and 0 < len(events) < 60:
        index, action = data.ConsumeIntInRange(0, len(events) - 1), data.ConsumeIntInRange(0, 3)
        if action > 1:
            events[index] = mutate_value(events[index], data)
        else:
            events[index : index + 1] = [events[index], data.PickValueInList(events)] if action else []
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    outcome = parse_stream(api, [stream])
    assert summarize_outcome(outcome) == summarize_outcome(
        parse_stream(api, split_at_offsets(stream, [byte * 13 for byte in fuzz_input[:8]]), use_fast_path=False)
    ), stream
    if not isinstance(outcome[0], type):
        message = outcome[0].message
        assert len({call.id for call in message.calls} - {""}) == len(message.calls), stream
        assert all(type(json.loads(call.arguments)) is dict for call in message.calls), stream
        for encoder in ENCODERS.values():
            json.loads(encoder.encode_request(ModelRequest("", [message, Message("user", "Go.")])))


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
