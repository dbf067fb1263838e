"""Parse and serialize a call's arguments. Valid JSON is handled by the C decoder alone."""

import json
from typing import Any

import msgspec

from .json_codec import (
    MAX_CHARACTERS,
    MAX_DEPTH,
    TOO_DEEP,
    TOO_LONG,
    ArgumentParseError,
    build_object,
    encode_strict_json,
    parse_float,
)
lazy from .lenient_json import repair_arguments

_decode = json.JSONDecoder(object_pairs_hook=build_object, parse_float=parse_float, parse_constant=parse_float).decode


def parse_arguments(text: str) -> tuple[dict[str, Any], bool]:
    """Return the arguments of a native call, and whether they needed repair."""
    if len(text) > MAX_CHARACTERS:
        raise ArgumentParseError(TOO_LONG)
    try:
        value = _decode(text)
        if "\\u" in text or not text.isascii():
            encode_strict_json(value)  # fails on an unpaired surrogate
    except ValueError, RecursionError:
        value = None  # the lenient parser repairs the text, or raises a precise error
    if type(value) is not dict:
        return repair_arguments(text), True
    if len(text) > 2 * MAX_DEPTH and text.count("{") + text.count("[") > MAX_DEPTH:
        _check_depth(value)
    return value, False


def serialize_arguments(value: Any) -> str:
    """Return compact JSON, with long numbers and non-ASCII text intact."""
    return encode_strict_json(value).decode()


def serialize_with_spaces(value: Any) -> str:
    """Return JSON as chat templates write it, with a space after each comma and colon."""
    return msgspec.json.format(serialize_arguments(value), indent=0)


def _check_depth(value: Any) -> None:
    containers = [value]
    for _ in range(MAX_DEPTH):
        groups = (container.values() if type(container) is dict else container for container in containers)
        containers = [member for group in groups for member in group if type(member) in (dict, list)]
    if containers:
        raise ArgumentParseError(TOO_DEEP)
