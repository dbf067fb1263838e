import json
import random
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.grounding import Figure, Sources
from callwright.grounding.operands import OperandWindow
from callwright.grounding.tracer import MAX_FAILED_SEARCHES
from callwright.messages import Message
from tests.support.histories import build_exchange, find_unsourced

CUSTOMER = {
    "address": {"street": "412 Birch Lane", "unit": "Suite 230", "zip": "60614"},
    "payment_methods": {
        "gift_card_7250692": {"source": "gift_card", "balance": 62, "id": "gift_card_7250692"},
        "credit_card_1656644": {"source": "credit_card", "last_four": "2478", "id": "credit_card_1656644"},
    },
    "orders": ["#W2378156", "#W6247578"],
}
ORDER = {
    "order_id": "#W2378156",
    "items": [
        {"name": "Keyboard", "item_id": "1151293680", "price": 272.33, "options": {"size": "80%"}},
        {"name": "Thermostat", "item_id": "4983901480", "price": 262.47, "options": {"color": "black"}},
        {"name": "Bottle", "item_id": "8538875209", "price": 45.13, "options": {"capacity": "500ml"}},
        {"name": "Lamp", "item_id": "9190635437", "price": 153.23, "options": {"power": "USB"}},
        {"name": "Puzzle", "item_id": "3112842858", "price": 49.1, "options": {"pieces": "1000"}},
    ],
    "payment_history": [{"amount": 782.26, "payment_method_id": "credit_card_1656644"}],
}


def build_product(*prices):
    variants = {str(7706410293 + index): {"available": True, "price": price} for index, price in enumerate(prices)}
    return {"variants": variants}


KEYBOARDS = build_product(272.33, 269.16, 226.11, 244.91, 236.51, 254.84, 268.77, 237.14, 232.49)
THERMOSTATS = build_product(262.47, 249.01, 247.0, 228.96)
BOTTLES = build_product(45.13, 54.85, 50.14)
RETAIL_HISTORY = [
    message
    for index, result in enumerate([CUSTOMER, ORDER, KEYBOARDS, THERMOSTATS, BOTTLES])
    for message in build_exchange(json.dumps(result), call_id=f"c{index}")
]
# Each answer, and the derivation of its derived figure.
RETAIL_ANSWERS = [
    ("The old one was $272.33 and the new one is $269.16, so you get $3.17 back.", "272.33 - 269.16"),
    ("The difference is -$3.17 ($269.16 - $272.33).", "272.33 - 269.16"),
    ("The new keyboard is $226.11. You will be refunded $46.22.", "272.33 - 226.11"),
    ("Bottle: $45.13\nLamp: $153.23\nPuzzle: $49.10\nTotal refund: $247.46", "45.13 + 153.23 + 49.10"),
    ("A refund of $470.69 for the keyboard, the bottle and the lamp.", "272.33 + 45.13 + 153.23"),
    ("Returning the bottle and the puzzle refunds $94.23.", "45.13 + 49.10"),
    ("Two more lamps at $153.23 cost $306.46.", "153.23 × 2"),
    ("Your balance of $62 and the refund of $45.13 make $107.13.", "62.00 + 45.13"),
    ("With the $45.13 refund, gift_card_7250692 will hold $107.13.", "62.00 + 45.13"),
    ("Of the $782.26 paid, $153.23 is refunded, which leaves $629.03.", "782.26 - 153.23"),
    (
        "Keyboard: $272.33 to $269.16. Thermostat: $262.47 to $249.01. Refund: $16.63.",
        "272.33 + 262.47 - 269.16 - 249.01",
    ),
    ("Keyboard: $272.33 to $269.16. Thermostat: $262.47 to $249.01. New total: $518.17.", "269.16 + 249.01"),
    (
        "Was $272.33, now $269.16. Was $262.47, now $249.01. Was $45.13, now $54.85. You get $6.91 back.",
        "272.33 + 262.47 + 45.13 - 269.16 - 249.01 - 54.85",
    ),
    (
        "Was $272.33, now $269.16. Was $262.47, now $249.01. Was $45.13, now $54.85. The new total is $573.02.",
        "269.16 + 249.01 + 54.85",
    ),
]


