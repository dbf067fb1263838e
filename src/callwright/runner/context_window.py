"""Fitting tools and history into a model's limits, in a way that keeps the cached prefix stable.

Sizes are in UTF-8 bytes. Nothing is left out until a server or the caller has named a limit.
"""

from collections.abc import Iterable, Sequence

from ..messages import Message, ToolSpec
from ..models.model import Model
from ..models.types import ModelRequest
from ..serialization.json_codec import encode_json
from ..serialization.tool_result import serialize_result
from ..tools.registry import ToolRegistry

_BYTES_PER_TOKEN = 3  # low for prose, which leaves space for the reply
_ITEM_OVERHEAD = 20
_FILE_SIZE = 1500 * _BYTES_PER_TOKEN  # about what providers count for an image or a page
_SELECTED_TOOL_COUNT = 24
_MIN_TOOL_COUNT = 3
_MIN_RESULT_LENGTH = 200


def measure_item(item: Message | ToolSpec) -> int:
    size: int | None = item.memo.get("size")
    if size is None:
        if isinstance(item, ToolSpec):
            size = len(item.name) + len(item.description) + len(encode_json(item.parameters))
        else:
            text = "".join([item.text, *(call.name + call.arguments for call in item.calls)])
            size = len(text.encode(errors="replace")) + _FILE_SIZE * len(item.files)
        size = item.memo["size"] = size + _ITEM_OVERHEAD
    return size


def measure_items(items: Iterable[Message | ToolSpec]) -> int:
    return sum(map(measure_item, items))


def measure_request(request: ModelRequest) -> int:
    return len(request.instructions) + measure_items(request.tools) + measure_items(request.messages)


def get_byte_budget(model: Model, messages: Sequence[Message]) -> int | None:
    """Return the request size that fitted after this history overflowed, else the model's window, else None."""
    token_count = model.capabilities.context_window_tokens
    return messages[0].byte_budgets.get(model.name) or (token_count and token_count * _BYTES_PER_TOKEN)


def record_byte_budget(model: Model, messages: Sequence[Message], byte_budget: int) -> None:
    """The budget binds only this history, since another's text may have fewer tokens for each byte."""
    messages[0].byte_budgets = {**messages[0].byte_budgets, model.name: byte_budget}
    model.capabilities.record_byte_budget(byte_budget)


def fit_tools(
    registry: ToolRegistry, messages: Sequence[Message], max_count: int | None, byte_budget: int | None
) -> Sequence[ToolSpec]:
    """Return every tool, or a selection for the conversation's first prompt, which no later turn changes."""

    def exceeds_budget(specs: Sequence[ToolSpec]) -> bool:
        return bool(byte_budget and measure_items(specs) > byte_budget * 2 // 3)

    specs = registry.specs
    if len(specs) <= (max_count or len(specs)) and not exceeds_budget(specs):
        return specs
    query = next((message.text for message in messages if message.starts_turn), "")
    selected = list(registry.select_tools(query, _SELECTED_TOOL_COUNT))[:max_count]
    while len(selected) > _MIN_TOOL_COUNT and exceeds_budget(selected):
        selected.pop()
    return selected if len(selected) < len(specs) else specs


def fit_history(messages: Sequence[Message], byte_budget: int) -> Sequence[Message]:
    """Return the latest messages that fit, cut only before a user's message or an assistant's.

    The cut advances by half the budget at a time, and depends only on the messages before it, so
    most requests keep the prefix of the last one.
    """
    if measure_items(messages) <= byte_budget:
        return messages
    start = size = 0
    for end, message in enumerate(messages):
        size += measure_item(message)
        if size > byte_budget:
            start, size = _advance_cut(messages, start, end, size, byte_budget // 2)
    start = next((index for index in range(start, len(messages)) if messages[index].starts_turn), start)
    pinned = [message for message in messages[:start] if message.role == "system"]
    if not messages[start].starts_turn:  # the cut is inside a turn, whose prompt must stay
        pinned += [message for message in messages[:start] if message.starts_turn][-1:]
    return _truncate_results([*pinned, *messages[start:]], byte_budget)


def _truncate_results(messages: list[Message], byte_budget: int) -> list[Message]:
    """When one step's results alone are too large, keep the start of each."""
    results = [message for message in messages if message.role == "tool"]
    if not results or measure_items(results) <= byte_budget:
        return messages
    max_length = max(byte_budget // 2 // len(results), _MIN_RESULT_LENGTH)
    return [_truncate_result(message, max_length) for message in messages]


def _truncate_result(message: Message, max_length: int) -> Message:
    if message.role != "tool":
        return message
    text = serialize_result(message.text, max_length)
    return Message("tool", text, files=message.files, call_id=message.call_id, name=message.name, status=message.status)


def _advance_cut(messages: Sequence[Message], start: int, end: int, size: int, target_size: int) -> tuple[int, int]:
    """Drop whole turns if that is enough, and otherwise this turn's oldest steps. Return the new start and size."""
    cut = start, size
    for index in range(start + 1, end + 1):
        size -= measure_item(messages[index - 1])
        if messages[index].starts_turn:
            cut = index, size
            if size <= target_size:
                return cut
    start, size = cut
    if size <= target_size * 2:
        return cut
    for index in range(start + 1, end + 1):
        size -= measure_item(messages[index - 1])
        if messages[index].role == "assistant":
            cut = index, size
            if size <= target_size:
                break
    return cut
