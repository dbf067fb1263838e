import json

import pytest

from callwright import Tool
from callwright.errors import ConfigError
from tests.support.tools import INTEGER, STRING


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": {"name": "f", "parameters": {"properties": {"n": INTEGER}}}},
        {"name": "f", "parameters": {"type": "dict", "properties": {"n": {"type": "int"}}}},
        {"name": "f", "input_schema": {"type": "object", "properties": {"n": INTEGER}}},
        {"name": "f", "parameters": {"n": {"param_type": "int", "required": True}}},
    ],
)
def test_definition_each_provider_format_is_read(definition):
    parameters = Tool.from_schema(definition).spec.parameters
    assert (parameters["type"], parameters["properties"]) == ("object", {"n": INTEGER})


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"properties": {"size": {"type": "huge"}}}, "properties.size"),
        ({"type": "string"}, "object"),
        ({"city": STRING}, "city"),
    ],
)
def test_definition_invalid_schema_error_names_the_cause(parameters, expected_message):
    with pytest.raises(ConfigError, match=expected_message):
        Tool.from_schema({"name": "f", "parameters": parameters})


SCHEMA = {"type": "object", "properties": {"n": INTEGER}, "required": ["n"]}


@pytest.mark.parametrize(
    "definition",
    [
        {"name": "f", "inputSchema": SCHEMA, "outputSchema": STRING},
        {"name": "f", "parameters": None, "parametersJsonSchema": SCHEMA},
        {"type": "function", "function": {"name": "f"}, "parameters": SCHEMA},
    ],
)
def test_definition_schema_under_other_known_key_is_read(definition):
    assert Tool.from_schema(definition).spec.parameters == SCHEMA


@pytest.mark.parametrize(
    ("key", "value"),
    [("schema", SCHEMA), ("params", json.dumps(SCHEMA)), ("args", [{"name": "n"}]), ("properties", {"n": INTEGER})],
)
def test_definition_schema_under_unknown_key_raises_config_error(key, value):
    with pytest.raises(ConfigError, match=key):
        Tool.from_schema({"name": "f", key: value})


def test_definition_with_only_metadata_has_no_parameters():
    definition = {"name": "f", "strict": True, "title": "F", "annotations": {"readOnlyHint": True}}
    assert Tool.from_schema(definition).spec.parameters == {"type": "object", "properties": {}}
