"""Coercion by schema: a value changes type only where it has exactly one interpretation.

Any other value is left unchanged, for the validator to refuse.
"""

import math
import re
import secrets
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ..serialization.arguments import parse_arguments
from ..serialization.json_codec import ArgumentParseError
from ..serialization.json_schema import JSON_TYPES, SchemaNode, resolve_ref
from .choices import list_matching_choices
from .context import SOURCED_KEYWORD

_TYPE_ALIASES = frozendict(
    dict="object",
    float="number",
    double="number",
    tuple="array",
    list="array",
    int="integer",
    str="string",
    bool="boolean",
)
_BOOLEANS = frozendict({"true": True, "1": True, "false": False, "0": False})
_NUMBER = re.compile(r"[+-]?[0-9]{1,100}(\.[0-9]{1,100})?([eE][+-]?[0-9]{1,2})?")
_AMBIGUOUS_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}\.000")
_ZERO_PADDED_NAME = re.compile(r"zip|post(al|_?code)|phone|\bpin\b|code$|account")
_MAX_EXACT_FLOAT = 2**53
_MAX_REFERENCE_DEPTH = 32
_END_KEY = secrets.token_hex(8)


class InexactIntegerError(ValueError):
    """A number would pass validation as an integer other than the one that the model wrote."""

    def __init__(self, number: float | Decimal) -> None:
        super().__init__(f"{number} is not an exact integer: write every digit, with no decimal point or exponent")
        self.path: list[str | int] = []


def normalize_type_name(name: Any) -> Any:
    """JSON Schema's name for a type that Llama or Python spells otherwise."""
    if not isinstance(name, str):
        return name
    return _TYPE_ALIASES.get(name.lower(), name.lower())


def coerce_value(schema: Any, value: Any, root: SchemaNode) -> Any:
    """`value`, with each part converted to the type that `schema` expects. Raises `InexactIntegerError`."""
    value_type = type(value)
    if type(schema) is dict and schema.get("type") == JSON_TYPES.get(value_type):
        if value_type in (str, int, bool) and ("enum" not in schema or value in schema["enum"]):
            return value
        if value_type in (list, dict) and "enum" not in schema:
            return _coerce_contents([schema], value, root)
    alternatives = _list_alternatives(schema, root)
    if value_type is Decimal or (value_type is float and abs(value) > _MAX_EXACT_FLOAT):
        return _coerce_long_number(alternatives, value)
    matches = [alternative for alternative in alternatives if _matches_schema(alternative, value)]
    if matches:
        return _coerce_contents(matches, value, root)
    candidates = [(each, candidate) for each in alternatives for candidate in _list_interpretations(each, value)]
    if candidates and all(candidate == candidates[0][1] for _, candidate in candidates):
        alternative, candidate = candidates[0]
        return _coerce_contents([alternative], candidate, root)
    if len(alternatives) == 1:
        return _coerce_contents(alternatives, value, root)
    return value


