import copy
import json
from dataclasses import dataclass
from datetime import date
from typing import Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel

from callwright import Agent, Tool
from callwright.models.protocols.schema_transform import adapt_schema
from callwright.models.providers import PROVIDERS
from tests.support.protocol_responses import build_call_item, build_message_item, build_responses_body
from tests.support.provider_mocks import create_hosted_model
from tests.support.request_validators import validate_schema

TEXT = {"type": "string"}
NULLABLE = {"anyOf": [TEXT, {"type": "null"}]}
BOX = {"type": "object", "properties": {"a": TEXT}}


def wrap_in_object(value, required=True, **extra):
    return {"type": "object", "properties": {"x": value}, "required": ["x"] if required else [], **extra}


NULLABLE_LIST_NODE = {"anyOf": [wrap_in_object({"$ref": "#/$defs/N"}, False), {"type": "null"}]}


def build_nested_schema(depth):
    return wrap_in_object(build_nested_schema(depth - 1) if depth else TEXT)


@pytest.mark.parametrize(
    ("schema", "openai", "anthropic"),
    [
        ({"type": "object", "properties": {}}, True, True),
        (wrap_in_object({"type": "string", "enum": ["a"], "default": "a"}, False), True, True),
        (wrap_in_object(NULLABLE | {"default": None}, False), False, True),
        (wrap_in_object(NULLABLE), True, True),
        (wrap_in_object(wrap_in_object({"type": ["string", "null"], "default": None}, False)), False, True),
        (wrap_in_object({"$ref": "#/$defs/N"}, **{"$defs": {"N": NULLABLE_LIST_NODE}}), False, False),
        (wrap_in_object(TEXT | {"pattern": r"^\p{Lu}$"}), False, False),
        (wrap_in_object(NULLABLE | {"default": "a"}, False), False, True),
        (wrap_in_object(NULLABLE, False), False, True),
        (wrap_in_object({"type": "integer", "minimum": 1}), True, False),
        (wrap_in_object({"type": "array", "items": TEXT, "minItems": 2}), True, False),
        (wrap_in_object({"anyOf": [BOX, wrap_in_object(TEXT)]}), False, True),
        (wrap_in_object({"$ref": "#/$defs/B", "description": "A box."}, False, **{"$defs": {"B": BOX}}), True, True),
        (wrap_in_object({"type": "array", "items": {"$ref": "#"}}), True, False),
        (wrap_in_object({"type": "string", "enum": [str(n) for n in range(1001)]}), False, True),
        (build_nested_schema(11), False, True),
        ({"type": "object", "properties": {"default": TEXT, "not": TEXT, "items": TEXT}}, True, True),
        (wrap_in_object({"type": "object"}), False, False),
        (wrap_in_object(BOX | {"additionalProperties": TEXT}), False, False),
        (wrap_in_object({"type": "array"}), False, False),
        (wrap_in_object({}), False, False),
        (wrap_in_object(True), False, False),
        (wrap_in_object(TEXT | {"minLength": 1}), False, False),
        (wrap_in_object(TEXT | {"format": "path"}), False, False),
        (wrap_in_object(TEXT | {"pattern": "(?!a)"}), False, False),
        (wrap_in_object({"oneOf": [TEXT, BOX]}), False, False),
        ({"type": "object", "oneOf": [BOX, wrap_in_object(TEXT)]}, False, False),
    ],
)
def test_adapt_schema_is_strict_only_if_equivalent(schema, openai, anthropic):
    original = copy.deepcopy(schema)
    for provider, expected in (("openai", openai), ("anthropic", anthropic)):
        adapted_schema, is_strict = adapt_schema(schema, PROVIDERS[provider], PROVIDERS[provider].api, True)
        validate_schema(adapted_schema, is_strict, provider == "anthropic")
        assert (provider, is_strict) == (provider, expected)
        assert schema == original


@dataclass
class Address:
    street: str
    floor: int = 3


def deliver_parcel(to: Address, day: date, size: Literal["s", "l"] = "l"): ...


