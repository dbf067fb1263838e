"""Convert a tool's schema to each provider's subset of JSON Schema.

The converted schema only guides the model: a call is always validated against the original.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ...serialization.json_schema import COMBINATORS, SchemaNode, map_children, resolve_ref, transform_schema
from ..profile import ProviderProfile
from .schema_patterns import describe_unportable_patterns, is_portable_pattern

_ANNOTATION_KEYWORDS = ("default", "examples", "deprecated")  # not constraints, so they can move to the description
_STRICT_KEYWORDS = frozenset(
    {"type", "description", "title", "enum", "const", "anyOf", "items", "format", "pattern", "minItems"}
    | {"properties", "required", "additionalProperties", "$ref", "$defs", *_ANNOTATION_KEYWORDS}
)
_BOUND_KEYWORDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"}
_STRICT_FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_MAX_INLINED_REFS = 2000  # a few mutually recursive references can expand exponentially
_MAX_REF_DEPTH = 32
# The limits of OpenAI's strict mode.
_MAX_NODE_COUNT = 5000
_MAX_DEPTH = 10
_MAX_ENUM_VALUE_COUNT = 1000
_MAX_ENUM_TEXT_LENGTH = 15_000
_MAX_SCHEMA_TEXT_LENGTH = 120_000


def adapt_schema(
    schema: SchemaNode, profile: ProviderProfile, protocol: str, allow_strict: bool
) -> tuple[SchemaNode, bool]:
    """Return the schema to send, and whether it is strict. It is only if strict mode accepts the same values."""
    mode = _STRICT_MODES_BY_PROTOCOL.get(protocol, _OPENAI_STRICT_MODE)
    if allow_strict and profile.supports_strict_tools and mode.supports_schema(schema):
        return transform_schema({"properties": {}} | schema, mode.convert_node), True
    if profile.requires_inlined_refs:
        schema = _inline_refs(schema)
    if profile.supports_strict_tools or protocol != "chat":
        schema = transform_schema(_flatten_root(schema), _add_default_items)
    return transform_schema(schema, describe_unportable_patterns), False


def count_optionals_and_unions(schema: SchemaNode) -> tuple[int, int]:
    """Count the optional parameters and the unions in `schema`. Anthropic limits both for each request."""
    nodes = [node for node, _ in iter_nodes(_inline_refs(schema))]
    optional_count = sum(len(_get_optional_names(node)) for node in nodes)
    union_count = sum("anyOf" in node or isinstance(node.get("type"), list) for node in nodes)
    return optional_count, union_count


@dataclass(frozen=True, slots=True)
class _StrictMode:
    """What one vendor's strict mode accepts."""

    keywords: frozenset[str]
    max_min_items: int | None
    requires_all_properties: bool  # the model then writes null for an omitted property
    supports_structure: Callable[[SchemaNode], bool]

    def supports_schema(self, schema: SchemaNode) -> bool:
        if not schema.keys().isdisjoint(("anyOf", "$ref")) or "properties" not in schema:
            return False
        if not all(self._supports_node(node, is_root=node is schema) for node, _ in iter_nodes(schema)):
            return False
        return self.supports_structure(schema)

    def _supports_node(self, node: SchemaNode, is_root: bool) -> bool:
        if not node.keys() <= self.keywords or node.get("format") not in _STRICT_FORMATS:
            return False
        pattern = node.get("pattern", "")
        if not is_portable_pattern(pattern) or re.search(r"\(\?|\\[bB]", pattern):  # group syntax or word boundary
            return False
        if self.max_min_items is not None and node.get("minItems", 0) > self.max_min_items:
            return False
        properties = node.get("properties", {})
        if not all(type(child) is dict for child in (*properties.values(), *node.get("anyOf", ()))):
            return False
        if any(type(value) in (dict, list) for value in (*node.get("enum", ()), node.get("const"))):
            return False
        if "$ref" in node:
            has_only_annotations = node.keys() <= {"$ref", "description", "title", *_ANNOTATION_KEYWORDS}
            return has_only_annotations and bool(re.fullmatch(r"#|#/\$defs/[\w-]+", node["$ref"]))
        types = _get_types(node)
        if "object" in types:
            is_free_form = not (properties or is_root)  # a nested object without properties accepts any key
            is_closed = node.get("additionalProperties", is_free_form) is False
            return is_closed and "anyOf" not in node and properties.keys() >= set(node.get("required", ()))
        if "array" in types:
            return type(node.get("items")) is dict
        return bool(types) != ("anyOf" in node)

    def convert_node(self, node: SchemaNode) -> SchemaNode:
        annotations = [
            f"{key.capitalize()}: {json.dumps(node.pop(key), default=str)}."
            for key in _ANNOTATION_KEYWORDS
            if key in node
        ]
        if annotations:
            node["description"] = " ".join([node.get("description", ""), *annotations]).strip()
        if "$ref" in node and len(node) > 1:  # a reference may have no sibling keywords
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
        if "object" in _get_types(node):
            properties = node.setdefault("properties", {})
            node["additionalProperties"] = False
            if self.requires_all_properties:
                properties |= {name: _make_nullable(properties[name]) for name in _get_optional_names(node)}
                node["required"] = list(properties)
        return node


