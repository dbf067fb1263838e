"""Parses a request in Anthropic's Messages protocol."""

from typing import Any, Literal

import msgspec

from ...content_parts import parse_content
from ...messages import Message, parse_message
from ..completion import CompletionRequest, ResponseEncoder
from ..error_mapping import ApiError
from ..limits import Limits
from .anthropic_encoder import AnthropicEncoder
from .parsing import (
    STATELESS_ADVICE,
    JsonObject,
    check_tool_types,
    convert_body,
    parse_history,
    reject_fields,
    remove_null_values,
)

_UNSUPPORTED_FIELDS = frozendict(
    container=STATELESS_ADVICE,
    mcp_servers="Connect to the MCP servers in the client, and declare their tools in tools.",
)
_MODES_BY_CHOICE_TYPE = frozendict(auto="auto", any="required", none="none")
_ERROR_PREFIX = "Error: "


class _TextBlock(msgspec.Struct):
    text: str


class _ToolChoice(msgspec.Struct):
    type: Literal["auto", "any", "none", "tool"]
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _OutputFormat(msgspec.Struct):
    type: Literal["json_schema"]
    schema: JsonObject


class _OutputConfig(msgspec.Struct):
    effort: str | None = None
    format: _OutputFormat | None = None


class _MessagesRequest(msgspec.Struct):
    messages: list[JsonObject]
    system: str | list[_TextBlock] | None = None
    tools: list[JsonObject] | None = None
    tool_choice: _ToolChoice | None = None
    stream: bool | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    stop_sequences: list[str] | None = None
    output_config: _OutputConfig | None = None


def parse_anthropic_request(
    body: JsonObject, limits: Limits, model_name: str
) -> tuple[CompletionRequest, ResponseEncoder]:
    """Return the request in `body`, and the encoder for its reply."""
    reject_fields(body, _UNSUPPORTED_FIELDS)
    fields = convert_body(body, _MessagesRequest, {"messages": limits.messages, "tools": limits.tools})
    tools = fields.tools or []
    check_tool_types(tools, "custom")
    parallel_tool_calls = None
    if fields.tool_choice and fields.tool_choice.disable_parallel_tool_use:
        parallel_tool_calls = False
    request = CompletionRequest(
        history=_parse_system_prompt(fields.system) + parse_history("messages", fields.messages, _parse_turn),
        settings=_extract_settings(fields),
        declares_tools=bool(tools),
        tools=tools,
        tool_choice=_resolve_tool_choice(fields.tool_choice),
        parallel_tool_calls=parallel_tool_calls,
        is_streamed=bool(fields.stream),
    )
    return request, AnthropicEncoder(model_name)


def _parse_system_prompt(system: str | list[_TextBlock] | None) -> list[Message]:
    if not system:
        return []
    if isinstance(system, list):
        system = "\n\n".join(block.text for block in system)
    return [Message("system", system)]


def _parse_turn(turn: JsonObject) -> list[Message]:
    """Return a message for each tool result in `turn`, followed by one for the rest of its content."""
    role = turn["role"]
    if not isinstance(turn["content"], list):
        return [parse_message({"role": role, "content": turn["content"]})]
    results: list[Message] = []
    calls: list[JsonObject] = []
    other_blocks: list[JsonObject] = []
    for block in turn["content"]:
        match role, block["type"]:
            case "user", "tool_result":
                results.append(_parse_tool_result(block))
            case "assistant", "tool_use":
                calls.append({"id": block["id"], "function": {"name": block["name"], "arguments": block["input"]}})
            case "assistant", "thinking" | "redacted_thinking":
                pass  # another server wrote it; the gateway restores its own model's reasoning
            case _:
                other_blocks.append(block)
    if results and not other_blocks:
        return results
    return [*results, parse_message({"role": role, "content": _inline_documents(other_blocks), "tool_calls": calls})]


def _parse_tool_result(block: JsonObject) -> Message:
    text, files = parse_content(_inline_documents(block.get("content") or ""))
    call_id = str(block["tool_use_id"])
    if not block.get("is_error"):
        return Message("tool", text, files=files, call_id=call_id)
    text = _ERROR_PREFIX + text.removeprefix(_ERROR_PREFIX)  # the other protocols have no flag for a failure
    return Message("tool", text, files=files, call_id=call_id, status="error")


def _inline_documents(content: Any) -> Any:
    """Return `content` with each document that is not a PDF replaced by its text or its blocks."""
    if not isinstance(content, list):
        return content
    blocks = []
    for block in content:
        match block:
            case {"type": "document", "source": {"type": "text", "data": text} | {"content": str(text)}}:
                blocks.append({"type": "text", "text": text})
            case {"type": "document", "source": {"content": list(nested_blocks)}}:
                blocks += nested_blocks
            case _:
                blocks.append(block)
    return blocks


def _resolve_tool_choice(choice: _ToolChoice | None) -> str | None:
    """Return `choice` as a mode or a tool name."""
    if choice is None:
        return None
    if choice.type == "tool" and not choice.name:
        raise ApiError(400, 'To select a tool, tool_choice must have the form {"type": "tool", "name": ...}.')
    return _MODES_BY_CHOICE_TYPE.get(choice.type, choice.name)


def _extract_settings(fields: _MessagesRequest) -> JsonObject:
    """Return the model settings under their Chat Completions names."""
    output_config = fields.output_config or _OutputConfig()
    settings: JsonObject = {
        "max_tokens": fields.max_tokens,
        "temperature": fields.temperature,
        "top_p": fields.top_p,
        "top_k": fields.top_k,
        "stop": fields.stop_sequences or None,
        "reasoning_effort": output_config.effort,
    }
    if output_config.format:
        json_schema = {"name": "response", "schema": output_config.format.schema}
        settings["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    return remove_null_values(settings)
