"""gpt-oss: messages on channels, and tools declared as TypeScript."""

from collections.abc import Sequence
from typing import Any

from ...messages import ToolSpec
from ...serialization.arguments import serialize_arguments, serialize_with_spaces
from ...serialization.json_schema import resolve_ref
from ..dialect import Dialect, PastCall
from ..formatting import format_tools, format_unquoted_value

_MAX_SCHEMA_DEPTH = 12
_REFERENCE_DEPTH = 3  # a reference counts as several levels, so that a recursive schema stays short


def _format_type(schema: Any, root: dict[str, Any], depth: int = 0) -> str:
    """Format a JSON Schema as the TypeScript type that gpt-oss was trained on."""
    if not isinstance(schema, dict) or depth > _MAX_SCHEMA_DEPTH:
        return "any"
    if "$ref" in schema:
        return _format_type(resolve_ref(root, schema["$ref"]), root, depth + _REFERENCE_DEPTH)
    if "enum" in schema or "const" in schema:
        return " | ".join(map(serialize_with_spaces, schema.get("enum") or [schema.get("const")]))
    json_type = schema.get("type", "any")
    options = schema.get("anyOf") or schema.get("oneOf")
    if not options and isinstance(json_type, list):
        options = [{**schema, "type": name} for name in json_type]
    if options:
        return " | ".join(_format_type(option, root, depth + 1) for option in options)
    if json_type == "array":
        item_type = _format_type(schema.get("items"), root, depth + 1)
        return f"({item_type})[]" if " | " in item_type else f"{item_type}[]"
    if schema.get("properties"):
        return _format_object_type(schema, root, depth)
    return "number" if json_type == "integer" else str(json_type)


def _format_object_type(schema: dict[str, Any], root: dict[str, Any], depth: int) -> str:
    lines = []
    for key, member in schema["properties"].items():
        separator = ":" if key in schema.get("required", ()) else "?:"
        line = f"{key}{separator} {_format_type(member, root, depth + 1)},"
        if isinstance(member, dict):
            line = _format_comment(member.get("description", "")) + line
            if "default" in member:
                line += f" // default: {format_unquoted_value(member['default'])}"
        lines.append(line)
    return "\n".join(["{", *lines, "}"])


def _format_comment(text: str) -> str:
    return "".join(f"// {line}\n" for line in text.splitlines())


def _format_tool(function: dict[str, Any]) -> str:
    schema = function["parameters"]
    parameters = ""
    if schema.get("properties"):
        parameters = f"_: {_format_type(schema, schema)}"
    return f"{_format_comment(function['description'])}type {function['name']} = ({parameters}) => any;\n\n"


def _declare_harmony(tools: Sequence[ToolSpec]) -> str:
    declarations = "".join(format_tools(tools, _format_tool))
    return f"# Tools\n\n## functions\n\nnamespace functions {{\n\n{declarations}}} // namespace functions"


def _write_harmony(calls: Sequence[PastCall]) -> str:
    template = "<|channel|>commentary to=functions.{} <|constrain|>json<|message|>{}"
    messages = (template.format(call.name, serialize_arguments(call.arguments)) for call in calls)
    return "<|call|><|start|>assistant".join(messages)


_HARMONY = Dialect(
    "harmony",
    "gpt-oss: channels and recipients (over a chat endpoint it is prompted as hermes)",
    openers=("<|start|>", "<|channel|>"),
    closers=("<|call|>", "<|end|>", "<|return|>"),
    unmarked_formats=("named",),
    inner_markers=("<|constrain|>", "<|message|>"),
    write=_write_harmony,
    declare=_declare_harmony,
    result="<|start|>functions.{name} to=assistant<|channel|>commentary<|message|>{text}<|end|>",
    result_separator="",
    turns={
        "system": "<|start|>developer<|message|># Instructions\n\n{}<|end|>",
        "user": "<|start|>user<|message|>{}<|end|>",
        "assistant": "<|start|>assistant{}<|end|>",
        "call": "<|start|>assistant{}<|call|>",
        "tool": "{}",
    },
    answer_template="<|channel|>final<|message|>{}",
    preamble_template="<|channel|>commentary<|message|>{}<|end|><|start|>assistant",
    prefix=(
        "<|start|>system<|message|>Reasoning: medium\n\n# Valid channels: analysis, commentary, final. "
        "Name the channel in every message.\n"
        "Send calls to 'functions' on the commentary channel, with no preamble.<|end|>"
    ),
    stop=("<|call|>", "<|return|>"),
    over_chat="hermes",
)


DIALECTS = (_HARMONY,)
