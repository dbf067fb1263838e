"""Fingerprints that are equal for equal calls, whatever the order of their keys or the spelling of their values."""

import dataclasses
import hashlib
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

_MAX_INTEGER_DIGITS = 400
_CANONICAL_TYPES = (str, int, type(None))


def compute_fingerprint(*parts: Any) -> str:
    """Keys come from this and must survive an upgrade, so its result may never change."""
    return compute_digest(ascii(parts))


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def canonicalize_value(value: Any, source: Any = None) -> Any:
    """The canonical form of `value`. `source` is the JSON that it was built from."""
    if isinstance(value, _CANONICAL_TYPES):
        return value
    source_fields = source if isinstance(source, dict) else {}
    if isinstance(value, dict):
        return {str(key): canonicalize_value(value[key], source_fields.get(key)) for key in sorted(value, key=str)}
    if isinstance(value, float | Decimal):
        return _canonicalize_number(Decimal(str(value)))
    if isinstance(value, datetime) and value.tzinfo:
        return value.timestamp()
    if isinstance(value, set | frozenset):
        return sorted(map(canonicalize_value, value), key=repr)
    if isinstance(value, list | tuple):
        if isinstance(source, list) and len(source) == len(value):
            return list(map(canonicalize_value, value, source, strict=True))
        return list(map(canonicalize_value, value))
    fields = _get_explicit_fields(value, source_fields)
    if fields is not None:
        return canonicalize_value(fields, source_fields)
    if hasattr(value, "get_secret_value"):
        return value.get_secret_value()
    if isinstance(value, Iterable) or " at 0x" in repr(value):  # its text is incomplete or unstable
        return canonicalize_value(source)
    return str(value)


def _canonicalize_number(number: Decimal) -> Any:
    """Never expands the exponent, which may be enormous."""
    sign, digits, exponent = number.as_tuple()
    if not number:
        return 0
    if not isinstance(exponent, int):  # infinity or NaN
        return str(number)
    significand = "".join(map(str, digits)).rstrip("0")
    exponent += len(digits) - len(significand)
    if 0 <= exponent <= _MAX_INTEGER_DIGITS - len(significand):
        return int(number)
    return sign, significand, exponent


def _get_explicit_fields(value: Any, source: dict[str, Any]) -> dict[str, Any] | None:
    """An object's fields, without those that a factory made or would make: a fresh id would hide a repeat."""
    if hasattr(type(value), "model_fields"):
        factories = {name: field.default_factory for name, field in type(value).model_fields.items()}
        fields = dict(value)
        explicit_names = value.model_fields_set
    elif dataclasses.is_dataclass(value):
        factories = {field.name: field.default_factory for field in dataclasses.fields(value) if field.init}
        fields = {name: getattr(value, name) for name in factories}
        explicit_names = source.keys()
    else:
        return None
    for name, factory in factories.items():
        if callable(factory) and (name not in explicit_names or _is_factory_value(factory, fields[name])):
            del fields[name]
    return fields


def _is_factory_value(factory: Any, value: Any) -> bool:
    try:
        return bool(factory() == value)
    except TypeError:  # it needs the other fields
        return False