def list_derivations(answer, *messages):
    figures = Sources("", messages).trace(answer)
    assert all(figure.sourced for figure in figures), figures
    return [figure.derivation for figure in figures if figure.derivation]


@pytest.mark.parametrize(("answer", "expected"), RETAIL_ANSWERS)
def test_trace_correct_calculation_returns_derivation(answer, expected):
    assert list_derivations(answer, *RETAIL_HISTORY) == [expected]


def test_unsourced_changed_amounts_are_nearly_all_flagged():
    sources = Sources("", RETAIL_HISTORY)
    generator = random.Random(0)
    outcomes = []
    for answer, _ in RETAIL_ANSWERS:
        for match in re.finditer(r"\$\d+\.\d\d", answer):
            for cents in 1, 100, 1000, generator.randint(2, 5000):
                wrong_amount = f"${Decimal(match[0][1:]) + Decimal(cents) / 100}"
                flagged = sources.unsourced(answer.replace(match[0], wrong_amount))
                outcomes.append(any(figure.endswith(wrong_amount) for figure in flagged))
    assert sum(outcomes) >= 0.99 * len(outcomes)


@pytest.mark.parametrize(
    ("result", "answer", "expected"),
    [
        ({"price": 19.99, "shipping": 5.0, "weight": 1.5}, "The total is $24.99.", "19.99 + 5.00"),
        ({"price_cents": 1999, "tax_cents": 160, "fee_cents": 90}, "It is $22.49.", "19.99 + 1.60 + 0.90"),
        ({"price": "$19.99", "discount": "$2.50", "tax": "$1.10"}, "Before tax it is $17.49.", "19.99 - 2.50"),
        ({"price": 12.5, "quantity": 3}, "That is $37.50.", "12.50 × 3"),
        ([{"price": 12.5, "qty": 2}, {"price": 3, "qty": 1}, {"price": 9, "qty": 1}], "$37", "12.50 × 2 + 3.00 + 9.00"),
        ([{"sku": "a", "qty": 4}, {"sku": "b", "qty": 7}], "You ordered 11 items.", "4 + 7"),
        (
            {"legs": [{"fare": 94}, {"fare": 80}, {"fare": 51}], "guests": ["a", "b"]},
            "$450",
            "94 × 2 + 80 × 2 + 51 × 2",
        ),
    ],
)
def test_trace_operands_in_one_record_returns_derivation(result, answer, expected):
    assert list_derivations(answer, *build_exchange(json.dumps(result))) == [expected]


def test_trace_total_of_list_returns_its_call_id():
    messages = build_exchange('[{"fare": 94}, {"fare": 80}, {"fare": 51}]')
    assert Sources("", messages).trace("$225") == [Figure("$225", 0, 4, True, "c1", "94 + 80 + 51")]


def test_trace_operands_in_two_short_results_returns_derivation():
    messages = [*build_exchange("19.99"), *build_exchange('{"shipping": 5.0}', call_id="c2")]
    assert list_derivations("The total is $24.99.", *messages) == ["19.99 + 5.00"]


def test_unsourced_whole_total_in_large_result_needs_its_ids():
    routes = [
        [{"flight": f"LH{base + leg}", "fare": 3 * base + leg} for leg in (1, 2)] for base in range(100, 900, 100)
    ]
    messages = build_exchange(json.dumps(routes))
    assert find_unsourced("LH101 and LH102 cost $603.", *messages) == []
    assert find_unsourced("LH201 and LH202 cost $603.", *messages) == ["$603"]


def test_trace_derived_figure_in_later_turn_stays_sourced():
    instructions = Message("system", "A book is $19.99, a pen $5.00 and a sticker $0.40.")
    later_turns = [Message("user", "And a sticker?"), Message("assistant", "$0.40, or $0.40 by post.")] * 30
    messages = [instructions, Message("assistant", "$19.99 + $5.00 = $24.99"), *later_turns]
    assert list_derivations("It was $24.99, so about $25.", *messages) == ["19.99 + 5.00"] * 2
    assert find_unsourced("It was $24.99.", instructions, *later_turns) == ["$24.99"]