def iter_sourced_values(schema: Any, value: Any, root: SchemaNode, path: str) -> Iterator[tuple[str, Any]]:
    """The parts of a valid value that its schema marks as `Sourced`, with their paths."""
    matches = [each for each in _list_alternatives(schema, root) if _matches_schema(each, value)]
    if value is not None and any(match.get(SOURCED_KEYWORD) for match in matches):
        yield path, value
    elif type(value) in (dict, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            item_path = f"{path}.{key}".removeprefix(".")
            yield from iter_sourced_values(_get_item_schema(matches, key), item, root, item_path)


def parse_candidates(text: str) -> list[Any]:
    """The JSON value that the whole of `text` is, repaired as arguments are, or an empty list."""
    try:
        # The end key shows that the value did not close the wrapper early and leave text behind.
        wrapper, _ = parse_arguments(f'{{"value": {text}\n, "{_END_KEY}": 0}}')
    except ArgumentParseError:
        return []
    if wrapper.keys() != {"value", _END_KEY}:
        return []
    return [wrapper["value"]]


def _get_item_schema(schemas: list[SchemaNode], key: str | int) -> Any:
    """The schema of an object's property or an array's item, under any one of `schemas`."""
    if len(schemas) != 1:
        return {"anyOf": [_get_item_schema([schema], key) for schema in schemas]}
    schema = schemas[0]
    if isinstance(key, str):
        return schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    prefix_items = schema.get("prefixItems", ())
    if key < len(prefix_items):
        return prefix_items[key]
    return schema.get("items")


def _list_alternatives(schema: Any, root: SchemaNode, depth: int = 0) -> list[SchemaNode]:
    """The schema as a flat list of alternatives, each with one type at most."""
    if not isinstance(schema, dict) or depth > _MAX_REFERENCE_DEPTH:
        return [{}]
    if "$ref" in schema:
        branches = [resolve_ref(root, schema["$ref"])]
    elif isinstance(schema.get("type"), list):
        return [{**schema, "type": type_name} for type_name in schema["type"]]
    else:
        branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", [])
        if schema.get("type") or not branches or ("allOf" in schema and len(branches) > 1):
            return [schema]
    # Each schema is listed once, or a recursive union would double the list at every level.
    unique = {id(each): each for branch in branches for each in _list_alternatives(branch, root, depth + 1)}
    if schema.get(SOURCED_KEYWORD):
        return [alternative | {SOURCED_KEYWORD: True} for alternative in unique.values()]
    return list(unique.values())


def _get_choices(schema: SchemaNode) -> list[Any] | None:
    if "const" in schema:
        return [schema["const"]]
    return schema.get("enum")


def _get_type_name(schema: SchemaNode) -> Any:
    return normalize_type_name(schema.get("type", "any"))


def _matches_schema(schema: SchemaNode, value: Any) -> bool:
    """Whether the type and the choices match. The contents of a container are not checked."""
    expected = _get_type_name(schema)
    actual = JSON_TYPES.get(type(value))
    if expected not in (actual, "any") and (expected, actual) != ("number", "integer"):
        return False
    if actual == "object":  # a constant property discriminates the members of a union
        return all(
            value[name] == child["const"]
            for name, child in schema.get("properties", {}).items()
            if name in value and type(child) is dict and "const" in child
        )
    choices = _get_choices(schema)
    return choices is None or actual == "array" or value in choices


def _coerce_contents(schemas: list[SchemaNode], value: Any, root: SchemaNode) -> Any:
    """Coerce the items of a value that matches each of `schemas`, or widen an int to a float."""
    schema = schemas[0] if len(schemas) == 1 else {}
    if type(value) is list:
        return [_coerce_item(schemas, index, item, root) for index, item in enumerate(value)]
    if type(value) is int and _requires_float(schema) and abs(value) <= _MAX_EXACT_FLOAT:
        return float(value)
    if type(value) is not dict:
        return value
    properties = schema.get("properties", {})
    required = schema.get("required", ())
    coerced = {}
    for name, item in value.items():
        if name in properties and name not in required and _means_omitted(properties[name], item, root):
            continue
        if type(item) is int and _may_have_lost_zeros(name, _get_item_schema(schemas, name)):
            coerced[name] = item
        else:
            coerced[name] = _coerce_item(schemas, name, item, root)
    return coerced


def _coerce_item(schemas: list[SchemaNode], key: str | int, item: Any, root: SchemaNode) -> Any:
    try:
        return coerce_value(_get_item_schema(schemas, key), item, root)
    except InexactIntegerError as error:
        error.path.insert(0, key)
        raise


def _requires_float(schema: SchemaNode) -> bool:
    return schema.get("type") in ("float", "double")


def _coerce_long_number(alternatives: list[SchemaNode], number: float | Decimal) -> Any:
    """Coerce a Decimal, which has more digits than a float holds, or a float that may have lost some."""
    type_names = set(map(_get_type_name, alternatives))
    accepts_fractions = not type_names.isdisjoint(("number", "any"))
    if isinstance(number, Decimal):
        if accepts_fractions and "string" in type_names:  # as the schema of a Decimal parameter does
            return str(number)
        accepts_int = "integer" in type_names or (accepts_fractions and not any(map(_requires_float, alternatives)))
        if accepts_int and math.isfinite(number) and number == number.to_integral_value():
            return int(number)
    if "integer" in type_names and not accepts_fractions:
        raise InexactIntegerError(number)
    return float(number)


def _may_have_lost_zeros(name: str, schema: Any) -> bool:
    """The number 501 for a postal code that is a string could stand for "00501"."""
    return bool(_ZERO_PADDED_NAME.search(name.lower())) and "string" in repr(schema)


def _means_omitted(schema: Any, value: Any, root: SchemaNode) -> bool:
    """Whether `value` is null or the declared default, and the schema does not allow it as a value."""
    if value is not None and not (isinstance(schema, dict) and schema.get("default") == value):
        return False
    return not any(_matches_schema(alternative, value) for alternative in _list_alternatives(schema, root))


def _list_interpretations(schema: SchemaNode, value: Any) -> list[Any]:
    """What a value of the wrong type or spelling could mean under `schema`."""
    expected = _get_type_name(schema)
    if expected in ("array", "object"):
        return _interpret_as_container(expected, value)
    if type(value) in (list, dict) or value is None:
        return []
    text = str(value).strip()
    choices = _get_choices(schema)
    if choices:
        return list_matching_choices(text, choices)
    match expected:
        case "string" if type(value) is int:  # a float may have lost a digit: 1.10
            return [text]
        case "boolean" if text.lower() in _BOOLEANS:
            return [_BOOLEANS[text.lower()]]
        case "null" if text in ("null", "None"):
            return [None]
        case "integer" | "number" if _NUMBER.fullmatch(text) and not _AMBIGUOUS_THOUSANDS.fullmatch(text):
            return _interpret_as_number(expected, Decimal(text))
    return []


def _interpret_as_number(expected: str, number: Decimal) -> list[Any]:
    if number == number.to_integral_value():
        return [int(number)]
    if expected == "number":
        return [float(number)]
    return []


def _interpret_as_container(expected: str, value: Any) -> list[Any]:
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        return [candidate for candidate in parse_candidates(value) if JSON_TYPES[type(candidate)] == expected]
    # One word is one item. "tea, jam" and "tea and jam" could be one or two.
    is_one_word = isinstance(value, str) and value.isalpha() and value.lower() not in ("null", "none")
    if expected == "array" and (is_one_word or type(value) in (int, float)):
        return [[value]]
    return []
