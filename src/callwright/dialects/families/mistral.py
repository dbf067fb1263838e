"""Mistral, by tokenizer version. Spacing is Tekken's: no space after a control token."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from ...serialization.arguments import parse_arguments, serialize_with_spaces
from ...serialization.json_codec import ArgumentParseError
from ..dialect import Dialect, PastCall
from ..escaping import neutralise
from ..formatting import format_tool_list


def _write_list(calls: Sequence[PastCall]) -> str:
    return "[TOOL_CALLS]" + serialize_with_spaces(
        [{"name": call.name, "arguments": call.arguments, "id": call.id} for call in calls]
    )


def _format_v3_result(text: str, call: PastCall) -> str:
    """Version 3 embeds a result that is JSON unchanged, and any other as a string."""
    content = text
    with suppress(ArgumentParseError):
        fields, is_repaired = parse_arguments(f'{{"content": {text}}}')
        if not is_repaired and len(fields) == 1:
            content = fields["content"]
    # Decoding may have turned an escape such as \u005b back into a marker.
    body = neutralise(serialize_with_spaces({"content": content, "call_id": call.id}), ("<s>", "</s>"))
    return f"[TOOL_RESULTS]{body}[/TOOL_RESULTS]"


_TURNS = {
    "tools": "[AVAILABLE_TOOLS]{}[/AVAILABLE_TOOLS]",
    "user": "[INST]{}[/INST]",
    "assistant": "{}</s>",
    "tool": "{}",
}
_LATEST = Dialect(
    "mistral",
    "Mistral, tokenizer 13 and later: [TOOL_CALLS]name[ARGS]{...}",
    openers=("[TOOL_CALLS]",),
    closers=("</s>",),
    inner_markers=("[ARGS]", "[CALL_ID]"),
    unmarked_formats=("named", "list"),
    reasoning=("[THINK]", "[/THINK]"),
    write=lambda calls: "".join(
        f"[TOOL_CALLS]{call.name}[ARGS]{serialize_with_spaces(call.arguments)}" for call in calls
    ),
    declare=format_tool_list,
    explains_call_format=False,
    result="[TOOL_RESULTS]{text}[/TOOL_RESULTS]",
    result_separator="",
    turns={"system": "[SYSTEM_PROMPT]{}[/SYSTEM_PROMPT]", **_TURNS},
    bos="<s>",
    stop=("</s>",),
)
_V3 = replace(
    _LATEST,
    name="mistral-v3",
    description="Mistral, tokenizer 3: [TOOL_CALLS] and a JSON list",
    inner_markers=(),
    reasoning=None,
    body_format="list",
    write=_write_list,
    result=_format_v3_result,
    turns=_TURNS,
)
_V7 = replace(
    _V3,
    name="mistral-v7",
    description="Mistral, tokenizer 7: as version 3, with a system turn",
    result="[TOOL_RESULTS]{id}[TOOL_CONTENT]{text}[/TOOL_RESULTS]",
    turns=_LATEST.turns,
)
_V11 = replace(
    _LATEST,
    name="mistral-v11",
    description="Mistral, tokenizer 11: [TOOL_CALLS]name[CALL_ID]id[ARGS]{...}",
    write=lambda calls: "".join(
        f"[TOOL_CALLS]{call.name}[CALL_ID]{call.id}[ARGS]{serialize_with_spaces(call.arguments)}" for call in calls
    ),
    result=_V7.result,
)

DIALECTS = (_LATEST, _V3, _V7, _V11)