def test_unsourced_calculation_from_invented_operand_is_flagged():
    earlier_answer = Message("assistant", "Shipping is $7.77, so $27.76.")
    assert find_unsourced("$19.99 + $7.77 = $27.76", *build_exchange("19.99"), earlier_answer) == ["$7.77", "$27.76"]


def test_unsourced_calculation_from_echoed_argument_is_flagged():
    messages = build_exchange('{"price": 19.99, "tip": 7.77, "qty": 3}', {"tip": 7.77, "qty": 3})
    assert find_unsourced("$27.76, or $59.97", *messages) == ["$27.76", "$59.97"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("The lamp is $153.23, in 5 to 7 days, for $766.15.", "$766.15"),
        ("About $150 and $45.13 make $195.13.", "$195.13"),
        ("The two cheapest cost $455.07.", "$455.07"),
    ],
)
def test_unsourced_range_approximation_or_distant_operand_is_flagged(answer, expected):
    policy = Message("system", "Delivery takes 5 to 7 days.")
    assert find_unsourced(answer, policy, *RETAIL_HISTORY) == [expected]


def test_unsourced_negative_total_stated_as_positive_balance_is_flagged():
    messages = build_exchange("[-80.5, -40.25, -3.0]")
    assert find_unsourced("You owe $123.75.", *messages) == []
    assert find_unsourced("Your balance is $123.75.", *messages) == ["$123.75"]


def test_trace_many_unsourced_figures_limits_searches(monkeypatch):
    targets = []
    monkeypatch.setattr(OperandWindow, "derive_amount", lambda self, target: targets.append(target))
    amounts = [f"${value}.01" for value in range(1, 1000)]
    assert find_unsourced(", ".join(amounts)) == amounts
    assert len(targets) == MAX_FAILED_SEARCHES


@given(st.lists(st.integers(100, 99_999), min_size=2, max_size=8))
def test_trace_total_of_stated_prices_has_derivation_that_equals_it(cents):
    prices = [Decimal(value).scaleb(-2) for value in cents]
    listing = ", ".join(f"${price}" for price in prices)
    total = Sources(listing, []).trace(f"{listing}. Total: ${sum(prices)}")[-1]
    assert sum(map(Decimal, total.derivation.replace("- ", "+ -").split(" + "))) == sum(prices)
    too_large = f"${sum(prices) + Decimal('0.01')}"
    assert Sources(listing, []).unsourced(f"{listing}. Total: {too_large}") == [too_large]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("It is $199 ($100 + $99).", []),
        ("Total: $506\n- $100\n- $99\n- $307", []),
        ("It is $200, at $100 each for 2 seats.", []),
        ("It is $307. The fares were $99 and $41. Pay $100 now and $207 later.", []),
        ("It is $348. The fares are $100, $99, $307 and $41.", ["$348"]),
        ("The fares are $100, $99, $307 and $41. It is $141.", ["$141"]),
        ("The fares are $100, $307 and $41. It is $200 for 2 seats.", ["$200"]),
    ],
)
def test_unsourced_whole_amount_needs_adjacent_operands(answer, expected):
    assert find_unsourced(answer, Message("system", "For 2 seats: $100, $99, $307 or $41.")) == expected


def test_unsourced_whole_difference_needs_single_record():
    fares = {"economy": 100, "business": 191}
    assert find_unsourced("$91", *build_exchange(json.dumps(fares))) == []
    assert find_unsourced("$91", *build_exchange(json.dumps([fares, {"economy": 120, "business": 400}]))) == ["$91"]


def test_unsourced_user_amount_plus_count_is_flagged():
    assert find_unsourced("$151", Message("user", "I have $150 and 1 bag.")) == ["$151"]


def test_trace_long_row_of_digits_returns_few_figures():
    answer = "1 2 " * 1200
    figures = Sources("1 or 2", []).trace(answer)
    assert len(figures) < 130
    assert all(figure.sourced for figure in figures)
    assert Sources("1 or 2", []).unsourced(answer + "7 " + answer)
