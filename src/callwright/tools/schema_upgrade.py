"""Rewrite the keywords of JSON Schema drafts 3 to 7 and OpenAPI 3.0 as draft 2020-12."""

import re
from collections.abc import Mapping
from typing import Any

from ..serialization.json_schema import COMBINATORS, SchemaNode, map_children

_NULL_VALUED_KEYWORDS = ("default", "const")
_KEYWORDS_REJECTING_NULL = frozenset({*COMBINATORS, "$ref", "const", "not", "if"})
_OUTER_KEYWORDS = ("description", "default", "$defs", "definitions")
_ANCHOR = re.compile(r"#[A-Za-z_][-\w.]*", re.ASCII)


def upgrade_schema(schema: Mapping[str, Any]) -> SchemaNode:
    """A copy with the same meaning. Malformed keywords stay, for the validator to report."""
    node = {key: value for key, value in schema.items() if value is not None or key in _NULL_VALUED_KEYWORDS}
    node.pop("$schema", None)
    _upgrade_identifier(node)
    _upgrade_required(node)
    _upgrade_dependencies(node)
    _upgrade_tuple(node)
    _upgrade_bound(node, "minimum", "exclusiveMinimum")
    _upgrade_bound(node, "maximum", "exclusiveMaximum")
    return _upgrade_nullable(map_children(node, upgrade_schema))


def _upgrade_identifier(node: SchemaNode) -> None:
    """An identifier that is only a fragment is now `$anchor`. One that repeats a JSON pointer says nothing."""
    for keyword in ("id", "$id"):
        identifier = node.get(keyword)
        if isinstance(identifier, str) and identifier.startswith("#"):
            del node[keyword]
            if _ANCHOR.fullmatch(identifier):
                node["$anchor"] = identifier[1:]


def _upgrade_required(node: SchemaNode) -> None:
    """Draft 3 has `required: true` on the property itself."""
    if isinstance(node.get("required"), bool):
        del node["required"]
    required = node.get("required", [])
    properties = node.get("properties")
    if isinstance(required, list) and isinstance(properties, Mapping):
        names = [name for name, child in properties.items() if _is_marked_required(child) and name not in required]
        if names:
            node["required"] = required + names


def _is_marked_required(schema: Any) -> bool:
    return isinstance(schema, Mapping) and schema.get("required") is True


def _upgrade_dependencies(node: SchemaNode) -> None:
    if not isinstance(node.get("dependencies"), Mapping):
        return
    for name, dependency in node.pop("dependencies").items():
        keyword = "dependentRequired" if isinstance(dependency, list) else "dependentSchemas"
        node[keyword] = {**node.get(keyword, {}), name: dependency}


def _upgrade_tuple(node: SchemaNode) -> None:
    additional_items = node.pop("additionalItems", True)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
    if not isinstance(node.get("prefixItems"), list):
        return
    item_count = len(node["prefixItems"])
    if additional_items is False:  # more providers accept `maxItems` than `items: false`
        node["maxItems"] = min(item_count, node.get("maxItems", item_count))
    elif additional_items is not True:
        node.setdefault("items", additional_items)
    if not item_count:
        del node["prefixItems"]


def _upgrade_bound(node: SchemaNode, inclusive_keyword: str, exclusive_keyword: str) -> None:
    """Draft 4 has a boolean that makes the inclusive bound exclusive."""
    if not isinstance(node.get(exclusive_keyword), bool):
        return
    is_exclusive = node.pop(exclusive_keyword)
    if is_exclusive and inclusive_keyword in node:
        node[exclusive_keyword] = node.pop(inclusive_keyword)


def _upgrade_nullable(node: SchemaNode) -> SchemaNode:
    flags = node.pop("nullable", False), node.pop("x-nullable", False)
    if not any(flags):
        return node
    if not _KEYWORDS_REJECTING_NULL.isdisjoint(node):
        outer = {keyword: node.pop(keyword) for keyword in _OUTER_KEYWORDS if keyword in node}
        return {"anyOf": [node, {"type": "null"}], **outer}
    if isinstance(node.get("type"), str):
        node["type"] = [node["type"]]
    for keyword, null in (("type", "null"), ("enum", None)):
        if isinstance(node.get(keyword), list) and null not in node[keyword]:
            node[keyword] = [*node[keyword], null]
    return node
