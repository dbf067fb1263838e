"""The request parsing and validation that the protocols share."""

from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from typing import Any

import msgspec

from ...errors import ConfigError
from ...messages import Message
from ...serialization.openai_format import from_openai
from ..error_mapping import ApiError

type JsonObject = dict[str, Any]

STATELESS_ADVICE = "This server stores no responses, files or containers. Send the whole conversation in each request."


def convert_body[T](body: JsonObject, body_type: type[T], max_lengths: Mapping[str, int]) -> T:
    """Return `body` as `body_type`. `max_lengths` has the maximum length of each list field."""
    for field, limit in max_lengths.items():
        if isinstance(body.get(field), list) and len(body[field]) > limit:
            message = f"{field} has {len(body[field]):,} items, which exceeds the limit of {limit:,} {field}."
            raise ApiError(400, message, f"too_many_{field}")
    try:
        return msgspec.convert(body, body_type)
    except msgspec.ValidationError as error:
        raise ApiError(400, f"The request is not valid: {error}.") from None


def reject_fields(body: JsonObject, advice_by_field: Mapping[str, str]) -> None:
    """Raise ApiError if `body` sets one of the fields, because ignoring it would change the answer."""
    for field, advice in advice_by_field.items():
        if body.get(field) not in (None, False, ""):
            raise ApiError(400, f"{field} is not supported. {advice}", "unsupported_parameter")


def check_tool_types(tools: list[JsonObject], supported_type: str) -> None:
    for index, tool in enumerate(tools):
        if tool.get("type") and tool["type"] != supported_type:
            message = (
                f"tools[{index}] has the type {tool['type']!r}, but only {supported_type!r} is supported. "
                "This server has no vendor's built-in tools. Declare the tool with a JSON schema, or remove it."
            )
            raise ApiError(400, message, "unsupported_tool")


def select_allowed_tools(tools: list[JsonObject], allowed_tools: Iterable[JsonObject]) -> list[JsonObject]:
    allowed_names = set(map(get_tool_name, allowed_tools))
    return [tool for tool in tools if get_tool_name(tool) in allowed_names]


def get_tool_name(tool: JsonObject) -> str:
    """Return the name in a tool definition or a tool choice, which Chat Completions nests under `function`."""
    match tool:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    raise ApiError(400, "Each function in tools and tool_choice must have a name.")


def remove_null_values(settings: JsonObject) -> JsonObject:
    return {name: value for name, value in settings.items() if value is not None}


def parse_history(
    field: str, items: list[JsonObject], parse_item: Callable[[JsonObject], list[Message]]
) -> list[Message]:
    """Return the history in the request's `field`. `parse_item` raises ValueError for an invalid item."""
    messages: list[Message] = []
    for index, item in enumerate(items):
        try:
            messages += parse_item(item)
        except KeyError as error:
            raise ApiError(400, f"{field}[{index}] is not valid: it has no {error}.") from None
        except (ConfigError, TypeError, ValueError, AttributeError) as error:
            raise ApiError(400, f"{field}[{index}] is not valid: {str(error).rstrip('.')}.") from None
    if not messages:
        raise ApiError(400, f"{field} is empty. Send at least one message.")
    return from_openai(_merge_assistant_messages(messages))


def _merge_assistant_messages(messages: list[Message]) -> list[Message]:
    """Join adjacent assistant messages: they are the parts of one reply, whose results follow all of its calls."""
    merged: list[Message] = []
    for role, group in groupby(messages, lambda message: message.role):
        parts = list(group)
        if role == "assistant" and len(parts) > 1:
            text = "\n\n".join(part.text for part in parts if part.text)
            parts = [Message("assistant", text, calls=[call for part in parts for call in part.calls])]
        merged += parts
    return merged