def iter_branches(nodes: Iterable[Any], root: SchemaNode) -> Iterator[SchemaNode]:
    """Yield `nodes`, and every schema that a reference, a combinator or a condition applies to the same value."""
    pending = list(nodes)
    visited_ids = set()
    while pending:
        node = pending.pop()
        if type(node) is not dict or id(node) in visited_ids:
            continue
        visited_ids.add(id(node))
        yield node
        pending += [branch for key in COMBINATORS for branch in node.get(key, ())]
        pending += [node.get("if"), node.get("then"), node.get("else"), *node.get("dependentSchemas", {}).values()]
        if "$ref" in node:
            pending.append(resolve_ref(root, node["$ref"]) or None)


def iter_nodes(node: SchemaNode, depth: int = 1) -> Iterator[tuple[SchemaNode, int]]:
    """Yield `node` and each of its descendants, with its depth."""
    yield node, depth
    children: list[SchemaNode] = []
    map_children(node, children.append)
    for child in children:
        yield from iter_nodes(child, depth + 1)


def _get_types(node: SchemaNode) -> list[str]:
    declared_type = node.get("type", [])
    return declared_type if isinstance(declared_type, list) else [declared_type]


def _get_optional_names(node: SchemaNode) -> list[str]:
    return [name for name in node.get("properties", ()) if name not in node.get("required", ())]


def _inline_refs(root: SchemaNode) -> SchemaNode:
    """Return `root` without `$ref`, `const` or `oneOf`. A recursive reference becomes any value of its type."""
    remaining_refs = _MAX_INLINED_REFS

    def expand_node(node: SchemaNode, ref_path: tuple[str, ...]) -> SchemaNode:
        nonlocal remaining_refs
        expanded = {key: value for key, value in node.items() if key not in ("$ref", "$defs", "definitions")}
        if "const" in expanded:
            expanded["enum"] = [expanded.pop("const")]
        if "oneOf" in expanded and "anyOf" not in expanded:
            expanded["anyOf"] = expanded.pop("oneOf")
            expanded.pop("discriminator", None)  # it refers to the removed definitions
        expanded = map_children(expanded, lambda child: expand_node(child, ref_path))
        if "$ref" not in node:
            return expanded
        target = resolve_ref(root, node["$ref"])
        remaining_refs -= 1
        if node["$ref"] in ref_path or remaining_refs < 0 or len(ref_path) > _MAX_REF_DEPTH:
            return {"type": target.get("type", "object")} | expanded
        return expand_node(target, (*ref_path, node["$ref"])) | expanded

    return expand_node(root, ("#",))


