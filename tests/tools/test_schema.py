import pytest

from callwright import Agent, Tool
from callwright.errors import ConfigError
from callwright.testing import ScriptedModel, call
from callwright.tools.schema import ArgumentValidationError
from tests.support.tools import INTEGER, STRING, coerce_argument, define_tool


def test_schema_several_errors_are_reported_briefly():
    parameters = {"properties": {"a": INTEGER, "tier": {"enum": list("abcde")}, "b": INTEGER}, "required": ["a"]}
    with pytest.raises(ArgumentValidationError) as raised:
        Tool.from_schema({"name": "f", "parameters": parameters}).check({"tier": "z", "b": "x" * 10**5, "extra": 1})
    message = str(raised.value)
    assert all(part in message for part in ('"a" is a required', "'e'", "extra", "integer"))
    assert len(message) < 600


def test_schema_arguments_in_envelope_are_unwrapped():
    declared_tool = Tool.from_schema({"name": "f", "parameters": {"properties": {"a": INTEGER}}})
    own, foreign = ({"name": name, "parameters": {"a": 1}} for name in "fg")
    for reply in (call("f", **own), '[TOOL_CALLS]f[ARGS]{"input": {"a": 1}}'):
        assert Agent(ScriptedModel(reply), [declared_tool]).propose("go").calls[0].arguments == {"a": 1}
    assert not Agent(ScriptedModel(call("f", **foreign), "Sorry."), [declared_tool]).propose("go").calls


def test_schema_remote_reference_is_not_fetched(start_server):
    server = start_server(INTEGER)
    with pytest.raises(ConfigError, match="inside the document"):
        coerce_argument({"$ref": f"{server.url}/schema.json"}, 1)
    assert not server.received


BY_ID = {"properties": {"id": INTEGER}, "required": ["id"]}
BY_NAME = {"properties": {"name": STRING}, "required": ["name"]}


@pytest.mark.parametrize(
    "parameters",
    [
        {"anyOf": [BY_ID, BY_NAME]},
        {"oneOf": [BY_ID, BY_NAME]},
        {"allOf": [BY_ID]},
        {"$ref": "#/$defs/Query", "$defs": {"Query": BY_ID}},
        {"properties": {"id": INTEGER, "name": STRING}, "anyOf": [{"required": ["id"]}, {"required": ["name"]}]},
        {"properties": {"name": STRING}, "if": {"not": {"required": ["name"]}}, "then": BY_ID},
        {"properties": {"name": STRING}, "required": ["id"]},
    ],
)
def test_schema_composed_root_refuses_only_undeclared_arguments(parameters):
    assert define_tool(parameters).check({"id": 1})[0] == {"id": 1}
    with pytest.raises(ArgumentValidationError, match="is_admin"):
        define_tool(parameters).check({"id": 1, "is_admin": True})


@pytest.mark.parametrize(
    "parameters",
    [
        {"type": "object"},
        {"anyOf": [BY_ID], "additionalProperties": True},
        {"allOf": [BY_ID | {"additionalProperties": True}]},
    ],
)
def test_schema_open_root_accepts_undeclared_arguments(parameters):
    assert define_tool(parameters).check({"id": 1, "extra": 2})[0] == {"id": 1, "extra": 2}


@pytest.mark.parametrize("wrap", [lambda schema: schema, lambda schema: {"anyOf": [schema, {"type": "null"}]}])
def test_schema_value_matching_several_one_of_branches_is_explained(wrap):
    with pytest.raises(ArgumentValidationError, match=r"x: .*more than one"):
        coerce_argument(wrap({"oneOf": [INTEGER, {"type": "number"}]}), 1)
