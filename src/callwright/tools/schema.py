"""The schema of a tool's arguments: normalized, enforced, and explained to the model."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import jsonschema_rs

from ..errors import ConfigError
from ..serialization.json_schema import COMBINATORS, SchemaNode, resolve_ref, transform_schema
from .coercion import InexactIntegerError, coerce_value, iter_sourced_values, normalize_type_name
from .context import SOURCED_KEYWORD
from .schema_upgrade import upgrade_schema
lazy from .patterns import translate_pattern

_MAX_ERROR_COUNT = 6
_MAX_ERROR_LENGTH = 240
_ERROR_PREFIX_LENGTH = 60
_MAX_EXPLAINED_DEPTH = 6
_MAX_UNION_DEPTH = 24


class ArgumentValidationError(ValueError):
    """A value violates its schema. The message is worded for the model."""

    def __init__(self, errors: Iterable[tuple[Iterable[Any], str]]) -> None:
        lines = [_format_error(path, message) for path, message in errors]
        super().__init__("; ".join(lines[:_MAX_ERROR_COUNT]))


def _format_error(path: Iterable[Any], message: str) -> str:
    if len(message) > _MAX_ERROR_LENGTH:  # the rule is at the end, after the offending value
        message = f"{message[:_ERROR_PREFIX_LENGTH]}…{message[_ERROR_PREFIX_LENGTH - _MAX_ERROR_LENGTH :]}"
    location = ".".join(map(str, path))
    return f"{location}: {message}" if location else message


class Schema:
    """`published_schema` is sent to the model, and `validate_arguments` enforces it.

    Set `is_external` for a JSON definition. A schema that was generated from type hints leaves formats to pydantic.
    """

    def __init__(self, source_schema: SchemaNode, *, tool: str, is_external: bool = False) -> None:
        adapt_node = _translate_patterns if is_external else _add_pydantic_constraints
        try:
            self._source_schema = upgrade_schema(source_schema)  # it alone tells "float" from "number"
            self.published_schema = transform_schema(self._source_schema, _normalize_node)
            enforced_schema = _close_root(transform_schema(self.published_schema, adapt_node))
            self._validator = jsonschema_rs.validator_for(enforced_schema, validate_formats=is_external, offline=True)
        except (ValueError, TypeError, jsonschema_rs.ReferencingError) as error:
            path = ".".join(map(str, getattr(error, "instance_path", ())))
            raise ConfigError(
                f"Tool {tool!r} has a bad schema{path and f' at {path}'}: {getattr(error, 'message', error)}. "
                "Use JSON Schema, with every $ref inside the document."
            ) from None

    def validate_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Coerce each value that has one interpretation, then validate. Raises `ArgumentValidationError`."""
        try:
            coerced: dict[str, Any] = coerce_value(self._source_schema, arguments, self._source_schema)
        except InexactIntegerError as error:
            raise ArgumentValidationError([(error.path, str(error))]) from None
        depth = _measure_depth(coerced) if self._has_union_references else 0
        if depth > _MAX_UNION_DEPTH:
            raise ArgumentValidationError([((), f"the value is nested more than {_MAX_UNION_DEPTH} levels deep")])
        if self._validator.is_valid(coerced):
            return coerced
        if depth > _MAX_EXPLAINED_DEPTH:
            raise ArgumentValidationError([((), "a deeply nested value does not match the schema")])
        errors = self._validator.iter_errors(coerced)
        raise ArgumentValidationError((error.instance_path, _explain_error(error)) for error in errors)

    def iter_sourced_values(self, arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """The path and value of each part of `arguments` that is marked `Sourced`."""
        return iter_sourced_values(self._source_schema, arguments, self._source_schema, "")

    @cached_property
    def _has_union_references(self) -> bool:
        """Building a recursive union, and above all listing its errors, can take time exponential in its depth."""
        text = repr(self.published_schema)
        return "'$ref'" in text and ("'anyOf'" in text or "'oneOf'" in text)


def _normalize_node(node: SchemaNode) -> SchemaNode:
    declared_type = node.get("type")
    if isinstance(declared_type, list):
        type_names = list(dict.fromkeys(map(normalize_type_name, declared_type)))
        node["type"] = type_names[0] if len(type_names) == 1 else type_names
    elif declared_type:
        type_names = [normalize_type_name(declared_type)]
        node["type"] = type_names[0]
    if declared_type and "any" in type_names:
        del node["type"]
    choices = node.get("enum")
    if node.get("type") == "array" and choices and not any(isinstance(choice, list) for choice in choices):
        # No array equals a scalar, so the choices can only be meant for its items.
        node["items"] = {**node.get("items", {}), "enum": node.pop("enum")}
    node.pop(SOURCED_KEYWORD, None)
    return node


def _translate_patterns(node: SchemaNode) -> SchemaNode:
    if isinstance(node.get("pattern"), str):
        node["pattern"] = translate_pattern(node["pattern"])
    if isinstance(node.get("patternProperties"), dict):
        node["patternProperties"] = {translate_pattern(key): child for key, child in node["patternProperties"].items()}
    return node


def _add_pydantic_constraints(node: SchemaNode) -> SchemaNode:
    """State what pydantic requires but leaves out of its schema, so that the error names it."""
    if node.get("format") in ("date", "date-time"):
        node.setdefault("pattern", r"^\d{4}-\d\d-\d\d")
    if isinstance(node.get("discriminator"), dict):
        node.setdefault("required", [node["discriminator"]["propertyName"]])
    return node


def _close_root(root: SchemaNode) -> SchemaNode:
    """Refuse undeclared arguments, unless the schema declares none or says what to do with them."""
    nodes = _find_in_place_schemas(root)
    if "additionalProperties" in root or "unevaluatedProperties" in root:
        return root
    if not any("properties" in node for node in nodes):
        return root
    declared = {name for node in nodes for name in node.get("properties", ())}
    only_required = {name: True for node in nodes for name in node.get("required", ()) if name not in declared}
    if only_required:
        root["properties"] = root.get("properties", {}) | only_required
    keyword = "additionalProperties" if len(nodes) == 1 else "unevaluatedProperties"
    return root | {keyword: False}


def _find_in_place_schemas(root: SchemaNode) -> list[SchemaNode]:
    """`root`, and the subschemas that apply to the same object as `root` does."""
    nodes_by_id: dict[int, SchemaNode] = {}
    stack: list[Any] = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, list):
            stack += node
        elif isinstance(node, dict) and id(node) not in nodes_by_id:
            nodes_by_id[id(node)] = node
            stack += [node.get(keyword) for keyword in (*COMBINATORS, "if", "then", "else")]
            stack += dict(node.get("dependentSchemas", {})).values()
            if isinstance(node.get("$ref"), str):
                stack.append(resolve_ref(root, node["$ref"]))
    return list(nodes_by_id.values())


def _measure_depth(value: Any) -> int:
    if type(value) is dict:
        value = list(value.values())
    if type(value) is not list:
        return 0
    return 1 + max(map(_measure_depth, value), default=0)


def _explain_error(error: jsonschema_rs.ValidationError) -> str:
    """The validator's message, with the choices and the union branches that it leaves out."""
    choices = getattr(error.kind, "options", None)
    if choices:
        return f"{error.instance!r} is not one of {choices}"
    branches = getattr(error.kind, "context", None)
    if not branches or not all(branches):  # a branch with no error means that `oneOf` matched several
        return error.message
    depth = len(error.instance_path)
    lines = (_format_error(first.instance_path[depth:], _explain_error(first)) for first, *_ in branches)
    return ", and ".join(dict.fromkeys(lines))
