"""Requests that use the server's own tools. Each is a stored turn, so that a retry repeats no write."""

import contextlib
import copy
import secrets
import time
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from ..agent import Agent
from ..concurrency.thread_pool import run_in_thread, submit_to_thread
from ..errors import StoreError
from ..messages import Message, create_runtime_message
from ..results import CallRecord, Pending, Result
from ..tools.tool import Tool
from .auth import Visitor
from .completion import CompletionRequest, ReplyWriter, may_retract_text
from .digest import compute_digest
from .error_mapping import ApiError, logger
from .turns import RunningTurn, is_write_tool

REQUEST_ID_PREFIX = "callwright:request:"  # of the conversation ids of these turns
_RETENTION_SECONDS = 30 * 86400
_CLEANUP_INTERVAL_SECONDS = 3600
_RETRY_WINDOW_NANOSECONDS = 3600 * 10**9
_MAX_CACHED_REQUESTS = 50_000
_MAX_ID_SUFFIX = "9" * 25  # a timestamp in nanoseconds, then six random digits


@dataclass(frozen=True, slots=True)
class RequestAttempt:
    visitor: Visitor
    request_digest: str
    conversation_id: str  # shared by all attempts of one request
    is_first_without_key: bool = False  # it has no Idempotency-Key and is not a retry


class HostedTools:
    def __init__(self, agent: Agent) -> None:
        # A client that declares no tools would not run an external one.
        tools = [entry for entry in agent.registry.entries if not (isinstance(entry, Tool) and entry.external)]
        self._agent = copy.replace(agent, tools=tools, tool_choice=None, approve=agent.approve or _deny_call)
        self._default_tool_choice = agent.tool_choice
        self._store = agent.store
        # By request digest. It includes attempts that were rejected before they were stored.
        self._latest_conversation_ids = LRUCache[str, str](_MAX_CACHED_REQUESTS)
        self._next_cleanup_time = 0.0

    async def resolve_attempt(
        self, headers: Mapping[str, str], request_digest: str, visitor: Visitor
    ) -> RequestAttempt:
        """Assign the request to a conversation: that of an earlier attempt if it is a retry, else a new one."""
        self._schedule_cleanup()
        idempotency_key = headers.get("idempotency-key", "").strip()
        if idempotency_key:
            conversation_id = REQUEST_ID_PREFIX + compute_digest(visitor.owner, idempotency_key)
            return RequestAttempt(visitor, request_digest, conversation_id)
        # The official clients send no key, but they count their retries. The ids for one request body sort by time.
        id_prefix = f"{REQUEST_ID_PREFIX}{request_digest[:32]}:"
        now = time.time_ns()
        if headers.get("x-stainless-retry-count", "0") != "0":
            min_id = f"{id_prefix}{now - _RETRY_WINDOW_NANOSECONDS}"
            stored_id = await run_in_thread(self._store.get_last_id_between, min_id, id_prefix + _MAX_ID_SUFFIX)
            conversation_id = max(stored_id, self._latest_conversation_ids.get(request_digest, ""))
            if conversation_id > min_id:
                return RequestAttempt(visitor, request_digest, conversation_id)
        conversation_id = f"{id_prefix}{now}{secrets.randbelow(10**6):06}"
        self._latest_conversation_ids[request_digest] = conversation_id
        return RequestAttempt(visitor, request_digest, conversation_id, is_first_without_key=True)

    async def generate_reply(
        self, request: CompletionRequest, writer: ReplyWriter, attempt: RequestAttempt, turn: RunningTurn
    ) -> AsyncGenerator[Any]:
        """Run or resume the attempt's turn, and yield its output."""
        agent = self._agent
        visitor = attempt.visitor
        tool_choice = request.tool_choice or self._default_tool_choice
        may_retract = may_retract_text(agent, tool_choice)
        try:
            await self._store_history(attempt, request.history)
            chat = await agent.aconversation(attempt.conversation_id, owner=visitor.owner, context=visitor.context)
            events = turn.track_writes(agent, chat.astream(settings=request.settings, tool_choice=tool_choice))
            async with contextlib.aclosing(writer.stream_text(events, may_retract=may_retract)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except Exception as error:
            if not attempt.is_first_without_key and self._has_write(getattr(error, "result", None)):
                turn.has_started_write = True  # possibly in an earlier attempt
            raise
        if writer.result.stop_reason == "pending":
            raise _create_pending_error(writer.result.pending[0])
        if attempt.is_first_without_key and not self._has_write(writer.result):
            await self._delete_request(attempt)  # repeating it is safe
        yield writer.finish_reply(writer.result)

    async def _store_history(self, attempt: RequestAttempt, history: list[Message]) -> None:
        """Store `history`, unless an earlier attempt did. Each call in it has a result, so none will run."""
        if not any(message.starts_turn for message in history):
            raise ApiError(400, "The request contains no user message. Send at least one.")
        if history[-1].role == "assistant":  # otherwise it would be returned as the answer of a finished turn
            history = [*history, create_runtime_message("Continue.")]
        is_same_request = await self._store.seed_conversation(
            attempt.conversation_id, attempt.visitor.owner, history, key=attempt.request_digest
        )
        if not is_same_request:
            message = "This Idempotency-Key was already used with a different request. Use a new key for each request."
            raise ApiError(422, message, "idempotency_key_reused")

    async def _delete_request(self, attempt: RequestAttempt) -> None:
        self._latest_conversation_ids.pop(attempt.request_digest, None)
        with contextlib.suppress(StoreError):
            await run_in_thread(self._store.delete_conversation, attempt.conversation_id, attempt.visitor.owner)

    def _has_write(self, result: Result | None) -> bool:
        if result is None:
            return False
        return any(call.status in ("ok", "unknown") and self._may_write(call) for call in result.calls)

    def _may_write(self, call: CallRecord) -> bool:
        """The tool of a nested call may be a sub-agent's, whose effect is not in this agent's registry."""
        return call.parent_id is not None or is_write_tool(self._agent, call.name)

    def _schedule_cleanup(self) -> None:
        now = time.monotonic()
        if now >= self._next_cleanup_time:
            self._next_cleanup_time = now + _CLEANUP_INTERVAL_SECONDS
            submit_to_thread(self._delete_expired_requests)

    def _delete_expired_requests(self) -> None:
        try:
            self._store.expire_conversations(REQUEST_ID_PREFIX, _RETENTION_SECONDS)
        except StoreError as error:
            logger.warning("Expired requests were not deleted. %s", error)


def _create_pending_error(pending: Pending) -> ApiError:
    message = f"The call to {pending.name} waits for a decision or a result, which this API cannot provide."
    error = ApiError(409, f"{message} Its request id is {pending.id}.", "call_pending")
    error.disable_retry()
    return error


def _deny_call(call: CallRecord) -> str:
    """Return the reason that the model reads."""
    denial = "there is nobody to ask over this API"
    if call.reason:  # the provenance check requested the approval
        return f"{denial}. {call.reason} Ask the user to give this value in a message"
    return denial
