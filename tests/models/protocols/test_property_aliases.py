import json

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright import Agent, Tool
from callwright.models.protocols.property_aliases import PropertyAliases
from tests.support.protocol_responses import build_anthropic_body, build_tool_use_block, create_responder
from tests.support.provider_mocks import create_hosted_model, create_validating_handler, run_turn
from tests.support.request_validators import validate_anthropic_request, validate_schema

TEXT = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "$filter": TEXT,
        "filter": TEXT,
        "rows[]": {"type": "array", "items": {"$ref": "#/$defs/Row"}},
        "labels": {"type": "object", "additionalProperties": TEXT},
    },
    "required": ["$filter"],
    "$defs": {"Row": {"type": "object", "properties": {"größe cm": {"type": "integer"}}}},
}


@pytest.mark.parametrize("stream", [False, True])
def test_aliases_are_sent_and_restored(start_server, stream):
    sent_arguments = {"filter_2": "a", "filter": "b", "rows": [{"gro_e_cm": 1}], "labels": {"rows": "c"}}
    responses = [build_anthropic_body(build_tool_use_block("search", sent_arguments)), build_anthropic_body("Done.")]
    server = start_server(create_validating_handler(validate_anthropic_request, *map(create_responder, responses)))
    tool = Tool.from_schema({"name": "search", "parameters": SCHEMA}, lambda **arguments: arguments, effect="read")
    agent = Agent(create_hosted_model(server, "anthropic:claude"), [tool])
    result = run_turn(agent, stream)
    agent.run("Thanks.", history=json.loads(json.dumps(result.messages)))

    assert result.calls[0].result == {
        "$filter": "a",
        "filter": "b",
        "rows[]": [{"größe cm": 1}],
        "labels": {"rows": "c"},
    }
    assert jsonschema_rs.is_valid(server.bodies[0]["tools"][0]["input_schema"], sent_arguments)
    assert [body["messages"][1]["content"][0]["input"] for body in server.bodies[1:]] == [sent_arguments] * 2


def test_apply_to_schema_renames_references_and_dependencies():
    schema = {
        "properties": {"a/b": TEXT, "c": {"$ref": "#/properties/a~1b"}},
        "dependentRequired": {"c": ["a/b"]},
    }
    renamed_schema = PropertyAliases(schema).apply_to_schema(schema)
    assert renamed_schema["properties"]["c"] == {"$ref": "#/properties/a_b"}
    assert renamed_schema["dependentRequired"] == {"c": ["a_b"]}


@given(st.lists(st.text("a_2$ é", max_size=3) | st.text(min_size=60, max_size=70), unique=True))
def test_aliases_round_trip_for_any_names(names):
    schema = {"type": "object", "properties": dict.fromkeys(names, TEXT)}
    aliases = PropertyAliases(schema)
    renamed_schema = aliases.apply_to_schema(schema)
    validate_schema(renamed_schema, strict=False, anthropic=True)
    arguments = dict(zip(renamed_schema["properties"], names, strict=True))
    assert aliases.restore_names(arguments) == {name: name for name in names}
