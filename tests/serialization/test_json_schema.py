"""References mean the same to coercion, to the dialects and to the providers' subsets."""

import pytest

from callwright import Agent, Tool
from callwright.serialization.json_schema import resolve_ref
from callwright.testing import ScriptedModel

TEXT = {"type": "string"}
ROOT = {"$defs": {"a/b c": TEXT}, "definitions": {"zip": TEXT}, "anyOf": [{}, TEXT], "title": "Order"}


@pytest.mark.parametrize("reference", ["#/$defs/a~1b%20c", "#/definitions/zip", "#/anyOf/1"])
def test_resolve_ref_each_pointer_form_is_followed(reference):
    assert resolve_ref(ROOT, reference) == TEXT
    parameters = {**ROOT, "properties": {"label": {"$ref": reference}}}
    reply = "<tool_call><function=mark><parameter=label>1.10</parameter></function></tool_call>"
    agent = Agent(ScriptedModel(reply), [Tool.from_schema({"name": "mark", "parameters": parameters})])
    assert agent.propose("Mark it.").calls[0].arguments == {"label": "1.10"}


@pytest.mark.parametrize("reference", ["", "other.json#/definitions/zip", "#/anyOf/2", "#/title", "#/title/x"])
def test_resolve_ref_missing_target_allows_any_value(reference):
    assert resolve_ref(ROOT, reference) == {}