def test_strict_mode_nulls_are_coerced_to_defaults():
    tool = Tool(deliver_parcel)
    adapted_schema, is_strict = adapt_schema(tool.spec.parameters, PROVIDERS["openai"], "responses", True)
    arguments = {"to": {"street": "Elm", "floor": None}, "day": "2027-01-02", "size": None}
    assert is_strict and jsonschema_rs.is_valid(adapted_schema, arguments)
    values = tool.check(arguments)[1]
    assert (values["to"], values.get("size", "l")) == (Address("Elm", 3), "l")


class ContactPatch(BaseModel):
    email: str | None = None
    nickname: str | None = None


@pytest.mark.parametrize("changes", [{"nickname": "Kit"}, {"email": None}])
def test_partial_update_sets_only_chosen_fields(start_server, changes):
    def update_contact(patch: ContactPatch):
        return patch.model_dump(exclude_unset=True)

    def respond_with_call(request):
        forced_nulls = dict.fromkeys(ContactPatch.model_fields if request.json["tools"][0]["strict"] else ())
        return build_responses_body(build_call_item("update_contact", {"patch": forced_nulls | changes}))

    server = start_server(respond_with_call, build_responses_body(build_message_item("Done.", "2")))
    assert Agent(create_hosted_model(server, "openai:m"), [update_contact]).run("Go.").calls[0].result == changes


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "vllm"])
@pytest.mark.parametrize(
    "pattern", [r"^\p{Lu}+$", r"(?<year>\d+)", "^(?!a)", r"(a)\1", r"^[^\0]$", "[^[]", r"\u{1F600}"]
)
def test_adapt_schema_moves_unportable_pattern_to_description(provider, pattern):
    mapping = {"type": "object", "patternProperties": {pattern: TEXT}, "additionalProperties": False}
    schema = {
        "type": "object",
        "properties": {"x": {"type": "array", "items": TEXT | {"pattern": pattern}}, "y": mapping},
    }
    original = copy.deepcopy(schema)
    adapted_schema, is_strict = adapt_schema(schema, PROVIDERS[provider], PROVIDERS[provider].api, True)
    validate_schema(adapted_schema, is_strict)
    properties = adapted_schema["properties"]
    assert pattern in properties["x"]["items"]["description"] and pattern in properties["y"]["description"]
    assert jsonschema_rs.is_valid(adapted_schema, {"x": ["any"], "y": {"Key": "value"}})
    assert schema == original


@pytest.mark.parametrize("pattern", [r"^[A-Z]{2}-\d+$", r"^(?:a|b)\(?$", r"^[\[\]]\\1$"])
def test_adapt_schema_keeps_portable_pattern(pattern):
    adapted_schema, _ = adapt_schema(wrap_in_object(TEXT | {"pattern": pattern}), PROVIDERS["openai"], "chat", True)
    assert adapted_schema["properties"]["x"]["pattern"] == pattern


def test_adapt_schema_follows_protocol_not_provider_default():
    schema = wrap_in_object(TEXT, required=False)
    assert adapt_schema(schema, PROVIDERS["azure"], "anthropic", True)[0]["required"] == []


class Tree(BaseModel):
    kind: Literal["tree"]
    home: Address
    children: list[Tree]


@pytest.mark.parametrize("provider", ["ollama", "gemini"])
def test_adapt_schema_inlines_references(provider):
    tree = adapt_schema(Tree.model_json_schema(), PROVIDERS[provider], PROVIDERS[provider].api, True)[0]
    assert "$" not in json.dumps(tree)
    assert (tree["properties"]["home"]["required"], tree["properties"]["kind"]["enum"]) == (["street"], ["tree"])
    assert tree["properties"]["children"]["items"] == {"type": "object"}


@pytest.mark.parametrize("provider", ["ollama", "openai", "anthropic"])
def test_adapt_schema_limits_exponential_references(provider):
    def build_level(n):
        return {"type": "object", "properties": {key: {"$ref": f"#/$defs/L{n + 1}"} for key in "abcd"}}

    schema = build_level(0) | {"$defs": {f"L{n}": build_level(n) for n in range(1, 25)} | {"L25": TEXT}}
    assert len(json.dumps(adapt_schema(schema, PROVIDERS[provider], PROVIDERS[provider].api, True)[0])) < 200_000
