import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.evals.bfcl import find_failure
from callwright.evals.records import RecordedCall
from tests.support.eval_cases import JSON_VALUES, build_bfcl_case

FLOAT_ARRAY = {"type": "array", "items": {"type": "float"}}


@pytest.mark.parametrize(
    ("schema", "accepted", "value", "failure"),
    [
        ({"type": "float"}, [5.0], 5, None),
        ({"type": "integer"}, [5], 5.0, "wrong type"),
        ({"type": "integer"}, [1], True, "wrong type"),
        ({"type": "integer"}, ["", 5], 6, "wrong optional value"),
        ({"type": "string"}, ["New York, NY"], "new_york ny", None),
        (FLOAT_ARRAY, [[5.0, 3.0]], [5, 3], "wrong type"),
        (FLOAT_ARRAY, [[5.0, 3.0]], [3.0, 5.0], "wrong value"),
        (FLOAT_ARRAY, ["data['x']"], "data['x']", None),
        (FLOAT_ARRAY, ["data['x']"], "DATA['x']", "wrong value"),
        ({"type": "dict"}, [{"x": ["A"], "y": ["", 1]}], {"x": "a"}, None),
        ({"type": "dict"}, [{"x": ["A"]}], {"x": "a", "z": 1}, "wrong value"),
    ],
)
def test_find_failure_checks_value_and_type(schema, accepted, value, failure):
    assert find_failure(build_bfcl_case(schema, accepted), [RecordedCall("f", {"a": value})]) == failure


@pytest.mark.parametrize(
    ("calls", "failure"),
    [
        ([("f", {"a": 2}), ("f", {"a": 1})], None),
        ([("f", {"a": 1}), ("f", {"a": 1})], "wrong value"),
        ([("f", {"a": 1}), ("g", {"a": 2})], "wrong tool"),
        ([("f", {"a": 1}), ("f", {})], "missing argument"),
        ([("f", {"a": 1}), ("f", {"a": 2, "b": 0})], "unexpected argument"),
        ([("f", {"a": 1})], "too few calls"),
    ],
)
def test_find_failure_matches_calls_in_any_order(calls, failure):
    assert (
        find_failure(build_bfcl_case({"type": "integer"}, [1], [2]), [RecordedCall(*call) for call in calls]) == failure
    )


@given(JSON_VALUES, st.sampled_from([FLOAT_ARRAY, {"type": "dict"}, {"type": "array", "items": {"type": "dict"}}]))
def test_find_failure_rejects_arbitrary_values(value, schema):
    assert find_failure(build_bfcl_case(schema, [[{"b": [1]}], {"b": [1]}]), [RecordedCall("f", {"a": value})])
