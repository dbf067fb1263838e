import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.errors import ReplyError
from tests.support.stream_parsing import decode_events, split_at_offsets

OFFSETS = st.lists(st.integers(0, 10_000), max_size=12)
ARGUMENTS = st.dictionaries(st.just("user"), st.text(), min_size=1)
LINES = [b"data:", b" ", b'{"a":', b'"\xc3\xa9"}', b"{}", b"\n", b"\r", b"\r\n", b"\n\n", b": note", b"[DONE]"]
LINES += [b"event: error", b"error:", b"\xef\xbb\xbf", b"[", b"]"]


@given(st.lists(st.sampled_from(LINES), max_size=30).map(b"".join), OFFSETS)
def test_decoder_output_is_independent_of_chunk_boundaries(data, offsets):
    assert (
        decode_events(split_at_offsets(data, offsets))
        == decode_events(split_at_offsets(data, range(len(data))))
        == decode_events([data])
    )


@given(st.lists(ARGUMENTS), st.sampled_from(["\n", "\r", "\r\n"]), st.sampled_from([None, 0]), OFFSETS)
def test_decoder_round_trips_events(events, end, indent, offsets):
    lines = [json.dumps(event, ensure_ascii=False, indent=indent).replace("\n", f"{end}data: ") for event in events]
    data = "".join(f": note{end}event: x{end}data:{line}{end}{end}" for line in lines).encode()
    assert decode_events(split_at_offsets(data, offsets)) == (events, False)


def test_decoder_rejects_oversized_event(monkeypatch):
    monkeypatch.setattr("callwright.http.sse.MAX_DOCUMENT_BYTES", 1000)
    assert decode_events([b": ping", b"\n"] * 1000) == ([], False)
    for chunks in ([b"data: {"] + [b"x" * 100] * 11, [b"data: {\n" + b"data:\n" * 1000]):
        with pytest.raises(ReplyError, match="limit"):
            decode_events(chunks)
