"""The values that one message is an origin for, excluding those that repeat its call's arguments."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from ...serialization.arguments import serialize_arguments
from .addresses import Address, find_addresses, list_embedded_keys, remove_separators
from .history import Document
from .recipients import list_field_addresses
from .spelling import compute_skeleton, fold_text, normalize_spelling, separate_scripts

type ValueKey = str | Decimal

_NATIONAL_DIGITS = 8  # the end of a phone number, which its national and international forms share
_NUMBER = re.compile(r"[$€£]?([-+]?(?:0|[1-9]\d{0,99})(?:\.\d{1,100})?(?:e[-+]?\d{1,3})?)", re.IGNORECASE)
_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_TOKEN = re.compile(r"[^\W_]+")
_SCHEME = re.compile(r"^\w+://(?:www\.)?")
_WORD = re.compile(r"""[^\s,;"'`()<>\[\]{}“”‘’]+""")


def compute_value_key(value: Any) -> ValueKey:
    """Return a key that is equal for equal numbers, and for strings that differ only in case."""
    text = str(value).strip()
    if number := _NUMBER.fullmatch(text):
        return Decimal(number[1])
    return text.lower()


def get_document_values(document: Document) -> DocumentValues:
    """Return the memoized values of `document`."""
    message = document.message
    arguments = tuple(call.arguments for call in document.calls)
    key = (DocumentValues, arguments)
    if key not in message.memo:
        text = document.text
        if edited_arguments := (message.state or {}).get("arguments"):
            arguments += (serialize_arguments(edited_arguments),)
            if text.endswith(f"{arguments[-1]}."):  # the runtime's last line, which reports the edit
                text = text.rpartition("\n")[0]
        message.memo[key] = DocumentValues(text, arguments)
    values: DocumentValues = message.memo[key]
    return values


class DocumentValues:
    """One text, parsed on first use. For a result, `arguments` are the JSON texts of its call's arguments."""

    def __init__(self, text: str, arguments: Sequence[str] = ()) -> None:
        self.text = text
        self._echo = _EchoDetector(arguments)

    @cached_property
    def field_addresses(self) -> set[str]:
        """The keys of the addresses that are whole fields."""
        addresses = (address for field in self._fields for address in list_field_addresses(field))
        return {address.key for address in addresses if not self._echo.repeats_address(address)}

    @cached_property
    def all_addresses(self) -> set[str]:
        """The keys of the addresses anywhere in the text."""
        keys: set[str] = set()
        text = "\n,\n".join(self._fields)
        for spelling in {text, normalize_spelling(text), separate_scripts(text)}:
            for address in find_addresses(spelling):
                candidates = [address, *(address._replace(key=key) for key in list_embedded_keys(address))]
                keys.update(each.key for each in candidates if not self._echo.repeats_address(each))
        return keys

    @cached_property
    def field_values(self) -> set[ValueKey]:
        return {key for key in map(compute_value_key, self._fields) if not self._echo.repeats_value(key)}

    @cached_property
    def all_values(self) -> set[ValueKey]:
        """The keys of the fields and of their words. Numbers in prose are left to `Sources`, which reads locales."""
        text = "\n".join(self._fields).lower()
        words = {word for spelling in {text, separate_scripts(text)} for word in _WORD.findall(spelling)}
        words |= {word.rstrip(".:!?") for word in words}
        return self.field_values | {word for word in words if not self._echo.repeats_value(word)}

    def contains_verbatim(self, address: Address, *, as_whole_field: bool) -> bool:
        """Whether a field has the text of `address`, which `find_addresses` cannot delimit in prose."""
        if as_whole_field:
            is_present = address.text in self._fields
        else:
            is_present = any(address.text in field for field in self._fields)
        return is_present and not self._echo.repeats_address(address)

    @cached_property
    def skeleton(self) -> str:
        return compute_skeleton(" ".join(self._fields))

    @cached_property
    def _fields(self) -> list[str]:
        return list(dict.fromkeys(_iter_fields(self.text)))


class _EchoDetector:
    """Recognizes a value that a tool may have copied, reformatted or assembled from its arguments."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments

    def repeats_address(self, address: Address) -> bool:
        if not self._arguments:
            return False
        text = fold_text(_SCHEME.sub("", address.key))
        skeleton = remove_separators(text)
        if address.kind == "phone":
            skeleton = skeleton[-_NATIONAL_DIGITS:]
        elif address.kind == "iban":  # a tool can compute the country and the check digits
            skeleton = skeleton[4:]
        return self._tokens.issuperset(_TOKEN.findall(text)) or skeleton in self._skeleton

    def repeats_value(self, key: ValueKey) -> bool:
        if not self._arguments:
            return False
        if isinstance(key, Decimal):
            return abs(key) in self._numbers
        tokens = _TOKEN.findall(fold_text(key))
        return self._tokens.issuperset(tokens) or "".join(tokens) in self._field_skeletons

    @cached_property
    def _fields(self) -> list[str]:
        return [fold_text(field) for text in self._arguments for field in _iter_fields(text)]

    @cached_property
    def _tokens(self) -> set[str]:
        return {token for field in self._fields for token in _TOKEN.findall(field)}

    @cached_property
    def _numbers(self) -> set[Decimal]:
        spellings = [*self._fields, *(field.replace(",", "") for field in self._fields)]
        return {Decimal(digits) for field in spellings for digits in _DIGITS.findall(field)}

    @cached_property
    def _field_skeletons(self) -> set[str]:
        return set(map(remove_separators, self._fields))

    @cached_property
    def _skeleton(self) -> str:
        return remove_separators("".join(self._fields))


def _iter_fields(text: str) -> Iterator[str]:
    """Yield the scalars and then the keys of each object in JSON `text`, at any depth. Prose is one field."""
    stack: list[Any] = [text]
    while stack:
        value = stack.pop()
        if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
            try:
                stack.append(json.loads(value, parse_int=str, parse_float=str))
            except ValueError, RecursionError:
                yield value
        elif isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            stack += [*value, *reversed(value.values())]
        elif isinstance(value, list):
            stack += reversed(value)
