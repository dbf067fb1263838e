"""Make a pydantic core schema refuse the inputs that it would silently misread.

Each guard is a discriminator because, unlike a validator function, that leaves the input in JSON mode.
"""

from collections.abc import Callable
from typing import Any

import pydantic_core
from pydantic_core import core_schema

_CORE_DATA_KEYS = ("default", "expected", "metadata", "serialization")  # these hold no validator
_GUARD_TAG = "<guard>"
_UNCONVERTED_KEY_SCHEMAS = (None, {"type": "any"}, {"type": "str"})
_NUMERIC_DATE = "Input should be an ISO 8601 date, not a number"
_DUPLICATE_KEY = "Two keys are spellings of the same value: send each key once"


def add_guards(schema: Any) -> Any:
    """A copy of the core `schema` that refuses numeric dates, and dict keys that are equal once converted."""
    return _guard_node(schema, schema.get("definitions", []))


def remove_guard_tags(location: tuple[int | str, ...]) -> tuple[int | str, ...]:
    """The `location` of a validation error as a path in the arguments."""
    return tuple(part for part in location if part != _GUARD_TAG)


def _guard_node(node: Any, definitions: list[Any]) -> Any:
    if type(node) in (list, tuple):
        return type(node)(_guard_node(item, definitions) for item in node)
    if type(node) is not dict:
        return node
    data_keys = _CORE_DATA_KEYS if isinstance(node.get("type"), str) else ()
    guarded = node | {key: _guard_node(value, definitions) for key, value in node.items() if key not in data_keys}
    if node.get("type") in ("date", "datetime"):
        return _create_guard(guarded, _is_not_numeric, _NUMERIC_DATE)
    if data_keys and node.get("keys_schema") not in _UNCONVERTED_KEY_SCHEMAS:
        return _create_guard(guarded, _create_key_check(node["keys_schema"], definitions), _DUPLICATE_KEY)
    return guarded


def _create_guard(node: dict[str, Any], is_valid: Callable[[Any], bool], message: str) -> Any:
    def select_tag(value: Any) -> str | None:
        return _GUARD_TAG if is_valid(value) else None

    return core_schema.tagged_union_schema(
        {_GUARD_TAG: {key: value for key, value in node.items() if key != "ref"}},
        select_tag,
        custom_error_type="ambiguous_input",
        custom_error_message=message,
        ref=node.get("ref"),
    )


def _is_not_numeric(value: Any) -> bool:
    """pydantic reads the date "2025" as seconds since 1970."""
    if not isinstance(value, str):
        return True
    try:
        float(value)
    except ValueError:
        return True
    return False


def _create_key_check(keys_schema: Any, definitions: list[Any]) -> Callable[[Any], bool]:
    """A test that no two keys merge, as "1" and "01" do for `dict[int, str]`."""
    validator = pydantic_core.SchemaValidator(
        core_schema.definitions_schema(core_schema.dict_schema(keys_schema), definitions)
    )

    def has_distinct_keys(value: Any) -> bool:
        if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
            return True
        try:
            return len(validator.validate_json(pydantic_core.to_json(dict.fromkeys(value)))) == len(value)
        except pydantic_core.ValidationError:
            return True  # the guarded schema reports the invalid key

    return has_distinct_keys
