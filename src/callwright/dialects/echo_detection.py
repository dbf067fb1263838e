"""Detect a call that the model copied from a user's message or a tool's result."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any
lazy import html

from ..messages import Message, ToolSpec
from ..serialization.json_codec import ArgumentParseError
from ..serialization.json_schema import get_defaults, iter_scalars
from .escaping import contains_markers
from .registry import REGISTRY
lazy from ..serialization.lenient_json import Reader
lazy from .body_parser import JSON_CALL, parse_body

_JSON_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|["'\\/nrt])""")
_WHITESPACE_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_MAX_ESCAPE_DEPTH = 3
_MALFORMED_CALL_CONTEXT = 400  # characters after a parse error that still count as part of the call
_BUDGET_EXCEEDED = sentinel("_BUDGET_EXCEEDED")

type _NormalizedArguments = dict[str, tuple[str, ...]]
type _Keys = frozenset[str]


class _CallIndex:
    """The calls to one tool that are written in some texts. Each text is parsed once, for any number of checks."""

    def __init__(self, name: str, tools: Mapping[str, ToolSpec], marked_only: bool) -> None:
        self.checked_count = 0  # the messages that `EchoDetector` has added
        self._name = name
        self._tools = tools
        self._marked_only = marked_only
        self._aliases = _get_aliases(name, tools)
        self._calls_by_keys: dict[_Keys, list[_NormalizedArguments]] = {}
        # By the keys of the embedded calls and the keys that are compared: the values of the latter in each call.
        self._values: dict[tuple[_Keys, _Keys], set[frozenset[object]]] = {}
        self._sources: set[str] = set()  # code, or malformed calls that a model could repair
        self._is_incomplete = False

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        spec = self._tools.get(self._name)
        return get_defaults(spec.parameters) if spec else {}

    def add_text(self, text: str) -> None:
        if not _may_contain_call(text, self._name, self._aliases):
            return
        for decoded_text in _iter_decodings(text):
            for embedded in _iter_embedded_calls(decoded_text, self._tools, self._aliases, self._marked_only):
                if isinstance(embedded, dict):
                    arguments = _normalize_arguments(embedded, self._defaults)
                    self._calls_by_keys.setdefault(frozenset(arguments), []).append(arguments)
                    self._values.clear()
                elif isinstance(embedded, str):
                    self._sources.add(embedded)
                else:
                    self._is_incomplete = True
                    return

    def contains_call(self, arguments: dict[str, Any]) -> bool:
        if self._is_incomplete:  # some text is unchecked, so fail closed
            return True
        if not (self._calls_by_keys or self._sources):
            return False
        expected = _normalize_arguments(arguments, self._defaults)
        if any(self._has_equal_values(keys, expected) for keys in self._calls_by_keys):
            return True
        scalars = [scalar for values in expected.values() for scalar in values]
        return any(all(scalar in source for scalar in scalars) for source in self._sources)

    def _has_equal_values(self, keys: _Keys, expected: _NormalizedArguments) -> bool:
        """Whether a call with `keys` agrees with `expected` on every key that both have."""
        shared_keys = keys.intersection(expected)
        if not shared_keys:
            return not (keys or expected)
        if (keys, shared_keys) not in self._values:
            self._values[keys, shared_keys] = {_select_items(call, shared_keys) for call in self._calls_by_keys[keys]}
        return _select_items(expected, shared_keys) in self._values[keys, shared_keys]


class EchoDetector:
    """Compares calls with the untrusted text in `history`, a list that the caller may append to.

    Each message is checked once for markers and once for each tool's name. Only those that name the tool are parsed.
    """

    __slots__ = ("_checked_count", "_has_marked_text", "_history", "_indexes", "_specs_by_name")

    def __init__(self, history: Sequence[Message], specs_by_name: Mapping[str, ToolSpec]) -> None:
        self._history = history
        self._specs_by_name = specs_by_name
        self._checked_count = 0
        self._has_marked_text = False
        self._indexes: dict[tuple[str, bool], _CallIndex] = {}

    @property
    def has_marked_text(self) -> bool:
        """Whether any untrusted message contains a dialect's marker."""
        if not self._has_marked_text:
            for message in self._history[self._checked_count :]:
                if _is_untrusted(message) and contains_markers(message):
                    self._has_marked_text = True
                    break
            self._checked_count = len(self._history)
        return self._has_marked_text

    def is_echo(self, name: str, arguments: dict[str, Any], *, marked_only: bool = False) -> bool:
        """Whether an untrusted message contains this call. With `marked_only`, calls without markers are ignored."""
        index = self._indexes.get((name, marked_only))
        if index is None:
            index = _CallIndex(name, self._specs_by_name, marked_only)
            self._indexes[name, marked_only] = index
        for message in self._history[index.checked_count :]:
            if _is_untrusted(message) and (not marked_only or contains_markers(message)):
                index.add_text(message.text)
        index.checked_count = len(self._history)
        return index.contains_call(arguments)


