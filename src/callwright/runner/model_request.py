"""One step's request: built from the turn's state, and made smaller whenever the server says that it is too large."""

from collections.abc import Sequence
from copy import replace
from functools import partial

from .. import telemetry
from ..errors import ContextOverflowError, ModelError
from ..events import HistoryTrimmed
from ..execution.confirmation import get_confirmation_spec
from ..messages import Message
from ..models.model import Model
from ..models.types import TOOL_CHOICE_MODES, ModelRequest, ModelResponse, StreamCallbacks
from ..tools.fingerprint import compute_fingerprint
from ..usage import Usage
from . import context_window
from .config import RunConfig
from .fallback import switch_to_fallback
from .state import TurnState

_COMMON_TOOL_LIMIT = 128


async def send_request(
    config: RunConfig, state: TurnState, tool_choice: str | None, callbacks: StreamCallbacks, is_streaming: bool
) -> ModelResponse:
    """Return the step's response from the model, or from the first of its fallbacks that is available."""
    try:
        await config.model.prepare()
        return await _send_within_limits(config, state, tool_choice, callbacks, is_streaming)
    except ModelError as error:
        if not switch_to_fallback(config, error, callbacks):
            raise
        return await send_request(config, state, tool_choice, callbacks, is_streaming)


async def _send_within_limits(
    config: RunConfig, state: TurnState, tool_choice: str | None, callbacks: StreamCallbacks, is_streaming: bool
) -> ModelResponse:
    model = config.model
    byte_budget = initial_budget = context_window.get_byte_budget(model, state.messages)
    request = _build_request(config, state, tool_choice, is_streaming, byte_budget)
    while True:
        if callbacks.emit and len(request.messages) < len(state.messages):
            callbacks.emit(HistoryTrimmed(len(state.messages) - len(request.messages)))
        try:
            if telemetry.is_tracing():
                response = await _generate_traced_response(model, state, request, callbacks)
            else:
                response = await model.generate_response(request, callbacks)
            break
        except ContextOverflowError:
            rejected_size = context_window.measure_request(request)
            byte_budget = min(rejected_size * 3 // 4, model.capabilities.byte_budget or rejected_size)
            request = _build_request(config, state, tool_choice, is_streaming, byte_budget)
            if context_window.measure_request(request) >= rejected_size:
                raise
        except ModelError as error:
            if error.details.get("code") != "array_above_max_length" or len(request.tools) <= _COMMON_TOOL_LIMIT:
                raise
            model.capabilities.record_tool_limit(_COMMON_TOOL_LIMIT)
            request = _build_request(config, state, tool_choice, is_streaming, byte_budget)
    if byte_budget and byte_budget != initial_budget and context_window.measure_request(request) <= byte_budget:
        context_window.record_byte_budget(model, state.messages, byte_budget)
    return response


async def _generate_traced_response(
    model: Model, state: TurnState, request: ModelRequest, callbacks: StreamCallbacks
) -> ModelResponse:
    with telemetry.trace_request(
        provider_name=model.profile.telemetry_name,
        model_name=model.name,
        api=model.api,
        origin=model.endpoint.origin,
        settings=request.settings,
        is_streaming=request.stream,
        conversation_id=state.log.conversation_id if state.log else None,
    ) as attributes:

        def record_failed_usage(usage: Usage) -> None:
            telemetry.record_usage(attributes, usage)
            if callbacks.on_usage:
                callbacks.on_usage(usage)

        telemetry.record_request(attributes, request.instructions, request.messages)
        record_id = partial(telemetry.record_response_id, attributes)
        traced_callbacks = replace(callbacks, on_usage=record_failed_usage, on_response_id=record_id)
        response = await model.generate_response(request, traced_callbacks)
        telemetry.record_usage(attributes, response.usage)
        telemetry.record_response(attributes, response.message, response.finish_reason)
    return response


def _build_request(
    config: RunConfig, state: TurnState, tool_choice: str | None, is_streaming: bool, byte_budget: int | None
) -> ModelRequest:
    registry = state.enabled_tools or config.registry
    instructions = state.instructions
    if registry.server_instructions:  # only in the request, since `state.instructions` is a trusted origin
        instructions = f"{instructions}\n\n{registry.server_instructions}".strip()
    if config.output:
        instructions = f"{instructions}\n\n{config.output.instruction}".strip()
    specs_by_name = registry.specs_by_name
    offers_confirmation = state.has_held_call and config.allows_confirmation
    max_tool_count = config.model.capabilities.max_tool_count
    if max_tool_count and offers_confirmation:
        max_tool_count -= 1
    tools = context_window.fit_tools(registry, state.messages, max_tool_count, byte_budget)
    if tool_choice and tool_choice not in TOOL_CHOICE_MODES and specs_by_name[tool_choice] not in tools:
        tools = [*tools[:-1], specs_by_name[tool_choice]]
    confirmation_tool = ""
    if offers_confirmation:
        confirmation = get_confirmation_spec(config.registry)
        confirmation_tool = confirmation.name
        tools = [*tools, confirmation]
        specs_by_name = {**specs_by_name, confirmation.name: confirmation}
    messages: Sequence[Message] = state.messages
    if byte_budget:
        history_budget = byte_budget - len(instructions) - context_window.measure_items(tools)
        messages = context_window.fit_history(messages, history_budget)
    return ModelRequest(
        instructions,
        messages,
        tools,
        specs_by_name,
        tool_choice,
        {**config.model.settings, **config.settings},
        is_streaming,
        output_schema=config.output.schema if config.output else None,
        used_call_ids=state.used_call_ids,
        history=state.messages,
        memo=state.request_memo,
        confirmation_tool=confirmation_tool,
        cache_key=_get_cache_key(state),
    )


def _get_cache_key(state: TurnState) -> str:
    """Return a hash that is the same for every request of a conversation."""
    first = state.messages[0]
    if state.log:
        return compute_fingerprint(state.log.conversation_id, state.parent_call_id)
    if "cache_key" not in first.memo:
        first.memo["cache_key"] = compute_fingerprint(first.text)
    return str(first.memo["cache_key"])
