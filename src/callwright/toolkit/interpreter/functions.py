"""Tools as functions inside the sandbox: their names, their stubs, and the JSON that crosses the boundary.

Arguments and results cross as JSON text, so that no object created in the sandbox reaches the host.
"""

import contextlib
import json
import keyword
import sys
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from ...errors import ConfigError, ToolError
from ...serialization.tool_result import serialize_result
from ...tools.registry import AnyTool, ToolRegistry

_BRIDGE_SOURCE = """
import json as _json
def _call_tool(name, args, keywords):
    ok, value = _json.loads(_host(_json.dumps([name, args, keywords], default=str)))
    if not ok:
        raise RuntimeError(value)
    return value
"""
_STUB_TEMPLATE = "def {0}(*args, **keywords):\n    return _call_tool({0!r}, args, keywords)\n"


class FunctionTable:
    """The read-only tools that code may call, each under a valid Python identifier."""

    def __init__(self, tools: Iterable[Callable[..., Any]]) -> None:
        self._tools_by_name: dict[str, AnyTool] = {}
        for tool in ToolRegistry(tools).tools:
            if tool.is_write or tool.approval or tool.function is None:
                raise ConfigError(
                    f"Code may call only read-only tools that need no approval, and {tool.name!r} is not one. "
                    'Declare it with @tool(effect="read"), or give it to the Agent instead.'
                )
            name = tool.spec.name.replace("-", "_")
            while name in self._tools_by_name or keyword.iskeyword(name):
                name += "_"
            self._tools_by_name[name] = tool

    def build_stubs(self) -> str:
        """Return the source code that defines the functions in the sandbox."""
        if not self._tools_by_name:
            return ""
        return _BRIDGE_SOURCE + "".join(map(_STUB_TEMPLATE.format, self._tools_by_name))

    def build_description(self) -> str:
        """Return the list of functions for the interpreter's description."""
        if not self._tools_by_name:
            return ""
        lines = ["\nThe code can call these functions, which return plain JSON values:"]
        for name, tool in self._tools_by_name.items():
            parameter_names = _get_parameter_names(tool)
            line = f"{name}({', '.join(parameter_names)}): {tool.spec.description}"
            if parameter_names:
                line += f" {serialize_result(tool.spec.parameters)}"
            lines.append(line.rstrip())
        return "\n".join(lines)

    def decode_call(self, request: str) -> tuple[AnyTool, dict[str, Any]]:
        """Return the tool and the named arguments in a stub's `request`. Raise ToolError if it is invalid."""
        try:
            name, positional, keywords = msgspec.json.decode(request, type=tuple[str, list[Any], dict[str, Any]])
            tool = self._tools_by_name[name]
        except msgspec.DecodeError, KeyError, RecursionError:
            raise ToolError("Call one of the listed functions, with JSON values as its arguments.") from None
        parameter_names = _get_parameter_names(tool)
        arguments = dict(zip(parameter_names, positional, strict=False))
        if len(positional) > len(parameter_names) or keywords.keys() & arguments.keys():
            raise ToolError(f"{name}() takes each of these once: {', '.join(parameter_names) or 'no arguments'}.")
        return tool, arguments | keywords


def _get_parameter_names(tool: AnyTool) -> list[str]:
    return list(tool.spec.parameters.get("properties", ()))


def encode_result(result: Any) -> str:
    """Return the response that makes a stub return `result`."""
    text = serialize_result(result, sys.maxsize)
    if not isinstance(result, str):
        with contextlib.suppress(ValueError):  # a result that is not valid JSON stays text
            return json.dumps([True, json.loads(text)])
    return json.dumps([True, text])


def encode_error(message: str) -> str:
    """Return the response that makes a stub raise RuntimeError."""
    return json.dumps([False, message])
