"""Parses a request in OpenAI's Responses protocol."""

from typing import Literal

import msgspec

from ...messages import Message, parse_message
from ..completion import CompletionRequest, ResponseEncoder
from ..error_mapping import ApiError
from ..limits import Limits
from .parsing import (
    STATELESS_ADVICE,
    JsonObject,
    check_tool_types,
    convert_body,
    get_tool_name,
    parse_history,
    reject_fields,
    remove_null_values,
    select_allowed_tools,
)
from .responses_encoder import ResponsesEncoder

_UNSUPPORTED_FIELDS = frozendict(
    previous_response_id=STATELESS_ADVICE,
    conversation=STATELESS_ADVICE,
    background="This server stores no responses. Wait for the response, or stream it.",
    prompt="This server stores no prompt templates. Send the text as instructions.",
    top_logprobs="A reply may be repaired or regenerated.",
)


class _Reasoning(msgspec.Struct):
    effort: str | None = None


class _TextOptions(msgspec.Struct):
    format: JsonObject | None = None
    verbosity: str | None = None


class _ResponsesRequest(msgspec.Struct):
    input: str | list[JsonObject] = []
    instructions: str | None = None
    tools: list[JsonObject] | None = None
    tool_choice: Literal["auto", "required", "none"] | JsonObject | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_output_tokens: int | None = None
    reasoning: _Reasoning | None = None
    text: _TextOptions | None = None


def parse_responses_request(
    body: JsonObject, limits: Limits, model_name: str
) -> tuple[CompletionRequest, ResponseEncoder]:
    """Return the request in `body`, and the encoder for its reply."""
    reject_fields(body, _UNSUPPORTED_FIELDS)
    fields = convert_body(body, _ResponsesRequest, {"input": limits.messages, "tools": limits.tools})
    tools, tool_choice = _resolve_tools(fields)
    request = CompletionRequest(
        history=_parse_input(fields),
        settings=_extract_settings(fields),
        declares_tools=bool(fields.tools),
        tools=tools,
        tool_choice=tool_choice,
        parallel_tool_calls=fields.parallel_tool_calls,
        is_streamed=bool(fields.stream),
    )
    echoed_fields = {
        "model": model_name,
        "tools": fields.tools or [],
        "tool_choice": fields.tool_choice or "auto",
        "parallel_tool_calls": fields.parallel_tool_calls is not False,
    }
    return request, ResponsesEncoder(echoed_fields)


def _parse_input(fields: _ResponsesRequest) -> list[Message]:
    if isinstance(fields.input, str):
        history = [Message("user", fields.input)]
    else:
        history = parse_history("input", fields.input, _parse_item)
    if fields.instructions:
        history.insert(0, Message("system", fields.instructions))
    return history


def _parse_item(item: JsonObject) -> list[Message]:
    match item.get("type") or "message":
        case "message" if "role" in item or "id" not in item:
            return [parse_message({"role": item["role"], "content": item["content"]})]
        case "function_call":
            call = {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
            return [parse_message({"role": "assistant", "tool_calls": [call]})]
        case "function_call_output":
            return [parse_message({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"] or ""})]
        case "reasoning":  # another server wrote it; the gateway restores its own model's reasoning
            return []
        case "item_reference" | "message":  # a reference may omit its type
            raise ValueError(f"it refers to a stored item. {STATELESS_ADVICE} In the client, set store to false")
        case item_type:
            raise ValueError(f"its type {item_type!r} is not message, function_call or function_call_output")


def _resolve_tools(fields: _ResponsesRequest) -> tuple[list[JsonObject], str | None]:
    """Return the tools to offer, and the tool choice as a mode or a tool name."""
    tools = fields.tools or []
    check_tool_types(tools, "function")
    match fields.tool_choice:
        case str() | None as mode:
            return tools, mode
        case {"type": "function"} as choice:
            return tools, get_tool_name(choice)
        case {"type": "allowed_tools", "mode": "auto" | "required" as mode, "tools": list(allowed_tools)}:
            return select_allowed_tools(tools, allowed_tools), str(mode)
    raise ApiError(400, 'To select a tool, tool_choice must have the form {"type": "function", "name": ...}.')


def _extract_settings(fields: _ResponsesRequest) -> JsonObject:
    """Return the model settings under their Chat Completions names."""
    text_options = fields.text or _TextOptions()
    settings = {
        "temperature": fields.temperature,
        "top_p": fields.top_p,
        "max_tokens": fields.max_output_tokens,
        "reasoning_effort": fields.reasoning and fields.reasoning.effort,
        "verbosity": text_options.verbosity,
        "response_format": _convert_text_format(text_options.format),
    }
    return remove_null_values(settings)


def _convert_text_format(text_format: JsonObject | None) -> JsonObject | None:
    match text_format:
        case {"type": "json_schema", **json_schema}:
            return {"type": "json_schema", "json_schema": json_schema}
        case {"type": "text"}:
            return None
    return text_format
