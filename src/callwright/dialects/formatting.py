"""Formats for tools, calls and values that several dialects share."""

from collections.abc import Callable, Sequence
from typing import Any

from ..messages import ToolSpec
from ..serialization.arguments import serialize_with_spaces
from .dialect import PastCall
from .escaping import escape_value

# A tool's text is memoised for all dialects, so it must contain nothing that ends a declaration in any of them.
_DECLARATION_END_TAGS = ("</tools>", "</functions>", "<s>", "</s>")


def _format_openai_tool(function: dict[str, Any]) -> str:
    return serialize_with_spaces({"type": "function", "function": function})


def format_tools(
    tools: Sequence[ToolSpec], format_tool: Callable[[dict[str, Any]], str] = _format_openai_tool
) -> list[str]:
    """Format each tool once. `format_tool` receives its escaped name, description and parameters."""
    for spec in tools:
        if format_tool not in spec.memo:
            function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
            spec.memo[format_tool] = format_tool(escape_value(function, _DECLARATION_END_TAGS))
    return [spec.memo[format_tool] for spec in tools]


def format_tool_list(tools: Sequence[ToolSpec]) -> str:
    return f"[{', '.join(format_tools(tools))}]"


def format_json_call(call: PastCall, arguments_key: str = "arguments") -> str:
    return serialize_with_spaces({"name": call.name, arguments_key: call.arguments})


def format_json_call_list(calls: Sequence[PastCall]) -> str:
    return f"[{', '.join(map(format_json_call, calls))}]"


def format_unquoted_value(value: Any) -> str:
    """Format `value` for the dialects that write strings without quotes."""
    if isinstance(value, str):
        return value
    return serialize_with_spaces(value)
