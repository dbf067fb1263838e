"""Llama 3.1 to 4: built-in tools, JSON, function tags and Python lists."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ...messages import ToolSpec
from ...serialization.arguments import serialize_with_spaces
from ..body_parser import parse_call_or_code
from ..dialect import Dialect, PastCall
from ..formatting import format_json_call, format_tools

_SEARCH_TOOLS = ("brave_search", "wolfram_alpha")
_CODE_TOOL = "code_interpreter"
# Not strftime's %B, which follows the locale.
_MONTHS = "January February March April May June July August September October November December"


def _format_header(tools_line: str = "") -> str:
    today = time.localtime()
    date = f"{today.tm_mday} {_MONTHS.split()[today.tm_mon - 1]} {today.tm_year}"
    return f"Environment: ipython\n{tools_line}Cutting Knowledge Date: December 2023\nToday Date: {date}"


def _declare_json(tools: Sequence[ToolSpec]) -> str:
    return (
        "You can call the functions below. To call one, reply with only a JSON object in the form "
        '{"name": function name, "parameters": object of argument names and values}. '
        "Use literal values, never variables.\n\n" + "\n\n".join(format_tools(tools))
    )


def _declare_builtin(tools: Sequence[ToolSpec]) -> str:
    """The model knows the built-ins by name, and `Environment: ipython` alone offers the interpreter."""
    search_names = ", ".join(spec.name for spec in tools if spec.name in _SEARCH_TOOLS)
    header = _format_header(search_names and f"Tools: {search_names}\n")
    custom_tools = [spec for spec in tools if spec.name not in (*_SEARCH_TOOLS, _CODE_TOOL)]
    if not custom_tools:
        return header
    return f"{header}\n\n{_declare_json(custom_tools)}"


def _write_builtin(calls: Sequence[PastCall]) -> str:
    return "".join(f"<|python_tag|>{_format_builtin_call(call)}" for call in calls)


def _format_builtin_call(call: PastCall) -> str:
    if call.name == _CODE_TOOL and list(call.arguments) == ["code"]:
        return str(call.arguments["code"])
    if call.name in _SEARCH_TOOLS:
        return f"{call.name}.call({_format_keywords(call)})"
    return format_json_call(call, "parameters")


def _declare_function(tools: Sequence[ToolSpec]) -> str:
    return (
        "You can call these functions:\n\n" + "\n\n".join(format_tools(tools, serialize_with_spaces)) + "\n\n"
        "To call one, reply with only this form, on one line, giving every required parameter:\n"
        '<function=function_name>{"parameter": "value"}</function>'
    )


def _declare_pythonic(tools: Sequence[ToolSpec]) -> str:
    return (
        "You can call the functions below. To call any, reply with only a list in the form "
        "[function_name(parameter=value, other=value), other_function(parameter=value)]. "
        "If no function fits, or a required value is missing, say so in words.\n\n"
        f"[{', '.join(format_tools(tools, serialize_with_spaces))}]"
    )


def _write_pythonic(calls: Sequence[PastCall]) -> str:
    return "[" + ", ".join(f"{call.name}({_format_keywords(call)})" for call in calls) + "]"


def _format_keywords(call: PastCall) -> str:
    return ", ".join(f"{key}={_format_python_literal(value)}" for key, value in call.arguments.items())


def _format_python_literal(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{_format_python_literal(key)}: {_format_python_literal(item)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_python_literal, value))}]"
    if value is None or isinstance(value, bool):
        return repr(value)
    return serialize_with_spaces(value)


def _build_turns(header: str, end: str, call_end: str, result_end: str) -> dict[str, str]:
    turns = {role: f"{header.format(role)}\n\n{{}}{end}" for role in ("system", "user", "assistant")}
    turns["call"] = f"{header.format('assistant')}\n\n{{}}{call_end}"
    return turns | {"tool": f"{header.format('ipython')}\n\n{{}}{result_end}"}


_HEADER = "<|start_header_id|>{}<|end_header_id|>"
_BUILTIN = Dialect(
    "llama3-builtin",
    "Llama 3.1 and 3.3 with brave_search, wolfram_alpha and code_interpreter; other tools as JSON",
    openers=("<|python_tag|>",),
    closers=("<|eom_id|>", "<|eot_id|>", "<|end_of_text|>"),
    read=parse_call_or_code,
    unmarked_formats=("python", "json"),
    write=_write_builtin,
    declare=_declare_builtin,
    tools_first=True,
    result_separator=None,
    turns=_build_turns(_HEADER, "<|eot_id|>", "<|eom_id|>", "<|eot_id|>"),
    bos="<|begin_of_text|>",
    stop=("<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"),
)
_ZERO_SHOT = replace(_BUILTIN, tools_first=False, turns=_build_turns(_HEADER, *["<|eot_id|>"] * 3))

DIALECTS = (
    _BUILTIN,
    replace(
        _ZERO_SHOT,
        name="llama3-json",
        description="Llama 3.1 to 3.3: a JSON object with name and parameters",
        body_format="json",
        unmarked_formats=("json",),
        write=lambda calls: "; ".join(format_json_call(call, "parameters") for call in calls),
        declare=lambda tools: f"{_format_header()}\n\n{_declare_json(tools)}",
        tools_first=True,
    ),
    replace(
        _ZERO_SHOT,
        name="llama3-function",
        description="Llama 3.1 to 4: JSON arguments in a <function=name> tag",
        openers=("<function=", "<function/"),
        closers=("</function>", *_BUILTIN.closers),
        read=None,
        body_format="named",
        unmarked_formats=(),
        write=lambda calls: "\n".join(
            f"<function={call.name}>{serialize_with_spaces(call.arguments)}</function>" for call in calls
        ),
        declare=_declare_function,
    ),
    replace(
        _ZERO_SHOT,
        name="llama3-pythonic",
        description="Llama 3.2 and 3.3: a Python list of calls",
        unmarked_formats=("python",),
        write=_write_pythonic,
        declare=_declare_pythonic,
    ),
    replace(
        _ZERO_SHOT,
        name="llama4",
        description="Llama 4: a Python list of calls, with renamed tokens",
        unmarked_formats=("python",),
        openers=("<|python_start|>",),
        closers=("<|python_end|>", "<|eom|>", "<|eot|>"),
        write=_write_pythonic,
        declare=_declare_pythonic,
        turns=_build_turns("<|header_start|>{}<|header_end|>", "<|eot|>", "<|eom|>", "<|eom|>"),
        stop=("<|eot|>", "<|eom|>", "<|end_of_text|>"),
    ),
)
