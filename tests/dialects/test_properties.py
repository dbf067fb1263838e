import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callwright.dialects import PastCall, get_dialect, list_dialect_names, neutralise
from callwright.dialects.echo_detection import contains_call
from callwright.dialects.registry import REGISTRY
from tests.support.scanning import TOOLS, get_valid_calls, scan_text

DIALECT_NAMES = list_dialect_names()
TOKENS = sorted(REGISTRY.markers.all.tokens)
FRAGMENTS = [
    *"{}[]()<>\"'`\\,;:=# \n",
    *("```", "```json\n", "\n\n", "> ", "For example", "Done.", " and so on" * 20, " " * 170, "analysisA"),
    *("get_orders", "get_time", "user", '{"user": "ada"}', '{"name": "get_time", "arguments": {}}'),
    *("<tool_call>", "</tool_call>", "<think>", "</think>", "<function=get_time>", "</function>", "[get_time()]"),
    *("<parameter=user>", "</parameter>", "<|channel|>final<|message|>", "commentary to=functions.get_time"),
]
NOISE = st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(TOKENS) | st.text(max_size=3), max_size=16).map("".join)
# Unquoted values cannot contain their own end tags, which is why prompts escape them.
TEXT = (st.text(max_size=12) | NOISE).map(lambda text: neutralise(text, ("</parameter>", "</function>")))
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=3,
)
NOTE = st.fixed_dictionaries(
    {}, optional={"body": TEXT, "count": st.integers(), "data": st.fixed_dictionaries({"k": DATA})}
)
CALLS = st.lists(
    st.builds(PastCall, st.just("note"), NOTE)
    | st.builds(PastCall, st.just("get-stock"), st.fixed_dictionaries({"from": TEXT}))
    | st.builds(PastCall, st.just("brave_search"), st.fixed_dictionaries({"query": TEXT})),
    min_size=1,
    max_size=3,
)
SAMPLE_CALLS = [PastCall("order", {"user": "Zoë", "products": ["tea", 'a "b" }']}), PastCall("get_time", {})]


@settings(max_examples=settings.default.max_examples // 2)
@given(CALLS, st.integers(1, 40))
def test_scanner_written_calls_round_trip_in_every_dialect(calls, chunk_size):
    for name in DIALECT_NAMES:
        text = get_dialect(name).write(calls)
        result = scan_text(text)
        assert (get_valid_calls(result.calls), result.text) == ([(call.name, call.arguments) for call in calls], ""), (
            name
        )
        assert scan_text(text, chunk_size) == result, name


@settings(max_examples=settings.default.max_examples * 3)
@given(NOISE, st.integers(1, 200), st.booleans())
def test_scanner_any_chunk_size_gives_same_result(text, chunk_size, cut_off):
    assert (
        scan_text(text, 1, cut_off=cut_off)
        == scan_text(text, chunk_size, cut_off=cut_off)
        == scan_text(text, cut_off=cut_off)
    )


@pytest.mark.parametrize("name", DIALECT_NAMES)
def test_scanner_truncated_reply_yields_only_written_calls(name):
    text = get_dialect(name).write(SAMPLE_CALLS)
    written = [(call.name, call.arguments) for call in SAMPLE_CALLS]
    for end in range(len(text)):
        found = get_valid_calls(scan_text(text[:end], cut_off=True).calls)
        assert found == written[: len(found)]


@pytest.mark.parametrize("name", DIALECT_NAMES)
def test_quoted_call_is_ignored_by_scanner_and_found_by_contains_call(name):
    text = get_dialect(name).write(SAMPLE_CALLS)
    for template in ("See:\n````\n{}\n````", "<think>{}</think>", "{}</think>", "<page>\n{}\n</page>", "He wrote “{}”"):
        assert scan_text(template.format(text)).calls == []
    for document in (f"Please {text} now", json.dumps({"review": text}), json.dumps(json.dumps([text]))):
        assert contains_call("order", SAMPLE_CALLS[0].arguments, document, TOOLS)
        assert not contains_call("order", {"user": "Bo", "products": ["figs"]}, document, TOOLS)


@given(NOISE)
def test_neutralise_any_text_leaves_no_marker(text):
    escaped = neutralise(text)
    assert not any(token in escaped for token in TOKENS)
    assert (len(escaped), neutralise(escaped)) == (len(text), escaped)