def _flatten_root(schema: SchemaNode) -> SchemaNode:
    """Merge the root's combinators into its properties: OpenAI and Anthropic accept only a plain object there."""
    if "$ref" in schema:
        schema = _inline_refs(schema)
    variants_by_name: dict[str, list[Any]] = {}
    for branch in (branch for key in COMBINATORS for branch in schema.get(key, ()) if type(branch) is dict):
        if "$ref" in branch:
            branch = resolve_ref(schema, branch["$ref"])
        for name, variant in branch.get("properties", {}).items():
            variants_by_name.setdefault(name, []).append(variant)
    branch_properties = {name: _build_union(variants) for name, variants in variants_by_name.items()}
    root = {key: value for key, value in schema.items() if key not in (*COMBINATORS, "not", "enum")}
    return root | {"properties": branch_properties | schema.get("properties", {})}


def _build_union(variants: list[Any]) -> Any:
    return variants[0] if len(variants) == 1 else {"anyOf": variants}


def _add_default_items(node: SchemaNode) -> SchemaNode:
    if "array" in _get_types(node):
        return {"items": {}} | node
    return node


def _is_acyclic(schema: SchemaNode) -> bool:
    definitions = {"#": schema} | {f"#/$defs/{name}": node for name, node in schema.get("$defs", {}).items()}
    dependencies = {
        ref: {node["$ref"] for node, _ in iter_nodes(definition) if "$ref" in node}
        for ref, definition in definitions.items()
        if type(definition) is dict
    }
    try:
        TopologicalSorter(dependencies).prepare()
    except CycleError:
        return False
    return True


def _meets_openai_constraints(schema: SchemaNode) -> bool:
    nodes = [node for node, _ in iter_nodes(schema)]
    inlined_nodes = list(iter_nodes(_inline_refs(schema)))
    return (
        len(nodes) <= _MAX_NODE_COUNT
        and max(depth for _, depth in inlined_nodes) <= _MAX_DEPTH
        and sum(len(node.get("enum", ())) for node in nodes) <= _MAX_ENUM_VALUE_COUNT
        and sum(len(str(node.get("enum", ""))) for node in nodes) <= _MAX_ENUM_TEXT_LENGTH
        and len(json.dumps(schema, default=str)) < _MAX_SCHEMA_TEXT_LENGTH
        and all(_is_null_unambiguous(node) for node, _ in inlined_nodes)
        and not any(_has_nullable_optional(node, schema) for node in nodes)
    )


def _is_null_unambiguous(node: SchemaNode) -> bool:
    """Whether the null that OpenAI's strict mode writes for an omitted property belongs to one branch of `node`."""
    containers = [branch for branch in node.get("anyOf", ()) if {"object", "array"} & set(_get_types(branch))]
    return len(containers) <= 1 or not any(_get_optional_names(descendant) for descendant, _ in iter_nodes(node))


def _has_nullable_optional(node: SchemaNode, root: SchemaNode) -> bool:
    """For such a property, a forced null could not be told from a chosen one, and an update would erase its value."""
    properties = (node["properties"][name] for name in _get_optional_names(node))
    return any("null" in _get_types(branch) for child in properties for branch in iter_branches([child], root))


def _make_nullable(node: SchemaNode) -> SchemaNode:
    labels = {key: node.pop(key) for key in ("description", "title") if key in node}
    return labels | {"anyOf": [*node.get("anyOf", [node]), {"type": "null"}]}


_OPENAI_STRICT_MODE = _StrictMode(
    keywords=_STRICT_KEYWORDS | _BOUND_KEYWORDS,
    max_min_items=None,
    requires_all_properties=True,
    supports_structure=_meets_openai_constraints,
)
_ANTHROPIC_STRICT_MODE = _StrictMode(
    keywords=_STRICT_KEYWORDS, max_min_items=1, requires_all_properties=False, supports_structure=_is_acyclic
)
_STRICT_MODES_BY_PROTOCOL = {"anthropic": _ANTHROPIC_STRICT_MODE}
