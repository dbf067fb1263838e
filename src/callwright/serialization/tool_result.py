"""Serialize a tool's result as text for the model, complete and with its labels."""

import base64
import datetime
import enum
import itertools
import math
import re
from collections.abc import Iterable
from typing import Any
lazy from decimal import Decimal

from ..files import MAX_FILE_COUNT, File
from .json_codec import encode_json, encode_strict_json
lazy from .result_adapters import UnsupportedValueError, find_adapter, label_values

MAX_RESULT_LENGTH = 100_000
MAX_ITEM_COUNT = 1_000_000  # of an iterator, which may be endless
MAX_BINARY_LENGTH = 256  # enough for a digest or a key column, and too little for a file
TRUNCATION_MARKER = "\n[…cut here: the result was too long]"

_MAX_DEPTH = 100
_MAX_INTEGER_BITS = 14_000  # Python formats an int of at most 4,300 digits
_UNCHANGED_TYPES = frozenset({str, bool, type(None)})
_SCALAR_TYPES = _UNCHANGED_TYPES | {int, float}
_KEY_TYPES = frozenset({str})
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class ResultSerializationError(TypeError):
    """A tool's result cannot be shown whole and labelled. The message is for the developer."""


def serialize_result(value: Any, limit: int = MAX_RESULT_LENGTH, files: list[File] | None = None) -> str:
    """A string as it is, anything else as JSON, truncated visibly at `limit` characters.

    Each `File` in `value` is appended to `files`, and named in the text. Raises `ResultSerializationError`.
    """
    text: str
    if isinstance(value, str):
        text = value
    elif encoded := _encode_plain_json(value):
        text = encoded.decode()
    else:
        converted = _ResultConverter(limit, [] if files is None else files).convert_value(value, "result")
        is_decoded_text = isinstance(value, bytes | bytearray | memoryview | File) and isinstance(converted, str)
        text = converted if is_decoded_text else encode_json(converted).decode()
    if len(text) > limit:
        text = text[:limit] + TRUNCATION_MARKER
    if text.isascii():
        return text
    return text.encode(errors="replace").decode()  # replaces lone surrogates


def collect_items(items: Iterable[Any], path: str = "result") -> list[Any]:
    """All of `items`. Raises `ResultSerializationError` if there are more than `MAX_ITEM_COUNT`."""
    collected = list(itertools.islice(items, MAX_ITEM_COUNT + 1))
    if len(collected) > MAX_ITEM_COUNT:
        raise _create_error(items, path, f"it has more than {MAX_ITEM_COUNT:,} items. Return one page of them.")
    return collected


def _encode_plain_json(value: Any) -> bytes | None:
    """Encode `value` if it needs no conversion, which is several times quicker to check than to convert."""
    levels = _list_plain_levels(value)
    if levels is None:
        return None
    try:
        encoded = encode_strict_json(value)
    except ValueError:  # an integer with too many digits, or an unpaired surrogate
        return None
    if b"null" in encoded:  # infinity and NaN are encoded as null
        floats = [item for level in levels for item in level if type(item) is float]
        if not all(map(math.isfinite, floats)):
            return None
    return encoded


def _list_plain_levels(value: Any) -> list[list[Any]] | None:
    """The items of `value` at each depth, or None unless all have exact JSON types. Scalars are checked in bulk."""
    level = [value]
    levels = [level]
    while not _SCALAR_TYPES.issuperset(map(type, level)):
        next_level: list[Any] = []
        keys: list[Any] = []
        for item in level:
            if type(item) is dict:
                keys += item
                next_level += item.values()
            elif type(item) is list:
                next_level += item
            elif type(item) in _SCALAR_TYPES:
                continue
            else:
                return None
            if len(next_level) > MAX_RESULT_LENGTH:  # shared or cyclic references may grow without bound
                return None
        if len(levels) >= _MAX_DEPTH or not _KEY_TYPES.issuperset(map(type, keys)):
            return None
        level = next_level
        levels.append(level)
    return levels


def _create_error(value: Any, path: str, reason: str) -> ResultSerializationError:
    return ResultSerializationError(f"Cannot serialize the {type(value).__qualname__} at {path}: {reason}")


