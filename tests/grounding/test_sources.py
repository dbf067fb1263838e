import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from callwright.grounding import Figure, Sources, evidence
from callwright.grounding.number_index import MAX_ADDENDS
from callwright.messages import Message, create_runtime_message
from tests.support.histories import build_exchange, find_unsourced
from tests.support.labelled_answers import ANSWER_FILES, score_answers


def test_trace_labelled_answers_meets_error_limits():
    counts, errors = score_answers(ANSWER_FILES)
    assert counts["answers"] >= 200
    assert counts["false_negatives"] <= 0.02 * counts["wrong"], errors
    assert counts["false_positives"] <= 0.02 * counts["right"], errors


def test_trace_mixed_figures_returns_offsets_and_call_ids():
    messages = [Message("user", "I have 8 points"), *build_exchange("16"), *build_exchange("2.5", call_id="c2")]
    assert Sources("", messages).trace("8 give $16, not 99 or 2,50 €.") == [
        Figure("8", 0, 1, True, None),
        Figure("$16", 7, 10, True, "c1"),
        Figure("99", 16, 18, False, None),
        Figure("2,50 €", 22, 28, True, "c2"),
    ]


def test_unsourced_instructions_and_system_messages_are_sources():
    assert Sources("Delivery is $7.", [Message("system", "Tax is 23%")]).unsourced("$7 and 23%, $9") == ["$9"]


def test_unsourced_model_and_runtime_text_is_not_source():
    claim = Message("assistant", "You have $4,500.")
    assert find_unsourced("$4,500", claim, create_runtime_message("$4,500 has no source."), claim) == ["$4,500"]


@pytest.mark.parametrize("status", ["unknown", "refused", "repeated", "skipped", "denied", "pending", "proposed"])
def test_unsourced_runtime_result_is_not_source(status):
    assert find_unsourced("$4,500", *build_exchange("4500 is not valid", status=status)) == ["$4,500"]


@pytest.mark.parametrize("status", ["ok", "error", None])
def test_unsourced_result_with_echo_flags_only_echo(status):
    messages = build_exchange("Cannot send 900: only 120 left", {"amount": 900}, status)
    assert find_unsourced("You have $120, not $900.", *messages) == ["$900"]


@pytest.mark.parametrize(
    ("arguments", "result", "answer"),
    [
        ({"code": "print(4_500)"}, "4500", "$4,500"),
        ({"code": "print(4.5e3)"}, "4500.0", "$4,500"),
        ({"code": "print(max(1,4500))"}, "4500", "$4,500"),
        ({"code": "print([1,450])"}, "[1, 450]", "$450"),
        ({"code": "x=abs(-4500)\nprint(x)"}, "4500", "$4,500"),
        ({"order": {"lines": [{"price": "4500"}]}}, '{"total": 4500.0}', "$4,500"),
        ({"amount": 4500.567}, "Sent $4,500.57", "$4,500.57"),
        ({"amount": 45}, '{"amount_cents": 4500}', "$45"),
        ({"amount_cents": 4500}, "Sent $45.00", "$45"),
        ({"credit_limit": 4500}, '{"amount": 4500}', "$4,500"),
        ({"rate": 0.15}, "Applied 15%", "15%"),
        ({"customer_id": 4500}, "No customer 4500", "$4,500"),
        ({"customer_id": 4500}, '{"customerId": 4500}', "4500"),
    ],
)
def test_unsourced_reformatted_echo_is_flagged(arguments, result, answer):
    assert find_unsourced(answer, *build_exchange(result, arguments)) == [answer]


@pytest.mark.parametrize(
    ("result", "right", "wrong"),
    [
        ('{"credit_limit": 5000}', "$5,000", "$500"),
        ("2.99", "$3", "3"),
        ("5", "**5**", "5** million"),
        ("2350000", "2 mln 350 tys", "2 mln 530 tys"),
        ("312696", "313,000", "310,000"),
        ("323.07", "$320 or so", "$320"),
        ("Fixed in 3.2.4", "3.2.4", "3.4.2"),
        ("Flight W6", "W6", "6"),
        ('{"discount_pct": 10}', "10%", "$10"),
    ],
)
def test_unsourced_near_miss_is_flagged(result, right, wrong):
    assert find_unsourced(f"Here: {right}", *build_exchange(result)) == []
    assert find_unsourced(f"Here: {wrong}", *build_exchange(result)) == [wrong]


@pytest.mark.parametrize(
    ("result", "answer", "expected"),
    [
        ('{"id": "credit_card_1656644"}', "The card ending in 6644, not the one ending in 6645.", ["6645"]),
        ('{"payment": "gift_card_7250692"}', "Gift card ****0692, or karta z końcówką 0692.", []),
        ('{"orders": ["#W2378156"]}', "The order ending with 156 (…8156), not 2378.", ["2378"]),
        ('{"account": 55512345}', "The account ending in 2345 holds 2345.", ["2345"]),
        ('{"id": "credit_card_1656644"}', "You owe $6,644, or $1,656,644.", ["$6,644", "$1,656,644"]),
    ],
)
def test_unsourced_tail_of_id_passes_only_as_id(result, answer, expected):
    assert find_unsourced(answer, *build_exchange(result)) == expected


