"""The routes under /api/approvals: the queue of a visitor with a role. They reveal nothing else of a conversation."""

import asyncio
import functools
import json
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...agent import Agent
from ...concurrency.dispatcher import Dispatcher
from ...concurrency.thread_pool import run_in_thread
from ...errors import ConfigError, ConflictError
from ...results import Pending
from ...store import BusyError, validate_identifier
from ..auth import ContextLoader, Visitor
from ..error_mapping import ApiError
from ..limits import Limits, read_json_body
from ..responses import create_json_response
from .error_messages import create_page_error
from .live_turns import LiveTurn, LiveTurns, TurnInput
from .routing import PageRouter
from .view import encode_arguments

_MAX_REQUESTS_PER_ROLE = 100


class DecisionRequest(msgspec.Struct, forbid_unknown_fields=True):
    conversation_id: str
    approved: bool
    reason: str = ""
    arguments: dict[str, str] | None = None  # each value as JSON text, so that a large integer keeps its digits


class ApprovalApi:
    def __init__(self, agent: Agent, live_turns: LiveTurns, limits: Limits, load_context: ContextLoader | None) -> None:
        self._agent = agent
        self._live_turns = live_turns
        self._limits = limits
        self._load_context = load_context

    def build_routes(self, router: PageRouter) -> list[Route]:
        return [
            router.create_route("GET", "/api/approvals", self._list_requests),
            router.create_route("POST", "/api/approvals/{id}", self._decide_request),
        ]

    async def _list_requests(self, request: Request, visitor: Visitor) -> Response:
        requests: list[dict[str, Any]] = []
        has_more = False
        for role in sorted(visitor.roles):
            queue = await self._agent.store.alist_approvals(approver=role, limit=_MAX_REQUESTS_PER_ROLE + 1)
            requests += map(_describe_request, queue[:_MAX_REQUESTS_PER_ROLE])
            has_more |= len(queue) > _MAX_REQUESTS_PER_ROLE
        return create_json_response({"requests": requests, "has_more": has_more})

    async def _decide_request(self, request: Request, visitor: Visitor) -> Response:
        if not visitor.roles:
            raise create_page_error("role_required")
        decision = await read_json_body(request, DecisionRequest, self._limits.body_bytes)
        pending = await run_in_thread(self._find_request, decision.conversation_id, request.path_params["id"])
        if pending.approver not in visitor.roles:
            raise create_page_error("role_required")
        turn = await self._start_turn(pending, decision, visitor)
        await asyncio.wait([turn.task])
        if turn.decided_status or not turn.exception:  # a later failure of the model is shown to the owner
            return create_json_response({"status": turn.decided_status})
        raise _map_decision_error(turn.exception)

    def _find_request(self, conversation_id: str, request_id: str) -> Pending:
        store = self._agent.store
        try:
            owner = store.get_owner(validate_identifier("conversation_id", conversation_id))
        except ConfigError as error:
            raise ApiError(400, str(error)) from None
        for pending in store.load_pending_approvals(conversation_id, owner) if owner else ():
            if pending.id == request_id:
                return pending
        raise create_page_error("already_decided")

    async def _start_turn(self, pending: Pending, decision: DecisionRequest, approver: Visitor) -> LiveTurn:
        """Start the decision as a turn of the owner's conversation, after any turn that is running in it."""
        arguments = _parse_arguments(decision)
        context = await self._load_owner_context(pending.owner, approver)
        chat = await self._agent.aconversation(pending.conversation_id, owner=pending.owner, context=context)
        while True:
            exported = await chat.aexport()
            running_turn = self._live_turns.find_turn(chat)
            if not running_turn:
                break
            await asyncio.wait([running_turn.task])
        events = chat.astream_decision(
            pending.id,
            approved=decision.approved,
            reason=decision.reason,
            by=approver.owner,
            role=pending.approver,
            arguments=arguments,
        )
        turn_input = TurnInput(events, len(exported["messages"]), decided_call_id=pending.call_id, is_by_approver=True)
        return self._live_turns.start_turn(chat, turn_input)

    async def _load_owner_context(self, owner: str, approver: Visitor) -> Any:
        if self._load_context:
            return await Dispatcher().call_hook(functools.partial(self._load_context, owner))
        if owner == approver.owner:
            return approver.context
        if _uses_context(self._agent):
            raise ConfigError("An approved call needs its owner's context. Pass load_context= to create_app.")
        return None


def _uses_context(agent: Agent) -> bool:
    tools = agent.registry.tools
    has_context_tool = any(tool.signature.context_parameters or callable(tool.enabled) for tool in tools)
    return has_context_tool or callable(agent.instructions)


def _describe_request(pending: Pending) -> dict[str, Any]:
    fields = {name: getattr(pending, name) for name in ("id", "conversation_id", "owner", "name", "reason", "approver")}
    return fields | {"arguments": encode_arguments(pending.arguments)}


def _parse_arguments(decision: DecisionRequest) -> dict[str, Any] | None:
    if decision.arguments is None or not decision.approved:
        return None
    arguments = {}
    for name, text in decision.arguments.items():
        try:
            arguments[name] = msgspec.json.decode(text)
        except msgspec.DecodeError, RecursionError:
            message = f"The value of {json.dumps(name[:100])} is not a valid number, list or other JSON value."
            raise ApiError(400, message, "invalid_arguments") from None
    return arguments


def _map_decision_error(error: Exception) -> Exception:
    if isinstance(error, ConfigError):  # it names the argument that the approver must correct
        return ApiError(400, str(error), "invalid_arguments")
    if isinstance(error, ConflictError) and not isinstance(error, BusyError):
        return create_page_error("already_decided")
    return error
