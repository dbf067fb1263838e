"""Requests that declare their own tools: the model's calls are validated here, and the client executes them."""

import contextlib
import copy
import json
from collections.abc import AsyncGenerator
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

from ..agent import Agent
from ..errors import ReplyError
from ..messages import Call, Message
from ..results import Result
from ..runner.config import RunOptions
from ..tools.tool import Tool
from .auth import Visitor
from .completion import CompletionRequest, ReplyWriter, is_call_required, may_retract_text
from .digest import compute_digest
from .error_mapping import ApiError
from .provider_state import ENTRY_OVERHEAD_BYTES, ProviderStateCache
from .turns import RunningTurn

_MAX_CACHED_TOOL_BYTES = 4 * 2**20


class _CachedAgent(NamedTuple):
    agent: Agent
    size: int  # of its tool definitions as JSON


class Gateway:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._agents = LRUCache[str, _CachedAgent](_MAX_CACHED_TOOL_BYTES, getsizeof=lambda entry: entry.size)
        self._provider_state = ProviderStateCache()

    async def generate_reply(
        self, request: CompletionRequest, writer: ReplyWriter, visitor: Visitor, turn: RunningTurn
    ) -> AsyncGenerator[Any]:
        """Yield the output for `request`. No tool runs here, so `turn` has no writes to track."""
        owner = visitor.owner
        agent = self._get_agent(request.tools)
        history = self._provider_state.restore_history(request.history, owner)
        options = _build_run_options(request, history, agent.max_steps)
        options["context"] = visitor.context
        requires_call = is_call_required(request.tool_choice)
        if requires_call and not request.tools:
            raise ApiError(400, f"tool_choice is {request.tool_choice!r}, but the request has no tools.")
        if request.is_streamed:
            may_retract = may_retract_text(agent, request.tool_choice)
            chunks = writer.stream_text(agent.astream_proposal(**options), may_retract=may_retract)
            async with contextlib.aclosing(chunks):
                async for chunk in chunks:
                    yield chunk
            result = writer.result
        else:
            result = await agent.apropose(**options)
        if requires_call and not result.calls and result.stop_reason not in ("length", "refusal"):
            raise ReplyError(f"The model made no valid call, although tool_choice is {request.tool_choice!r}.")
        reply = _build_client_reply(request, result, writer.sent_text or result.text)
        new_messages = [*result.messages[len(history) : -1], reply]
        calls = self._provider_state.save_reply(new_messages, history[-1], owner, has_call_ids=request.has_call_ids)
        yield writer.finish_reply(result, calls)

    def _get_agent(self, definitions: list[dict[str, Any]]) -> Agent:
        """Return the server's agent with the client's tools instead of its own. Each tool set is compiled once."""
        key = compute_digest(definitions)
        if key in self._agents:
            return self._agents[key].agent
        changes: dict[str, Any] = {"tools": [Tool.from_schema(tool) for tool in definitions], "tool_choice": None}
        if self._agent.registry.entries:  # these options were written for the server's tools
            changes |= {"instructions": "", "output": None, "validate_answer": None}
        agent = copy.replace(self._agent, **changes)
        with contextlib.suppress(ValueError):  # larger than the whole cache
            self._agents[key] = _CachedAgent(agent, len(msgspec.json.encode(definitions)) + ENTRY_OVERHEAD_BYTES)
        return agent


def _build_run_options(request: CompletionRequest, history: list[Message], max_steps: int) -> RunOptions:
    settings = request.settings
    if request.parallel_tool_calls is not None and request.tools:
        settings = settings | {"parallel_tool_calls": request.parallel_tool_calls}
    # The client's loop has its own step limit, so the steps in its history do not count.
    max_steps += len(history)
    return RunOptions(history=history, settings=settings, tool_choice=request.tool_choice, max_steps=max_steps)


def _build_client_reply(request: CompletionRequest, result: Result, text: str) -> Message:
    """Return the reply that the client receives: its own tool names, with validated arguments."""
    model_reply = result.messages[-1]
    calls = [
        Call(record.id, record.name, json.dumps(record.arguments, ensure_ascii=False), state=call.state)
        for record, call in zip(result.calls, model_reply.calls, strict=True)
    ]
    if not request.has_call_ids or request.parallel_tool_calls is False:
        del calls[1:]
    return Message("assistant", text, calls=calls, state=model_reply.state)