def test_unsourced_tail_of_echoed_id_is_flagged():
    messages = build_exchange("No card credit_card_1656644", {"card_id": "credit_card_1656644"}, "error")
    assert find_unsourced("The card ending in 6644", *messages) == ["6644"]


def test_unsourced_count_of_keyed_or_flagged_records_passes():
    variants = {f"v{letter}": {"available": letter < "g"} for letter in "abcdefghi"}
    messages = build_exchange(json.dumps({"variants": variants}))
    assert find_unsourced("Of 9 variants, 6 are available, not 7.", *messages) == ["7"]


def test_unsourced_temperature_without_minus_is_flagged():
    assert find_unsourced("Low -2°C, high 2.4°C, that is 2° below zero", *build_exchange("-2.4")) == ["2.4"]


def test_unsourced_echo_of_user_figure_passes():
    assert not find_unsourced("$4,500", Message("user", "Send 4500"), *build_exchange("Sent 4500", {"amount": 4500}))


def test_unsourced_reused_or_absent_call_id_matches_its_call():
    assert not find_unsourced("$70", *build_exchange("70", {"x": 1}), *build_exchange("ok", {"x": 70}))
    assert find_unsourced("$70", *build_exchange("70", {"x": 70}, call_id="")) == ["$70"]


def test_unsourced_sum_of_two_user_figures_passes():
    user = Message("user", "I have 500, 70 and 4 points, and my id is 9000")
    assert find_unsourced("570, 574, 1000, 9500, 511", user, *build_exchange("11")) == ["574", "1000", "9500", "511"]


def test_unsourced_sum_of_old_user_figures_is_flagged():
    later = [Message("user", "and 0.25")] * MAX_ADDENDS
    messages = [Message("user", "500 and 70"), *later]
    assert find_unsourced("That makes 570", *messages) == ["570"]
    assert find_unsourced("500 and 70", *messages) == []


def test_sources_second_check_reuses_parsed_messages(monkeypatch):
    messages = [Message("user", "I have 12"), *build_exchange("34")]
    assert not find_unsourced("12 and 34", *messages)
    monkeypatch.delattr(evidence, "iter_fields")
    assert not find_unsourced("12 and 34", *messages)


@pytest.mark.parametrize(
    "answer",
    [
        "On 5th May, 2024, 05-May-2024, 5. 1. 2024, 2024/1/5, 9 II 2027 or May 5th-7th.",
        "Due 3/15, valid through 7/2027, as of 2024, in 2019–23, between 2019 and 2023, FY2025, the 1990s.",
        "At 9am, 9:05, 09:05:33, 14h30, 9-5pm or 5 o'clock.",
        "1) a\n(2) b\n3.) c\n**4.** d\n- 5. e\n6: f\n7 - g\n8️⃣ h\n10. i",
        "1 – a\n• 2. b\n**3**. c\n[4] d\n  4.1 e, or 1) f, 2) g 3) h",
        "Wysyłka 22 XII, do 29.12, w godzinach 8-16; el lunes 29; le 14 mars à 9 h 30.",
        "Steps: 1. Open the app. 2. Tap pay. 3. Confirm, as in [1].",
        "No one waits a second; a dozen, or thousands of people, had COVID-19 and B12.",
    ],
)
def test_unsourced_dates_times_markers_and_names_pass(answer):
    assert find_unsourced(answer) == []


def test_unsourced_non_ascii_digits_are_checked():
    assert find_unsourced("余额是50元, not ٤٢ or ７０", *build_exchange("70")) == ["50", "٤٢"]


def test_unsourced_long_number_compares_every_digit():
    assert not find_unsourced(f"It is {2**300}.", *build_exchange(str(2**300)))
    assert find_unsourced(f"It is {2**64 + 1}.", *build_exchange(str(2**64)))


@pytest.mark.parametrize("result", ["[" * 5000, "9" * 9000, "1e999999", "NaN", '"\\ud800"', "1e-999", ""])
def test_unsourced_malformed_result_supports_nothing(result):
    assert find_unsourced("$17", *build_exchange(result)) == ["$17"]


@example(15_624_999_999, ",.")
@given(st.integers(1, 10**12), st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]))
def test_unsourced_any_locale_parses_same_value(cents, separators):
    def format_price(value):
        return f"It costs {value // 100:,}.{value % 100:02} €".translate(str.maketrans(",.", separators))

    messages = build_exchange(json.dumps({"price": cents / 100}))
    assert not find_unsourced(format_price(cents), *messages)
    for wrong in (cents + 1, cents * 10, cents * 100, cents * 1000):
        assert find_unsourced(format_price(wrong), *messages)


@given(st.text(max_size=60))
def test_trace_any_text_returns_ordered_spans(text):
    figures = Sources(text, build_exchange(text)).trace(text)
    assert all(figure.text == text[figure.start : figure.end] != "" for figure in figures)
    assert [figure.start for figure in figures] == sorted({figure.start for figure in figures})


@pytest.mark.parametrize("tail", ["1777", "1999", "2150"])
def test_unsourced_id_tail_resembling_year_is_checked(tail):
    answer = f"The card ending in {tail}."
    assert Sources('Use "card_5556644".', []).unsourced(answer) == [tail]
    assert Sources(f'Use "card_555{tail}".', []).unsourced(answer) == []
    assert Sources("", []).unsourced(f"It was founded in {tail}. The lease ends in 2030.") == []
