"""Resolve the tool name that a model wrote to a declared tool."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..messages import ToolSpec, sanitize_tool_name

MAX_NAME_LENGTH = 10_000  # large, because some servers append the arguments to the name
_DECORATED_NAME_PATTERN = (
    r"""[\s"'`]*+(?:<\w+>\s*+)?(?:(?:assistant)?(?:<\|channel\|>)?(?:commentary|analysis)? ?to=)?"""
    r"""(?:(?:functions?|tools?|default_api)[./:=])*+(?P<name>[\w.-]++)(?::\d+)?"""
    r"""[\s"'`>]*+(?:<[|｜][^{]*|(?:</\w+>?\s*+)+|[=,]?\s*+(?P<arguments>\{.*\}|\(.*\)))?\s*+"""
)
# What remains at the end of a name when the server strips the special tokens around it.
_TOKEN_RESIDUE_PATTERN = r"(?:\.call|(?<![_-])(?:commentary|json){1,3})\Z"


class ResolvedName(NamedTuple):
    name: str
    inline_arguments: str = ""  # arguments that the model appended to the name


def resolve_tool_name(raw_name: str, specs_by_name: Mapping[str, ToolSpec]) -> ResolvedName:
    """Return the only tool that `raw_name` can refer to, or else a valid name that no tool has.

    Decoration, letter case and word separators are ignored. A misspelling is not corrected: that would be a guess.
    """
    if raw_name in specs_by_name:
        return ResolvedName(specs_by_name[raw_name].name)
    if len(raw_name) < MAX_NAME_LENGTH:
        match = re.fullmatch(_DECORATED_NAME_PATTERN, raw_name, re.DOTALL)
        if match and (name := _find_unique_tool(match["name"], specs_by_name)):
            return ResolvedName(name, match["arguments"] or "")
    unknown_name = sanitize_tool_name(raw_name)
    if unknown_name in specs_by_name:
        return ResolvedName(sanitize_tool_name(f"unknown_{unknown_name}"))
    return ResolvedName(unknown_name)


def _find_unique_tool(name: str, specs_by_name: Mapping[str, ToolSpec]) -> str | None:
    if name not in specs_by_name:
        name = re.sub(_TOKEN_RESIDUE_PATTERN, "", name)
    if name in specs_by_name:
        return specs_by_name[name].name
    normalized_name = _normalize_name(name)
    candidates = {
        spec.name
        for alias, spec in specs_by_name.items()
        if normalized_name in (_normalize_name(alias), _normalize_name(alias) * 2)  # a stream may repeat the name
    }
    return candidates.pop() if len(candidates) == 1 else None


def _normalize_name(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
