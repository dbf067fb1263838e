import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.grounding import Sources, StreamFilter
from callwright.grounding.tracer import MAX_LOOKAHEAD_LENGTH
from callwright.messages import Message
from tests.support.labelled_answers import ANSWER_FILES, read_answers

SOURCES = Sources("", [Message("user", "4250.5, 1, 2, 5, 15%, 200 and -7")])
WORDS = """  |, |. |200|4,250.50|4 250|000|15|2026|about |the balance is | million| mil| millones| March| de | to |
 and |two| hundred|twenty|th| dollars| cents| zł| pm| points| below|zweihundert|tausend| may| be|in |{,}| or |per |
at |half a |id |1.|p.m|×10^|600 123|**| = | or so| is |1. |2. | usd| h |step """
FRAGMENTS = [*"1257 ,.-+$€%:/()[]#\n*kmetx°'_\\", *WORDS.replace("\n", "").split("|")]
PRICE_SOURCES = Sources("A book is $19.99, a pen $5.00 and a bag $7.25. Buy 3.", [])
ARITHMETIC_FRAGMENTS = [
    *["$19.99", "$5.00", "$7.25", "$24.99", "$14.99", "$32.24", "$59.97", "$25", "3", "three", "about ", "-", " to "],
    *[" ", " ", ", ", " + ", "\n", "`", "```", "json", "{", "https://", "www.", ")", " item "],
]


def filter_chunks(sources, chunks):
    stream_filter = StreamFilter(sources)
    return "".join(map(stream_filter.feed, chunks)) + stream_filter.close(), stream_filter.blocked


def get_expected_output(sources, answer):
    unsourced_offsets = [figure.start for figure in sources.trace(answer) if not figure.sourced]
    return answer[: min(unsourced_offsets, default=None)], bool(unsourced_offsets)


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join), st.integers(2, 9))
def test_stream_filter_any_chunking_agrees_with_trace(answer, size):
    for chunks in [answer], answer, [answer[start : start + size] for start in range(0, len(answer), size)]:
        assert filter_chunks(SOURCES, chunks) == get_expected_output(SOURCES, answer)


def test_stream_filter_labelled_answers_agree_with_trace():
    for path in ANSWER_FILES:
        for sources, answer, _ in read_answers(path):
            assert filter_chunks(sources, answer) == get_expected_output(sources, answer), answer


@given(st.lists(st.sampled_from(ARITHMETIC_FRAGMENTS), max_size=30).map("".join), st.integers(2, 9))
def test_stream_filter_arithmetic_and_code_agree_with_trace(answer, size):
    for chunks in answer, [answer[start : start + size] for start in range(0, len(answer), size)]:
        assert filter_chunks(PRICE_SOURCES, chunks) == get_expected_output(PRICE_SOURCES, answer)


def test_feed_total_before_operands_is_emitted_once_derived():
    stream_filter = StreamFilter(PRICE_SOURCES)
    chunks = ["Total: $24.99 for", " a $19.99 book", " and a $5.00 pen."]
    assert list(map(stream_filter.feed, chunks)) == ["Total: ", "", "$24.99 for a $19.99 book and a $5.00 pen."]
    assert not stream_filter.blocked


@pytest.mark.parametrize("distance", [MAX_LOOKAHEAD_LENGTH - 40, MAX_LOOKAHEAD_LENGTH + 1])
def test_stream_filter_distant_operands_agree_with_trace(distance):
    answer = f"Total: $24.99 {'x' * distance} $19.99 and $5.00."
    expected = get_expected_output(PRICE_SOURCES, answer)
    assert expected[1] == (distance > MAX_LOOKAHEAD_LENGTH)
    assert filter_chunks(PRICE_SOURCES, answer) == expected


def test_feed_incomplete_figure_buffers_only_that_figure():
    stream_filter = StreamFilter(SOURCES)
    chunks = ["Your balance", " is ", "$4,2", "50.50", " right", " now."]
    assert list(map(stream_filter.feed, chunks)) == ["Your balance", " is ", "", "", "$4,250.50 right", " now."]


def test_feed_sourced_prefix_of_unsourced_figure_is_not_emitted():
    assert filter_chunks(SOURCES, ["You have $200", " ", "mil", "lion today."]) == ("You have ", True)


def test_feed_after_unsourced_figure_emits_nothing():
    stream_filter = StreamFilter(SOURCES)
    assert stream_filter.feed("It is $99 today") == "It is "
    assert stream_filter.blocked
    assert stream_filter.feed(", or $200 tomorrow.") == stream_filter.close() == ""


def test_feed_long_run_of_figures_keeps_emitting():
    stream_filter = StreamFilter(SOURCES)
    assert len("".join(stream_filter.feed("$200 ") for _ in range(100))) > 400
