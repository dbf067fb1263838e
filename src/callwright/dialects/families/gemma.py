"""Gemma 4 and FunctionGemma: unquoted keys, and strings between delimiter tokens."""

from collections.abc import Sequence
from typing import Any

from ...serialization.arguments import serialize_with_spaces
from ..dialect import Dialect, PastCall
from ..formatting import format_tools


def _format_value(value: Any, quote: str, is_schema: bool = False) -> str:
    if isinstance(value, str):
        return f"{quote}{value}{quote}"
    if isinstance(value, list):
        return f"[{','.join(_format_value(item, quote, is_schema) for item in value)}]"
    if isinstance(value, dict):
        return "{" + ",".join(_format_member(key, item, quote, is_schema) for key, item in value.items()) + "}"
    return serialize_with_spaces(value)


def _format_member(key: str, value: Any, quote: str, is_schema: bool) -> str:
    if is_schema and key == "type" and isinstance(value, str):
        value = value.upper()
    if not (key.isidentifier() and key.isascii()):
        key = _format_value(key, quote)
    return f"{key}:{_format_value(value, quote, is_schema)}"


def _create_dialect(
    name: str,
    description: str,
    quote: str,
    tags: dict[str, str],
    turn_template: str,
    system_role: str,
    reasoning: tuple[str, str] | None = None,
) -> Dialect:
    def format_tool(function: dict[str, Any]) -> str:
        fields = {key: function[key] for key in ("description", "parameters")}
        return tags["tool"].format(f"declaration:{function['name']}{_format_value(fields, quote, is_schema=True)}")

    def write_calls(calls: Sequence[PastCall]) -> str:
        return "".join(tags["call"].format(f"call:{call.name}{_format_value(call.arguments, quote)}") for call in calls)

    def format_result(text: str, call: PastCall) -> str:
        return tags["result"].format(f"response:{call.name}{_format_value({'value': text}, quote)}")

    opener, closer = tags["call"].split("{}")
    assistant_turn = turn_template.format("model", "{}")
    turn_end = turn_template.partition("\n{}")[2].strip()
    turns = {
        "system": turn_template.format(system_role, "{}"),
        "user": turn_template.format("user", "{}"),
        "assistant": assistant_turn,
        "call": assistant_turn.removesuffix(f"{turn_end}\n"),
        "tool": "{}",
        "resumed": "{}",
    }
    return Dialect(
        name,
        description,
        openers=(opener,),
        closers=(closer, turn_end),
        inner_markers=(quote, *tags["tool"].split("{}")),
        unmarked_formats=("gemma",),
        write=write_calls,
        declare=lambda tools: "You can call these functions:" + "".join(format_tools(tools, format_tool)),
        explains_call_format=False,
        result=format_result,
        result_separator="",
        turns=turns,
        bos="<bos>",
        stop=(turn_end, tags["result"].partition("{}")[0]),
        reasoning=reasoning,
    )


_GEMMA = _create_dialect(
    "gemma4",
    "Gemma 4: call:name{key:value}, with a token for quotes",
    '<|"|>',
    {"tool": "<|tool>{}<tool|>", "call": "<|tool_call>{}<tool_call|>", "result": "<|tool_response>{}<tool_response|>"},
    "<|turn>{}\n{}<turn|>\n",
    system_role="system",
    reasoning=("<|channel>thought", "<channel|>"),
)
_FUNCTION_GEMMA = _create_dialect(
    "functiongemma",
    "FunctionGemma: as Gemma 4, with other tokens",
    "<escape>",
    {
        part: f"<start_function_{word}>{{}}<end_function_{word}>"
        for part, word in (("tool", "declaration"), ("call", "call"), ("result", "response"))
    },
    "<start_of_turn>{}\n{}<end_of_turn>\n",
    system_role="developer",
)


DIALECTS = (_GEMMA, _FUNCTION_GEMMA)
