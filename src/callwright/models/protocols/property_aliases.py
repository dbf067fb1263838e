"""Anthropic rejects property names such as "$filter" or "ids[]". They are sent under aliases, and restored in calls."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from ...messages import ToolSpec
from ...serialization.json_schema import SchemaNode, append_description, transform_schema
from .schema_transform import iter_branches, iter_nodes

_VALID_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_MAX_STEM_LENGTH = 56  # leaves room for a numeric suffix
_KEYWORDS_BY_PROPERTY = ("properties", "dependentSchemas", "dependentRequired")
_ITEM_KEYWORDS = ("items", "contains", "unevaluatedItems")


class PropertyAliases:
    """The aliases for one schema. No alias equals another, or any property name in that schema."""

    def __init__(self, schema: SchemaNode) -> None:
        self._schema = schema
        names = dict.fromkeys(name for node, _ in iter_nodes(schema) for name in node.get("properties", ()))
        self.aliases_by_name = _assign_aliases(names)
        self._names_by_alias = {alias: name for name, alias in self.aliases_by_name.items()}

    def apply_to_schema(self, schema: SchemaNode) -> SchemaNode:
        """Return `schema`, which is the original or a conversion of it, with the aliases."""
        if not self.aliases_by_name:
            return schema
        return transform_schema(schema, self._rename_properties)

    def restore_names(self, arguments: dict[str, Any]) -> Any:
        return self._restore_value(arguments, [self._schema])

    def _get_alias(self, name: str) -> str:
        return self.aliases_by_name.get(name, name)

    def _rename_properties(self, node: SchemaNode) -> SchemaNode:
        for name, child in node.get("properties", {}).items():
            if name in self.aliases_by_name and type(child) is dict and "$ref" not in child:
                append_description(child, f'Stands for "{name}".')  # descriptions and errors use that name
        for keyword in _KEYWORDS_BY_PROPERTY:
            if keyword in node:
                node[keyword] = {self._get_alias(name): value for name, value in node[keyword].items()}
        for name, dependencies in node.get("dependentRequired", {}).items():
            node["dependentRequired"][name] = list(map(self._get_alias, dependencies))
        if "required" in node:
            node["required"] = list(map(self._get_alias, node["required"]))
        if "$ref" in node:
            node["$ref"] = re.sub(r"(?<=/properties/)[^/]+", self._rename_pointer_segment, node["$ref"])
        return node

    def _rename_pointer_segment(self, segment: re.Match[str]) -> str:
        name = unquote(segment[0]).replace("~1", "/").replace("~0", "~")
        return self.aliases_by_name.get(name, segment[0])

    def _restore_value(self, value: Any, schemas: Iterable[Any]) -> Any:
        """Rename only the keys that `schemas` declare, so that the keys of a free-form object stay as they are."""
        if type(value) not in (dict, list):
            return value
        nodes = list(iter_branches(schemas, self._schema))
        if type(value) is list:
            return [self._restore_value(item, _list_item_schemas(nodes, index)) for index, item in enumerate(value)]
        restored = {}
        for key, item in value.items():
            name = self._names_by_alias.get(key, key)
            if name in value or not any(name in node.get("properties", ()) for node in nodes):
                name = key
            restored[name] = self._restore_value(item, _list_property_schemas(nodes, name))
        return restored


def get_property_aliases(spec: ToolSpec) -> PropertyAliases:
    aliases: PropertyAliases | None = spec.memo.get(PropertyAliases)
    if aliases is None:
        aliases = PropertyAliases(spec.parameters)
        spec.memo[PropertyAliases] = aliases
    return aliases


def _assign_aliases(names: Mapping[str, None]) -> dict[str, str]:
    used_names = set(names)
    suffixes_by_stem: dict[str, int] = {}
    aliases_by_name = {}
    for name in names:
        if _VALID_NAME.fullmatch(name):
            continue
        unaccented_name = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
        stem = re.sub(r"[^a-zA-Z0-9_.-]+", "_", unaccented_name).strip("_")[:_MAX_STEM_LENGTH] or "property"
        alias = stem
        while alias in used_names:
            suffixes_by_stem[stem] = suffixes_by_stem.get(stem, 1) + 1
            alias = f"{stem}_{suffixes_by_stem[stem]}"
        used_names.add(alias)
        aliases_by_name[name] = alias
    return aliases_by_name


def _list_item_schemas(nodes: list[SchemaNode], index: int) -> list[Any]:
    positional = [schema for node in nodes for schema in node.get("prefixItems", ())[index : index + 1]]
    return positional or [node.get(keyword) for node in nodes for keyword in _ITEM_KEYWORDS]


def _list_property_schemas(nodes: list[SchemaNode], name: str) -> list[Any]:
    declared = [node["properties"][name] for node in nodes if name in node.get("properties", ())]
    patterned = [schema for node in nodes for schema in node.get("patternProperties", {}).values()]
    return declared or [*patterned, *(node.get("additionalProperties") for node in nodes)]
