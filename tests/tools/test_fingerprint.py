from decimal import Decimal

from callwright.tools.fingerprint import canonicalize_value


def test_canonicalize_value_equal_numbers_and_key_orders_are_equal():
    assert repr(canonicalize_value({"a": 5, "b": Decimal("1.50")})) == repr(canonicalize_value({"b": 1.5, "a": 5.0}))


def test_canonicalize_value_distinct_values_stay_distinct():
    values = (1, True, "1", 10, 1.5e-10, 1.5e-1, 1.5e-100, [1, 2], [2, 1])
    assert len({repr(canonicalize_value(value)) for value in values}) == len(values)
