import contextlib
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright import Tool
from callwright.tools.coercion import parse_candidates
from callwright.tools.schema import ArgumentValidationError
from tests.support.tools import INTEGER, STRING, coerce_argument

STRING_ARRAY = {"type": "array", "items": STRING}


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (INTEGER, "8", 8),
        (INTEGER, " -8 ", -8),
        (INTEGER, 8.0, 8),
        (INTEGER, "9007199254740993", 9007199254740993),
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "number"}, 5, 5),
        ({"type": "float"}, 5, 5.0),
        ({"type": "tuple", "items": {"type": "float"}}, [5, "3"], [5.0, 3.0]),
        ({"type": "boolean"}, "False", False),
        (STRING, 2024, "2024"),
        (STRING, "[1, 2]", "[1, 2]"),
        ({"type": "string", "enum": ["gold", "silver"]}, "Gold", "gold"),
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["in stock", "-1"]}, "In-Stock", "in stock"),
        (STRING_ARRAY, '["tea", "jam"]', ["tea", "jam"]),
        (STRING_ARRAY, "['tea']", ["tea"]),
        (STRING_ARRAY, "tea", ["tea"]),
        ({"type": "dict", "properties": {"n": INTEGER}}, '{"n": "1"}', {"n": 1}),
        ({"anyOf": [INTEGER, STRING]}, "8", "8"),
        ({"type": ["integer", "null"]}, "8", 8),
        ({"type": ["integer", "null"]}, None, None),
        ({"type": "any"}, "8", "8"),
    ],
)
def test_coercion_unambiguous_value_is_converted(schema, value, expected):
    assert json.dumps(coerce_argument(schema, value)) == json.dumps({"x": expected})


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        *((INTEGER, value) for value in ("1,200", "1.000", 8.5, "eight", True, None, "", 1e300, [8])),
        ({"type": "number"}, "NaN"),
        ({"type": "number"}, "$5"),
        ({"type": "boolean"}, "maybe"),
        (STRING, 1.10),
        (STRING, True),
        ({"enum": ["mb", "MB"]}, "Mb"),
        ({"enum": ["gold"]}, "golden"),
        (STRING_ARRAY, "tea, jam"),
        (STRING_ARRAY, '["tea"]} and jam'),
        (STRING_ARRAY, '["tea", "ja'),
        ({"type": "string", "format": "date"}, "tomorrow"),
    ],
)
def test_coercion_ambiguous_value_is_refused(schema, value):
    with pytest.raises(ArgumentValidationError, match="x"):
        coerce_argument(schema, value)


def test_coercion_number_for_postal_code_is_refused():
    declared_tool = Tool.from_schema(
        {"name": "f", "parameters": {"properties": {"zip": STRING, "status_code": INTEGER}}}
    )
    assert declared_tool.check({"status_code": 501})[0] == {"status_code": 501}
    with pytest.raises(ArgumentValidationError, match="zip"):
        declared_tool.check({"zip": 501})


def test_coercion_null_means_omitted_only_where_not_allowed():
    assert coerce_argument(INTEGER, None, required=False) == {}
    assert coerce_argument({"enum": ["m", "ft"], "default": "N/A"}, "N/A", required=False) == {}
    assert coerce_argument({"type": ["integer", "null"], "default": 5}, None, required=False) == {"x": None}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("nm"), inner),
    max_leaves=6,
)
SCHEMAS = st.recursive(
    st.sampled_from([INTEGER, STRING, {"type": "float"}, {"type": "boolean"}, {"type": "null"}, {"enum": [1, "a"]}]),
    lambda inner: (
        inner.map(lambda item: {"type": "array", "items": item})
        | inner.map(lambda item: {"type": "object", "properties": {"n": item}})
        | st.lists(inner, min_size=1, max_size=3).map(lambda items: {"anyOf": items})
    ),
    max_leaves=4,
)


@given(SCHEMAS, JSON)
def test_coercion_accepted_value_is_a_fixed_point(schema, value):
    try:
        once = coerce_argument(schema, value)
    except ArgumentValidationError:
        return
    assert coerce_argument(schema, once["x"]) == once


@pytest.mark.parametrize(
    "schema",
    [INTEGER, {"type": "number"}, {}, {"type": ["integer", "string"]}, {"allOf": [INTEGER, {"minimum": 0}]}],
)
def test_coercion_long_integer_with_decimal_point_keeps_every_digit(schema):
    assert repr(coerce_argument(schema, Decimal("1234567890123456789.0"))["x"]) == "1234567890123456789"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (INTEGER, Decimal("1.00000000000000000001")),
        (INTEGER, Decimal("1234567890123456789.5")),
        (INTEGER, 1.2345678901234568e18),
        (STRING, 1.2345678901234568e18),
        ({"type": ["integer", "string"]}, 1.2345678901234568e18),
        ({"anyOf": [{"type": "array", "items": INTEGER}, STRING_ARRAY]}, [1.2345678901234568e18]),
    ],
)
def test_coercion_inexact_long_number_is_refused(schema, value):
    with pytest.raises(ArgumentValidationError, match=r"^x[:.]"):
        coerce_argument(schema, value)


@given(st.integers(-(10**30), 10**30), st.sampled_from(["{}", "{}.0", "{}e0", '"{}"', '"{}.0"', "{}0e-1"]))
def test_coercion_any_integer_spelling_is_exact_or_refused(number, template):
    candidates = parse_candidates(template.format(number))
    with contextlib.suppress(ArgumentValidationError):
        assert all(coerce_argument(INTEGER, candidate) == {"x": number} for candidate in candidates)


@pytest.mark.parametrize(
    ("text", "choice"),
    [("MW", "mW"), ("mw", "MW"), ("M", "m"), ("Mb", "MB"), ("MPa", "mPa"), ("MWH", "mWh"), ("Mg/day", "mg/day")],
)
def test_coercion_unit_symbol_in_other_case_is_refused(text, choice):
    with pytest.raises(ArgumentValidationError, match="is not one of"):
        coerce_argument({"enum": [choice, "other"]}, text)


@pytest.mark.parametrize(("text", "choice"), [("usd", "USD"), ("paypal", "PayPal"), ("New_York", "new york")])
def test_coercion_word_in_other_case_is_converted(text, choice):
    assert coerce_argument({"enum": [choice, "other"]}, text) == {"x": choice}


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("Mbar", ["mbar", "psi"]),
        ("MBAR", ["mbar", "psi"]),
        ("mbit", ["Mbit", "byte"]),
        ("Pmol/mol", ["pmol/mol"]),
        ("Mtorr", ["mtorr", "torr"]),
        ("Cal", ["cal", "kcal"]),
    ],
)
def test_coercion_possible_unit_prefix_in_other_case_is_refused(text, choices):
    with pytest.raises(ArgumentValidationError, match="is not one of"):
        coerce_argument({"enum": choices}, text)


@pytest.mark.parametrize("text", ["Gold", "Medium", "pln", "Pay Now", "Yes"])
def test_coercion_plain_word_or_code_in_other_case_is_converted(text):
    converted = coerce_argument({"enum": ["gold", "medium", "PLN", "pay now", "yes", "no"]}, text)
    assert converted["x"].lower() == text.lower()