class _ResultConverter:
    """Converts one result to JSON types."""

    def __init__(self, length_limit: int, files: list[File]) -> None:
        self._files = files
        self._remaining_containers = length_limit
        self._ancestor_paths: dict[int, str] = {}

    def convert_value(self, value: Any, path: str) -> Any:
        if id(value) in self._ancestor_paths:  # as in an ORM relationship that is loaded both ways
            return f"(same as {self._ancestor_paths[id(value)]})"
        if len(self._ancestor_paths) > _MAX_DEPTH:
            raise _create_error(value, path, f"it is nested more than {_MAX_DEPTH} levels deep. Return flatter data.")
        self._ancestor_paths[id(value)] = path
        try:
            if type(value) is dict:
                return self._convert_dict(value, path)
            if type(value) in (list, tuple):
                return self._convert_list(value, path)
            return self._convert_object(value, path)
        except ResultSerializationError:
            raise
        except UnsupportedValueError as error:
            raise _create_error(value, path, str(error)) from None
        except Exception as error:  # from the object's own code: a property, a lazy load or an iterator
            reason = f"reading it raised {type(error).__name__}. Return a dict of its fields, built inside the tool."
            raise _create_error(value, path, reason) from error
        finally:
            del self._ancestor_paths[id(value)]

    def _is_past_limit(self) -> bool:
        """Count a container. Each takes a character, so those after the limit would be truncated anyway."""
        self._remaining_containers -= 1
        return self._remaining_containers < 0

    def _convert_list(self, items: Iterable[Any], path: str) -> list[Any]:
        if self._is_past_limit():
            return []
        converted = list(items)
        for index, item in enumerate(converted):
            if type(item) not in _UNCHANGED_TYPES and not _is_json_number(item):
                converted[index] = self.convert_value(item, f"{path}[{index}]")
        return converted

    def _convert_dict(self, mapping: dict[Any, Any], path: str) -> Any:
        if self._is_past_limit():
            return {}
        converted = dict(mapping)
        has_string_keys = True
        for key, item in mapping.items():
            if type(key) is not str:
                has_string_keys = False
            if type(item) not in _UNCHANGED_TYPES and not _is_json_number(item):
                converted[key] = self.convert_value(item, f"{path}.{key}")
        if has_string_keys:
            return converted
        return label_values([self._format_key(key, path) for key in converted], converted.values())

    def _format_key(self, key: Any, path: str) -> str:
        if isinstance(key, enum.Enum) and not isinstance(key.value, str):
            return key.name
        converted = self.convert_value(key, path)
        if isinstance(converted, str):
            return converted
        return encode_json(converted).decode()

    def _convert_object(self, value: Any, path: str) -> Any:
        match value:
            case None | bool():
                return value
            case File():
                return self._convert_file(value)
            case enum.Enum(value=str()):
                return value.value
            case enum.Enum():
                return self._convert_dict({"name": value.name, "value": value.value}, path)
            case str():
                return str.__str__(value)
            case int() | float():
                return _convert_number(value)
            case bytes() | bytearray() | memoryview():
                return _convert_bytes(bytes(value))
            case datetime.date() | datetime.time():
                return value.isoformat().replace("+00:00", "Z")
        value_type: type = type(value)
        adapted = find_adapter(value_type)(value)
        if isinstance(adapted, Iterable) and not isinstance(adapted, str | bytes | dict):
            return self._convert_list(collect_items(adapted, path), path)
        return self.convert_value(adapted, path)

    def _convert_file(self, file: File) -> str:
        if len(self._files) >= MAX_FILE_COUNT:
            raise UnsupportedValueError(f"a result can hold at most {MAX_FILE_COUNT} files.")
        self._files.append(file)
        return f"(attached file {len(self._files)}: {file.name or file.media_type})"


def _is_json_number(value: Any) -> bool:
    if type(value) is int:
        return value.bit_length() <= _MAX_INTEGER_BITS
    return type(value) is float and math.isfinite(value)


def _convert_number(number: float) -> float | str:
    """JSON has no infinity or NaN, and null would read as a missing value."""
    plain_number = int(number) if isinstance(number, int) else float(number)
    if _is_json_number(plain_number):
        return plain_number
    return str(Decimal(plain_number))


def _convert_bytes(data: bytes) -> str | dict[str, str]:
    try:
        text = data.decode()
        if not _CONTROL_CHARACTER.search(text):
            return text
    except UnicodeDecodeError:
        pass
    if len(data) > MAX_BINARY_LENGTH:
        raise UnsupportedValueError(
            f"it is {len(data):,} bytes of binary data, and the maximum is {MAX_BINARY_LENGTH}. "
            "Return an image or a PDF as a callwright.File. Otherwise decode it, or save it and return its location."
        )
    return {"base64": base64.b64encode(data).decode()}
