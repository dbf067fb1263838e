"""Encode and decode JSON, and the limits and rules that every parser of arguments shares."""

import json
import math
from typing import Any
lazy from decimal import Decimal

import msgspec

MAX_CHARACTERS = 4_000_000
MAX_DEPTH = 64
MAX_DIGITS = 4300  # Python's own limit for an integer
TOO_LONG = f"The call is longer than the limit of {MAX_CHARACTERS:,} characters."
TOO_DEEP = f"The arguments are nested deeper than the limit of {MAX_DEPTH} levels."
TOO_MANY_DIGITS = f"A number is longer than the limit of {MAX_DIGITS:,} digits."

_decode = msgspec.json.Decoder().decode
encode_sorted_json = msgspec.json.Encoder(decimal_format="number", order="sorted").encode
encode_strict_json = msgspec.json.Encoder(decimal_format="number").encode
"""Encode a value as compact JSON. Raise UnicodeEncodeError for an unpaired surrogate."""


class ArgumentParseError(ValueError):
    """The text has no valid parse, or more than one. The message is for the model."""


def encode_json(value: Any) -> bytes:
    try:
        return encode_strict_json(value)
    except UnicodeEncodeError:  # an unpaired surrogate can only be written as an escape
        return json.dumps(value, default=_convert_to_builtin).encode()


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, msgspec.Raw):
        return json.loads(bytes(value))
    return float(value)


def decode_json(data: bytes) -> Any:
    """Decode `data`. Raise ValueError if it is not JSON."""
    try:
        try:
            return _decode(data)
        except ValueError:  # msgspec rejects a BOM, NaN, and a surrogate pair that a stream split in two
            return json.loads(data)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def format_arguments_text(arguments: Any) -> str:
    """Return `arguments` as JSON text, if the server sent them parsed. NaN is kept, so that the parser rejects it."""
    if type(arguments) is str:
        return arguments
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))


def parse_float(text: str) -> Any:
    """Return a float, or a Decimal where a float would lose digits."""
    number = float(text)
    if len(text) <= 15 and 1e-300 < abs(number) < 1e300:  # a float always holds 15 digits
        return number
    if len(text) > MAX_DIGITS:
        raise ArgumentParseError(TOO_MANY_DIGITS)
    mantissa = text.lower().partition("e")[0]
    if not mantissa.strip("+-0."):
        return number
    if not number or not math.isfinite(number):
        raise ArgumentParseError(f"The number {text[:40]} is out of range.")
    exact_number = Decimal(text)
    if Decimal(repr(number)) == exact_number:
        return number
    return exact_number


def parse_integer(text: str) -> int:
    if len(text) > MAX_DIGITS:
        raise ArgumentParseError(TOO_MANY_DIGITS)
    return int(text)


def is_same_json(first: Any, second: Any) -> bool:
    """Compare two values as JSON, where 1 differs from true."""
    return first == second and encode_sorted_json(first) == encode_sorted_json(second)


def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict from `pairs`. A key may be repeated only with the same value."""
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if value is not result[key] and not is_same_json(value, result[key]):
                raise ArgumentParseError(f"{key[:40]!r} is given twice, with different values.")
    return result
