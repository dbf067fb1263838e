"""Escape the markers in untrusted text, so that it cannot forge a turn or a call."""

import re
from functools import cache
from typing import Any

from ..messages import Message
from .markers import MarkerTable
from .registry import REGISTRY

_REPLACEMENT_CHARACTERS = {"<": "‹", "[": "⟦", "]": "⟧", "◁": "‹"}
# Tokenizers have many more control tokens than the dialects use, all in these forms.
_CONTROL_TOKEN = r'<\|(?:[\w/:.-]{1,60}|\\+")\|>|</?｜(?=[\w▁ ]{1,60}｜)|\[/?(?:MODEL_SETTINGS|IMG|AUDIO)\]'


def neutralise(text: str, extra_markers: tuple[str, ...] = ()) -> str:
    """Escape each marker by replacing its first character: `<|eot_id|>` becomes `‹|eot_id|>`."""
    if not _has_marker_start(text):
        return text
    return _compile_marker_pattern(REGISTRY.markers, extra_markers).sub(_escape_marker, text)


def escape_value(value: Any, extra_markers: tuple[str, ...]) -> Any:
    """Apply `neutralise` to every string and key in a JSON value."""
    if isinstance(value, str):
        return neutralise(value, extra_markers)
    if isinstance(value, list | tuple):
        return [escape_value(item, extra_markers) for item in value]
    if isinstance(value, dict):
        # A key is written directly before a ">", which could complete a marker.
        return {
            neutralise(str(key), extra_markers).replace("<", "‹"): escape_value(item, extra_markers)
            for key, item in value.items()
        }
    return value


def contains_markers(message: Message) -> bool:
    """Whether `neutralise` would change the text of `message`."""
    key = REGISTRY.memo_key
    result: bool | None = message.memo.get(key)
    if result is None:
        result = neutralise(message.text) != message.text
        message.memo[key] = result
    return result


def _has_marker_start(text: str) -> bool:
    return any(map(text.__contains__, REGISTRY.start_characters))  # far faster than a pattern on long text


@cache
def _compile_marker_pattern(markers: MarkerTable, extra_markers: tuple[str, ...]) -> re.Pattern[str]:
    literals = map(re.escape, (*markers.all.tokens, *extra_markers))
    return re.compile("|".join((_CONTROL_TOKEN, *literals)))


def _escape_marker(match: re.Match[str]) -> str:
    marker = match[0]
    if marker[0] in _REPLACEMENT_CHARACTERS:
        return _REPLACEMENT_CHARACTERS[marker[0]] + neutralise(marker[1:])  # a marker may contain others
    return "·".join(marker)