def contains_call(
    name: str, arguments: dict[str, Any], text: str, tools: Mapping[str, ToolSpec], *, marked_only: bool = False
) -> bool:
    """Whether this call is written anywhere in `text`, in any dialect, quoted or not."""
    index = _CallIndex(name, tools, marked_only)
    index.add_text(text)
    return index.contains_call(arguments)


def _is_untrusted(message: Message) -> bool:
    """Whether a user or a tool wrote `message`. Any other status marks text that the runtime wrote."""
    return message.role not in ("assistant", "system") and message.status in (None, "ok", "error")


def _get_aliases(name: str, tools: Mapping[str, ToolSpec]) -> set[str]:
    spec = tools.get(name)
    return {name, *(alias for alias, other in tools.items() if other is spec)}


def _may_contain_call(text: str, name: str, aliases: set[str]) -> bool:
    return name == "code_interpreter" or any(alias in text for alias in aliases)  # bare code has no tool name


def _select_items(arguments: _NormalizedArguments, keys: Iterable[str]) -> frozenset[object]:
    return frozenset((key, arguments[key]) for key in keys)


def _normalize_arguments(arguments: dict[str, Any], defaults: dict[str, Any]) -> _NormalizedArguments:
    """Remove what a model may change when it copies a call: types, case, order, nulls and defaults."""
    return {
        key: tuple(sorted(map(_normalize_scalar, iter_scalars(value))))
        for key, value in arguments.items()
        if value not in (None, defaults.get(key))
    }


def _normalize_scalar(value: Any) -> str:
    return str(value).strip().casefold().removesuffix(".0")


def _iter_decodings(text: str) -> Iterator[str]:
    """Yield `text`, then the result of removing HTML escaping and each level of JSON escaping."""
    yield text
    if "&lt;" in text or "&quot;" in text:
        text = html.unescape(text)
        yield text
    for _ in range(_MAX_ESCAPE_DEPTH):
        text, escape_count = _JSON_ESCAPE.subn(_decode_escape, text)
        if not escape_count:
            return
        yield text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _decode_escape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] == "u":
        return chr(int(code[1:], 16))
    return _WHITESPACE_ESCAPES.get(code, code)


def _compile_call_start(aliases: set[str], marked_only: bool) -> re.Pattern[str]:
    """Compile a pattern for the start of a call. Group 1 is its opener, if it has one."""
    openers = "|".join(map(re.escape, REGISTRY.markers.openers))
    if marked_only:
        return re.compile(f"({openers})")
    names = "|".join(map(re.escape, aliases))
    return re.compile(rf"({openers})|(?={JSON_CALL.pattern})\{{|(?=(?:{names})(?:\.call)?(?:\(|\s?\{{|\[ARGS)).")


def _iter_embedded_calls(
    text: str, tools: Mapping[str, ToolSpec], aliases: set[str], marked_only: bool
) -> Iterator[object]:
    """For each call to one of `aliases`, yield its arguments, or its case-folded source if it has none to compare.

    Calls can nest, so parsing each in full would be quadratic. Past a linear budget, yield `_BUDGET_EXCEEDED`.
    """
    character_budget = 16 * len(text) + 65_536
    for match in _compile_call_start(aliases, marked_only).finditer(text):
        opener = match[1] or ""
        reader = Reader(text, match.start() + len(opener), tools)
        reader.peek()
        parse_calls = (opener and REGISTRY.markers.openers[opener][0].read) or parse_body
        try:
            calls = parse_calls(reader)
        except ArgumentParseError:
            source = text[match.start() : reader.pos + _MALFORMED_CALL_CONTEXT]
            if opener and any(alias in source for alias in aliases):
                yield source.casefold()
            calls = []
        for name, arguments in calls:
            if name not in aliases:
                continue
            if reader.body_format == "code":
                yield arguments["code"].casefold()
            elif opener or reader.body_format != "flat":
                yield arguments
        character_budget -= reader.pos - match.start()
        if character_budget < 0:
            yield _BUDGET_EXCEEDED
