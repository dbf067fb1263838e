import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.errors import ConfigError
from callwright.tools.schema import ArgumentValidationError
from callwright.tools.schema_upgrade import upgrade_schema
from tests.support.tools import INTEGER, STRING, coerce_argument, define_tool

POSITIVE = {"type": "number", "minimum": 0, "exclusiveMinimum": True}
CASES = [
    (POSITIVE, 0.5, 0),
    ({"maximum": 5, "exclusiveMaximum": True}, 4, 5),
    ({"maximum": 5, "exclusiveMaximum": False, "exclusiveMinimum": True}, 5, 6),
    ({"type": "array", "contains": POSITIVE}, [0, 1], [0]),
    ({"items": [INTEGER], "additionalItems": False}, [1], [1, 2]),
    ({"items": [INTEGER], "additionalItems": POSITIVE}, [0, 1], [0, 0]),
    ({"items": INTEGER, "additionalItems": False}, [1, 2], [1, "a"]),
    ({"properties": {"a": {"type": "integer", "required": True}}}, {"a": 1}, {}),
    ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
    ({"dependencies": {"a": {"properties": {"b": POSITIVE}}}}, {"b": 0}, {"a": 1, "b": 0}),
    ({"$id": "#/properties/x", "type": "integer", "description": None}, 1, "a"),
    ({"definitions": {"a": {"id": "#count", **INTEGER}}, "$ref": "#count"}, 1, "a"),
]


@pytest.mark.parametrize(("schema", "valid_value", "invalid_value"), CASES)
def test_upgrade_schema_legacy_keyword_is_enforced(schema, valid_value, invalid_value):
    assert coerce_argument(schema, valid_value) == {"x": valid_value}
    with pytest.raises(ArgumentValidationError):
        coerce_argument(schema, invalid_value)


@pytest.mark.parametrize("keyword", ["nullable", "x-nullable"])
@pytest.mark.parametrize(
    "schema",
    [
        STRING,
        {"enum": ["a"]},
        {"type": "string", "enum": ["a"]},
        {"const": "a"},
        {"$ref": "#/$defs/Name"},
        {"allOf": [{"$ref": "#/$defs/Name"}]},
        {"type": "string", "allOf": [STRING, {"minLength": 1}]},
        {"oneOf": [STRING, INTEGER]},
    ],
)
def test_upgrade_schema_nullable_keeps_explicit_null(schema, keyword):
    declared_tool = define_tool({"properties": {"x": {keyword: True, **schema}}, "$defs": {"Name": STRING}})
    assert declared_tool.check({"x": None})[0] == {"x": None}
    assert declared_tool.check({"x": "a"})[0] == {"x": "a"}
    with pytest.raises(ArgumentValidationError):
        declared_tool.check({"x": {}})


def test_upgrade_schema_property_named_like_a_keyword_is_kept():
    schema = {"properties": dict.fromkeys(("id", "nullable", "required", "dependencies", "items"), STRING)}
    assert upgrade_schema(schema) == schema


KEYWORDS = st.sampled_from(
    sorted({"nullable", "enum", "required", "allOf", "dependentSchemas"}.union(*(schema for schema, _, _ in CASES)))
)
JSON_VALUES = st.recursive(
    st.sampled_from([None, True, False, 1, "array", "#a"]),
    lambda children: st.lists(children, max_size=2) | st.dictionaries(KEYWORDS, children, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYWORDS, JSON_VALUES, max_size=4))
def test_upgrade_schema_any_document_registers_or_raises_config_error(schema):
    try:
        published_schema = define_tool({"properties": {"x": schema}}).spec.parameters
    except ConfigError:
        return
    assert define_tool(published_schema).spec.parameters["properties"].keys() == {"x"}
