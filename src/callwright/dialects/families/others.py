"""Granite, Phi, Kimi, GLM, and tags that belong to no one family."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...serialization.arguments import serialize_with_spaces
from ..dialect import Dialect, PastCall
from ..formatting import format_json_call_list, format_tool_list, format_unquoted_value
from .chatml import HERMES, declare_in_tags
from .deepseek import MISSPELLED_MARKERS, write_invoke

_ROLES = ("system", "user", "assistant")


def _build_granite_turns(**roles: str) -> dict[str, str]:
    roles |= {role: role for role in _ROLES}
    return {key: f"<|start_of_role|>{role}<|end_of_role|>{{}}<|end_of_text|>\n" for key, role in roles.items()}


_GRANITE = replace(
    HERMES,
    name="granite",
    description="Granite 4.0: Hermes calls in Granite's frame",
    closers=("</tool_call>", "<|end_of_text|>"),
    turns=_build_granite_turns(tool="user"),
    stop=("<|end_of_text|>",),
)
_GRANITE3 = Dialect(
    "granite3",
    "Granite 3: <|tool_call|> and a JSON list",
    openers=("<|tool_call|>",),
    unmarked_formats=("list",),
    write=lambda calls: f"<|tool_call|>{format_json_call_list(calls)}",
    declare=format_tool_list,
    explains_call_format=False,
    result_separator=None,
    turns=_build_granite_turns(tools="available_tools", tool="tool"),
    stop=_GRANITE.stop,
)
_PHI = Dialect(
    "phi",
    "Phi-4-mini: a JSON list in <|tool_call|> tags, or after functools",
    openers=("<|tool_call|>", "<|tool_calls|>"),
    closers=("<|/tool_call|>", "<|/tool_calls|>", "<|end|>"),
    write=lambda calls: f"<|tool_call|>{format_json_call_list(calls)}<|/tool_call|>",
)


def _write_kimi(calls: Sequence[PastCall]) -> str:
    blocks = "".join(
        f"<|tool_call_begin|>functions.{call.name}:{call.number}"
        f"<|tool_call_argument_begin|>{serialize_with_spaces(call.arguments)}<|tool_call_end|>"
        for call in calls
    )
    return f"<|tool_calls_section_begin|>{blocks}<|tool_calls_section_end|>"


_KIMI = Dialect(
    "kimi",
    "Kimi K2; the elements of K3 are read too",
    openers=("<|tool_calls_section_begin|>", "<|tool_call_begin|>", "<|open|>tools<|sep|>", "<|open|>call tool="),
    closers=("<|tool_call_end|>", "<|tool_calls_section_end|>", "<|close|>call<|sep|>", "<|close|>tools<|sep|>"),
    inner_markers=("<|tool_call_argument_begin|>",),
    ignored_markers=("<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"),
    other_reasoning={"◁think▷": "◁/think▷", "<|open|>think<|sep|>": "<|close|>think<|sep|>"},
    unmarked_formats=("named",),
    write=_write_kimi,
    declare=format_tool_list,
    explains_call_format=False,
    tools_first=True,
    result="## Return of functions.{name}:{number}\n{text}",
    result_separator=None,
    turns={
        **{role: f"<|im_{role}|>{role}<|im_middle|>{{}}<|im_end|>" for role in _ROLES},
        "tools": "<|im_system|>tool_declare<|im_middle|>{}<|im_end|>",
        "tool": "<|im_system|>tool<|im_middle|>{}<|im_end|>",
    },
    stop=("<|im_end|>",),
)


def _write_glm(calls: Sequence[PastCall]) -> str:
    blocks: list[str] = []
    for call in calls:
        lines = [f"<tool_call>{call.name}"]
        for key, value in call.arguments.items():
            lines += (f"<arg_key>{key}</arg_key>", f"<arg_value>{format_unquoted_value(value)}</arg_value>")
        blocks += (*lines, "</tool_call>")
    return "\n".join(blocks)


_GLM = replace(
    HERMES,
    name="glm",
    description="GLM 4.5 to 4.7: a name, then keys and unquoted values (prompted in the form of 4.6)",
    closers=("</tool_call>",),
    inner_markers=("<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"),
    body_format="arg_key",
    write=_write_glm,
    declare=lambda tools: declare_in_tags(tools, _write_glm([PastCall("function_name", {"key": "value"})])),
    tools_first=True,
    turns={
        **{role: f"<|{role}|>\n{{}}" for role in ("system", "user")},
        "tools": "<|system|>\n{}",
        "assistant": "<|assistant|>\n<think></think>\n{}",
        "tool": "<|observation|>\n{}",
    },
    prefix="[gMASK]<sop>",
    stop=("<|observation|>", "<|user|>", "<|endoftext|>"),
)

_TAGS = (
    *("function_calls", "function_call", "tool_calls", "tool_use", "tool-use", "TOOLCALL"),
    *("minimax:tool_call", "zyphra_tool_call", "dots_function_call"),
)
_TURN_ENDS = ("<seed:eos>", "<end_of_sentence>", "<SPECIAL_12>", "<|role_end|>", "<|end_of_msg|>")
_CLOSERS_BY_OPENER = {
    **{f"<{tag}>": f"</{tag}>" for tag in _TAGS},
    "<invoke name=": "</invoke>",
    "<tool_call name=": "</tool_call>",
    "<|tool_call_start|>": "<|tool_call_end|>",
    "<|action_start|><|plugin|>": "<|action_end|>",
    "[TOOL_REQUEST]": "[END_TOOL_REQUEST]",
    **MISSPELLED_MARKERS,
}
_INVOKE = Dialect(
    "invoke-xml",
    "<invoke name=...> elements, and calls in <function_call>, <tool_use> and similar tags",
    openers=tuple(_CLOSERS_BY_OPENER),
    closers=(*_CLOSERS_BY_OPENER.values(), *_TURN_ENDS),
    stop=_TURN_ENDS,
    write=write_invoke,
)

DIALECTS = (_GRANITE, _GRANITE3, _PHI, _KIMI, _GLM, _INVOKE)
