"""Read the fields of a result or of a call's arguments, and the numbers in them."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from .lexicon import SCALES, compile_lazily
from .number_match import ONE, NumberMatch, parse_decimal
from .numbers import scan_numbers

_ID_KEY = compile_lazily(r"(?:^|_)(?:id|ids|phone|zip|sku|last4)$")
SELECTOR_KEY = compile_lazily(rf"{_ID_KEY.pattern}|^(?:limit|page|offset)$")  # selects records, so is not an amount
_MEASURE_KEY = compile_lazily(r"(?:(?!percent)[a-z]+_)?(?:points|count|quantity|qty)")
_PERCENT_KEY = compile_lazily("(?:^|_)(?:pct|percent)")
_NAME_KEY = compile_lazily(r"(?:first|last|given|family|sur)_?name|first|last|imie|nazwisko|nombre|apellidos?")
_CAMEL_CASE_BOUNDARY = compile_lazily(r"(?<=[a-z])(?=[A-Z])")
JSON_NUMBER = compile_lazily(r"(-?)(\d{1,40})(?:\.(\d{1,40}))?(?:e([-+]?\d{1,3}))?")


class NumberLiteral(str):
    """The text of a JSON number."""

    __slots__ = ()


def parse_json(text: str) -> Any:
    """Parse `text`, keeping each number as a `NumberLiteral`. Text that is not JSON is returned as it is."""
    try:
        return json.loads(text, parse_int=NumberLiteral, parse_float=NumberLiteral)
    except ValueError, RecursionError:
        return text


def normalize_key(key: str) -> str:
    return _CAMEL_CASE_BOUNDARY.sub("_", key).lower()


def iter_fields(text: str) -> Iterator[tuple[str, str | int]]:
    """Yield each key and scalar of JSON `text` as (key, text), and each list as (key, count). Prose is one field."""
    stack: list[tuple[str, Any]] = [("", parse_json(text))]
    while stack:
        key, value = stack.pop()
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, list):
            yield from ((key, count) for count in _count_items(value))
            stack += [(key, item) for item in value]
        elif isinstance(value, dict):
            if is_keyed_collection(value):
                yield from ((key, count) for count in _count_items(value.values()))
            items = [(normalize_key(name), item) for name, item in value.items()]
            stack += items
            stack += [("", name) for name in value]
            name_parts = [item for name, item in items if isinstance(item, str) and _NAME_KEY.fullmatch(name)]
            if len(name_parts) > 1:
                stack.append(("", " ".join(name_parts)))


def is_keyed_collection(value: dict[str, Any]) -> bool:
    """Whether `value` holds records by id, and so stands for a list."""
    return len(value) > 1 and all(isinstance(item, dict) for item in value.values())


def _count_items(items: Collection[Any]) -> set[int]:
    """Return the number of `items`, and for each boolean field the number in which it is true: "9 are available"."""
    records = [item for item in items if isinstance(item, dict)]
    flag_counts = Counter(key for record in records for key, value in record.items() if value is True)
    return {len(items), *flag_counts.values()}


def iter_string_fields(*texts: str) -> Iterator[tuple[str, str]]:
    return ((key, value) for text in texts for key, value in iter_fields(text) if isinstance(value, str))


def scan_field(text: str) -> Iterator[NumberMatch]:
    """Like `scan_numbers`, but a field that is only "1.234" comes from a program, and so is a decimal."""
    match = JSON_NUMBER.fullmatch(text.strip())
    if not match:
        return scan_numbers(text)
    minus, whole, fraction, exponent = match.groups("")
    candidate = parse_decimal(whole, fraction, int(exponent or 0))
    return iter([NumberMatch(0, len(text), "plain", [candidate], sign=-1 if minus else 0)])


def convert_to_base_unit(values: list[int], key: str) -> list[int]:
    """Convert `values` from the unit that `key` names ("amount_cents", "sales_millions"). Empty if it names none."""
    for word in key.split("_"):
        if word in ("cents", "grosze", "pence", "minor"):
            return [value // 100 for value in values]
        if word in SCALES and word != "grand":
            return [value * 10 ** SCALES[word] for value in values]
    return []


def classify_source_number(number: NumberMatch, text: str, key: str) -> str:
    """Return the kind of source that `number` is, given the `key` of its field."""
    kind = {"prose": "plain", "label": "count"}.get(number.kind, number.kind)
    if kind == "code" and number.parts and not re.search(r"[-+()]|\A0", text[number.start : number.end]):
        return "plain"  # more likely a row of numbers than a phone number
    if kind == "plain" and _MEASURE_KEY.fullmatch(key):
        return "measure"
    if kind == "plain" and _PERCENT_KEY.search(key) and max(number.all_values, default=0) > ONE:
        return "percent"
    if _ID_KEY.search(key):
        return "code"
    return kind
