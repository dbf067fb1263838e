from dataclasses import dataclass

import jsonschema_rs
import pytest

from callwright import Tool
from callwright.results import CallRecord
from callwright.serialization.tool_result import serialize_result
from callwright.toolkit.mcp_output import StructuredOutput


@dataclass
class Order:
    id: int


@dataclass
class Category:
    children: list[Category]


class Opaque:
    pass


@pytest.mark.parametrize(
    ("hint", "result", "has_schema", "expected_content"),
    [
        (Order, Order(4), True, {"id": 4}),
        (list[Order], [Order(4)], True, {"result": [{"id": 4}]}),
        (Category, Category([Category([])]), True, {"children": [{"children": []}]}),
        (Order | None, None, True, {"result": None}),
        (int | str, "7", True, {"result": "7"}),
        (int, 7, True, {"result": 7}),
        (int, "seven", True, {}),
        (Order, "No such order.", True, {}),
        (list[str], ["x" * 200_000], True, {}),
        (str, "Done.", False, None),
        (None, None, False, {"result": None}),
        (Opaque, {"id": 4}, False, {"id": 4}),
        ("Undefined", [1], False, {"result": [1]}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_encode_content_always_satisfies_schema(hint, result, has_schema, expected_content):
    def get_value() -> hint: ...

    output = StructuredOutput(Tool(get_value))
    content = output.encode_content(CallRecord("1", "get_value", {}, "ok", result, serialize_result(result)))
    assert (output.schema is not None, content) == (has_schema, expected_content)
    if has_schema:
        assert output.schema["type"] == "object"
        assert jsonschema_rs.is_valid(output.schema, content)
