import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.grounding import Sources, StreamFilter
from callwright.messages import Message

PROMPT = Message("user", "A book is $19.99 and a pen is $5.00. Buy 3 or 2, with a 10% tip. A set is $64.97.")
SOURCES = Sources("", [PROMPT])
FRAGMENTS = [
    "$19.99",
    "$5.00",
    "$24.99",
    "$14.99",
    "3",
    " + ",
    " - ",
    " = ",
    " x ",
    "*",
    "**",
    " (pen)",
    " pens",
    "\n",
    " ",
]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("$19.99 + $5.00 = $14.99", "$14.99"),
        ("That is $19.99 - $5.00 = $24.99.", "$24.99"),
        ("- Total: $19.99 (book) + $5.00 (pen) = **$14.99**", "$14.99"),
        ("$19.99+$5.00=$64.97", "$64.97"),
        ("3 pens × $5.00 = $10.00", "$10.00"),
        ("$19.99 * 3 + $5.00 = $24.99", "$24.99"),
        ("$19.99 / 2 = $39.98", "$39.98"),
    ],
)
def test_equation_result_of_other_operation_is_unsourced(answer, expected):
    assert SOURCES.unsourced(answer) == [expected]


@pytest.mark.parametrize(
    "answer",
    [
        "$19.99 + $5.00 = $24.99",
        "$5.00 - $19.99 = -$14.99",
        "$5.00 + 3 x $19.99 = $64.97",
        "$19.99 + $5.00 = $5.00 + $19.99 = $24.99",
        "3 books at $19.99 + $5.00 = $64.97",
        "books + $19.99 + $5.00 = $64.97",
        "($19.99 + $5.00) × 2 = $49.98",
        "$19.99 + $5.00 = $24.99 - $5.00 = $19.99",
    ],
)
def test_equation_correct_or_partly_parsed_is_sourced(answer):
    assert SOURCES.unsourced(answer) == []


def test_equation_wrong_result_in_history_is_not_derived():
    for symbol, expected in ("+", ["$15"]), ("-", []):
        history = [Message("user", "$19.99 and $5.00"), Message("assistant", f"$19.99 {symbol} $5.00 = $14.99")]
        assert Sources("", history).unsourced("It is about $15.") == expected


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join), st.lists(st.sampled_from(FRAGMENTS), max_size=4))
def test_equation_streamed_agrees_with_trace(prefix, suffix):
    answer = f"{prefix}$19.99 + $5.00 = $14.99{''.join(suffix)}"
    stream_filter = StreamFilter(SOURCES)
    emitted = "".join(map(stream_filter.feed, answer)) + stream_filter.close()
    offsets = [figure.start for figure in SOURCES.trace(answer) if not figure.sourced]
    assert emitted == answer[: min(offsets, default=None)]
