"""Traverse a JSON Schema, and the values that it describes."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

type SchemaNode = dict[str, Any]

COMBINATORS = ("anyOf", "oneOf", "allOf")
JSON_TYPES: Mapping[type, str] = frozendict(
    {
        str: "string",
        int: "integer",
        float: "number",
        Decimal: "number",
        bool: "boolean",
        list: "array",
        dict: "object",
        type(None): "null",
    }
)
_SCHEMA_MAP_KEYWORDS = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})
_SUBSCHEMA_KEYWORDS = frozenset(
    {"items", "prefixItems", "contains", "unevaluatedItems"}
    | {"additionalProperties", "propertyNames", "unevaluatedProperties"}
    | {"not", "if", "then", "else", *COMBINATORS}
)


def resolve_ref(root: Mapping[str, Any], reference: str) -> SchemaNode:
    """What a `$ref` points to within `root`, or else the schema that allows anything."""
    document, *segments = reference.split("/")
    if document != "#":
        return {}
    node: Any = root
    for segment in segments:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        if not isinstance(node, dict):
            return {}
        node = node.get(unquote(segment).replace("~1", "/").replace("~0", "~"))
    return node if isinstance(node, dict) else {}


def map_children(node: Mapping[str, Any], transform: Callable[[Any], Any]) -> SchemaNode:
    """A copy with `transform` applied to each direct subschema."""

    def transform_value(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(transform_value, value))
        if isinstance(value, Mapping):
            return transform(value)
        return value

    result = dict(node)
    for key, value in node.items():
        if key in _SUBSCHEMA_KEYWORDS:
            result[key] = transform_value(value)
        elif key in _SCHEMA_MAP_KEYWORDS and isinstance(value, Mapping):
            result[key] = {name: transform_value(item) for name, item in value.items()}
    return result


def transform_schema(node: Mapping[str, Any], transform: Callable[[SchemaNode], SchemaNode]) -> SchemaNode:
    """A copy with `transform` applied to every subschema, innermost first."""
    return transform(map_children(node, lambda child: transform_schema(child, transform)))


def get_defaults(node: Mapping[str, Any]) -> dict[str, Any]:
    """The default of each property that has one."""
    properties = node.get("properties") or {}
    return {key: each["default"] for key, each in properties.items() if isinstance(each, dict) and "default" in each}


def append_description(node: SchemaNode, text: str) -> None:
    """Add `text` to the description of `node`, unless it is already there."""
    description = node.get("description", "")
    if text not in description:
        node["description"] = f"{description} {text}".lstrip()


def iter_scalars(value: Any) -> Iterator[Any]:
    """The strings, numbers and booleans in a value, at any depth."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from iter_scalars(item)
    elif value is not None:
        yield value
