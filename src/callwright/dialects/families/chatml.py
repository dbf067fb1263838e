"""Dialects in the ChatML frame: Hermes, Qwen XML and SmolLM2."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...messages import ToolSpec
from ..dialect import Dialect, PastCall
from ..formatting import format_json_call, format_json_call_list, format_tool_list, format_tools, format_unquoted_value


def declare_in_tags(tools: Sequence[ToolSpec], example: str) -> str:
    declarations = "\n".join(format_tools(tools))
    return (
        "# Tools\n\nYou can call these functions when they help with the request:\n"
        f"<tools>\n{declarations}\n</tools>\n\n"
        f"To call one, reply with a block in this form, one for each call, and no other text:\n{example}"
    )


def _declare_hermes(tools: Sequence[ToolSpec]) -> str:
    example = '<tool_call>\n{"name": <function-name>, "arguments": <args-json-object>}\n</tool_call>'
    return declare_in_tags(tools, example)


def _write_hermes(calls: Sequence[PastCall]) -> str:
    return "\n".join(f"<tool_call>\n{format_json_call(call)}\n</tool_call>" for call in calls)


def _declare_xml(tools: Sequence[ToolSpec]) -> str:
    example = _write_xml([PastCall("function_name", {"parameter_name": "value"})])
    return declare_in_tags(tools, example) + "\nGive every required parameter."


def _write_xml(calls: Sequence[PastCall]) -> str:
    lines: list[str] = []
    for call in calls:
        lines += ("<tool_call>", f"<function={call.name}>")
        for key, value in call.arguments.items():
            lines += (f"<parameter={key}>", format_unquoted_value(value), "</parameter>")
        lines += ("</function>", "</tool_call>")
    return "\n".join(lines)


def _declare_smollm2(tools: Sequence[ToolSpec]) -> str:
    return (
        "You are an expert at calling functions. Pick the calls that carry out the user's request. "
        "If no function fits, or the request lacks a required value, say so instead.\n\n"
        f"You have these tools:\n<tools>{format_tool_list(tools)}</tools>\n\n"
        "Reply in exactly this format, with no other text. If no call is needed, leave the list empty.\n"
        '<tool_call>[\n{"name": "func_name1", "arguments": {"argument1": "value1", "argument2": "value2"}},\n'
        "... (more calls if needed)\n]</tool_call>"
    )


HERMES = Dialect(
    "hermes",
    "Hermes, Qwen2.5 and Qwen3: a JSON object in <tool_call> tags",
    openers=("<tool_call>",),
    closers=("</tool_call>", "<|im_end|>", "<|endoftext|>"),
    reasoning=("<think>", "</think>"),
    write=_write_hermes,
    declare=_declare_hermes,
    result="<tool_response>\n{text}\n</tool_response>",
    preamble_template="{}\n",
    turns={
        **{role: f"<|im_start|>{role}\n{{}}<|im_end|>\n" for role in ("system", "user", "assistant")},
        "tool": "<|im_start|>user\n{}<|im_end|>\n",
    },
    stop=("<|im_end|>",),
)

DIALECTS = (
    HERMES,
    replace(
        HERMES,
        name="qwen-xml",
        description="Qwen3-Coder, Qwen3.5, Granite 4.2 and Nemotron 3: XML with unquoted values",
        openers=("<tool_call>", "<function=", "<seed:tool_call>"),
        closers=(*HERMES.closers, "</function>", "</seed:tool_call>"),
        inner_markers=("<parameter=", "</parameter>"),
        body_format="parameter",
        write=_write_xml,
        declare=_declare_xml,
        tools_first=True,
    ),
    replace(
        HERMES,
        name="smollm2",
        description="SmolLM2: a JSON list in <tool_call> tags",
        reasoning=None,
        body_format="list",
        write=lambda calls: f"<tool_call>{format_json_call_list(calls)}</tool_call>",
        declare=_declare_smollm2,
        allows_confirmation=False,
    ),
)
