"""Importing and exporting a history in OpenAI's chat format, valid either way."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from ..errors import ConfigError
from ..files import File
from ..messages import (
    Call,
    Message,
    dump_sdk_object,
    format_tool_call,
    generate_call_id,
    parse_message,
    sanitize_tool_name,
)

type _OpenCall = tuple[str, Call]  # a call that has no result yet, with the id that it was imported under

_MISSING_RESULT = "No result was recorded for this call."


def from_openai(messages: Iterable[Mapping[str, Any]]) -> list[Message]:
    """Read saved messages, ours or OpenAI's, so that each call has a unique id and exactly one result."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise ConfigError("history must be a list such as result.messages. Read saved JSON with json.loads first.")
    history: list[Message] = []
    used_ids: set[str] = set()
    open_calls: list[_OpenCall] = []
    for index, item in enumerate(messages):
        message = item if type(item) is Message else _parse_item(item, index)
        if message.role == "tool":
            history.append(_pair_result(message, open_calls, index))
            continue
        if open_calls:
            history += _create_missing_results(open_calls)
            open_calls = []
        if message.calls:
            open_calls = [(call.id, _ensure_unique_id(call, used_ids)) for call in message.calls]
            if any(imported_id != call.id for imported_id, call in open_calls):
                message = message.with_calls([call for _, call in open_calls])
        history.append(message)
    return history + _create_missing_results(open_calls)


def to_openai(messages: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the history as standard Chat Completions messages, without our keys or providers' opaque state."""
    exported: list[dict[str, Any]] = []
    for is_result, group in groupby(from_openai(messages), lambda message: message.role == "tool"):
        adjacent = list(group)
        exported += map(format_openai_message, adjacent)
        if is_result and (parts := [part for result in adjacent for part in format_result_files(result)]):
            exported.append({"role": "user", "content": parts})
    return exported


def format_file_part(file: File) -> dict[str, Any]:
    if file.is_image:
        return {"type": "image_url", "image_url": {"url": file.to_url()}}
    source = {"file_url": file.url} if file.url else {"file_data": file.to_url()}
    return {"type": "file", "file": {"filename": file.name or "document.pdf", **source}}


def format_result_files(result: Message) -> list[dict[str, Any]]:
    """A tool message holds only text, so its files follow the results as these parts of a user message."""
    if not result.files:
        return []
    label = {"type": "text", "text": f"Files in the result of {result.name} ({result.call_id}):"}
    return [label, *map(format_file_part, result.files)]


def format_openai_message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if message.files:
        text_parts = [{"type": "text", "text": message.text}] if message.text else []
        return {"role": message.role, "content": [*text_parts, *map(format_file_part, message.files)]}
    if not message.calls:
        return {"role": message.role, "content": message.text}
    calls = list(map(format_tool_call, message.calls))
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


def _parse_item(item: Any, index: int) -> Message:
    try:
        return parse_message(dump_sdk_object(item))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ConfigError(f"history[{index}] is not a chat message: {cause}.") from None


def _ensure_unique_id(call: Call, used_ids: set[str]) -> Call:
    if not call.id or call.id in used_ids:
        # Derived from the position, so that the same history always gives the same prefix.
        derived_id = f"h{len(used_ids):08d}"
        call = replace(call, id=generate_call_id() if derived_id in used_ids else derived_id)
    used_ids.add(call.id)
    return call


def _pair_result(result: Message, open_calls: list[_OpenCall], index: int) -> Message:
    """Return `result` under the id and name of its call, which is removed from `open_calls`."""
    candidates = [(imported_id, call) for imported_id, call in open_calls if imported_id == result.call_id]
    # The name decides where an id is missing or repeated. Equal names are paired in order.
    if result.name and (len(candidates) > 1 or not result.call_id):
        name = sanitize_tool_name(result.name)
        candidates = [(imported_id, call) for imported_id, call in candidates if sanitize_tool_name(call.name) == name]
    if not candidates:
        raise ConfigError(
            f"history[{index}] is the result of call {result.call_id or result.name!r}, but no such call is waiting "
            "before it. Keep each assistant message together with its results."
        )
    call = candidates[0][1]
    if not result.call_id and any(other.name != call.name for _, other in candidates):
        raise ConfigError(f"history[{index}] could be the result of several calls. Give it a tool_call_id or a name.")
    open_calls.remove(candidates[0])
    if result.call_id == call.id and result.name:
        return result
    return parse_message({**result, "tool_call_id": call.id, "name": call.name})


def _create_missing_results(open_calls: list[_OpenCall]) -> list[Message]:
    return [
        Message("tool", _MISSING_RESULT, call_id=call.id, name=call.name, status="unknown") for _, call in open_calls
    ]
