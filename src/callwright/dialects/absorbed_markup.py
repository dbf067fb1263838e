"""Detect an argument that absorbed the markup after it, because its element had no end tag.

A server's own parser makes this mistake too, so the check applies to native calls.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from ..serialization.json_schema import iter_scalars

NAMESPACE = r"(?:[|｜]{1,2}DSML[|｜]{1,2} ?|\w{1,16}[:|]|longcat_)?"
SUFFIX = r"(?::\w{1,16})?"
_PARAMETER_START = re.compile(
    rf"""(?:<{NAMESPACE}param(?:eter)?(?:=| name=)|<{NAMESPACE}arg_key{SUFFIX}>|<\|open\|>argument key=)"""
    r"""["']?(?P<key>[^<>"'\n]{1,64})"""
)
_VALUE_END = rf"</{NAMESPACE}(?:param(?:eter)?|arg_value{SUFFIX})>|<\|close\|>argument<\|sep\|>"
_CALL_END = re.compile(rf"</{NAMESPACE}(?:invoke|function|tool_call)>|<\|close\|>call")
_PLAIN_START_TAG = re.compile(r"<(?P<key>[\w.-]{1,64})>")


def format_unclosed_error(key: str) -> str:
    return f"The value of {key[:64]!r} runs on into the markup after it. Close each parameter, and send the call again."


def find_absorbing_argument(arguments: Mapping[str, Any], parameter_names: Collection[str]) -> str | None:
    """Return the key of an argument that holds the markup of another of `parameter_names`, or of the call's end."""
    missing_names = set(parameter_names) - arguments.keys()
    for key, value in arguments.items():
        for text in iter_scalars(value):
            if not isinstance(text, str) or "<" not in text:
                continue
            if any(match["key"].strip() in missing_names for match in _PARAMETER_START.finditer(text)):
                return key
            if _continues_after_end_tag(text, key, parameter_names):
                return key
    return None


def _continues_after_end_tag(text: str, key: str, parameter_names: Collection[str]) -> bool:
    """Whether `text` has an end tag that nothing in it opened, followed by a parameter or by the end of a call."""
    end_tag = re.search(rf"(?:{_VALUE_END}|</{re.escape(key)}>)\s*+", text)
    if not end_tag or _PARAMETER_START.search(text, 0, end_tag.start()) or f"<{key}" in text[: end_tag.start()]:
        return False
    start_tag = _PARAMETER_START.match(text, end_tag.end()) or _PLAIN_START_TAG.match(text, end_tag.end())
    if start_tag:
        return start_tag["key"].strip() in parameter_names
    return bool(_CALL_END.match(text, end_tag.end()))
