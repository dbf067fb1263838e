"""Assembles the ASGI app from the API, the chat page and the health check."""

import os
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..agent import Agent
from ..errors import CallwrightError, ConfigError
from .auth import Authenticator, ContextLoader, IdentifyCallback, create_key_callback
from .completion_api import CompletionApi
from .error_mapping import ApiError, map_exception
from .limits import Limits
from .page.approval_api import ApprovalApi
from .page.conversation_api import ConversationApi
from .page.live_turns import LiveTurns
from .page.routing import PageRouter
from .responses import create_json_response
from .turns import TurnPool

DEFAULT_TIMEOUT_SECONDS = 120.0
_HANDLED_ERRORS = (ApiError, HTTPException, CallwrightError, RecursionError, 500)


def create_app(
    agent: Agent,
    *,
    key: str | None = None,
    context: Any = None,
    roles: Collection[str] = (),
    identify: IdentifyCallback | None = None,
    load_context: ContextLoader | None = None,
    hosts: Iterable[str] = (),
    limits: Limits | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    title: str = "callwright",
    examples: Sequence[str] = (),
) -> Starlette:
    """Return the chat page and the API as an ASGI app. The page and the agent's own tools need its `store`.

    Args:
        key: The bearer key, by default CALLWRIGHT_SERVE_KEY. All clients that send it are one owner, with `context`
            and `roles`.
        identify: Replaces `key`: a function that maps a request to its `Visitor`, or to None to reject it.
        load_context: Maps an owner to their `ctx.data`, for a call that another visitor approves. It may be async.
        hosts: The allowed Host header names, in addition to localhost and IP addresses.
        timeout: The page ends a turn after this many seconds without output, retries included, except during a write.
        examples: Prompts that an empty chat suggests.
    """
    if identify and (key or roles or context is not None):
        raise ConfigError("identify= provides both authentication and context. Remove key=, context= and roles=.")
    if not timeout > 0:
        raise ConfigError(f"timeout must be a positive number of seconds, got {timeout!r}.")
    if not identify:
        key = key or os.environ.get("CALLWRIGHT_SERVE_KEY", "")
        identify = create_key_callback(key.strip(), context, roles)
    authenticator = Authenticator(identify, hosts)
    limits = limits or Limits()
    turn_pool = TurnPool(limits.turns)
    model_name = _get_public_model_name(agent)
    page_info = {"title": title, "model": model_name, "examples": list(examples)}
    live_turns = LiveTurns(agent, turn_pool, timeout)
    router = PageRouter(authenticator)
    routes = [
        *CompletionApi(agent, authenticator, limits, turn_pool, model_name).build_routes(),
        *ConversationApi(agent, live_turns, limits, page_info).build_routes(router),
        *ApprovalApi(agent, live_turns, limits, load_context).build_routes(router),
        *router.build_static_routes(),
        Route("/health", _get_health),
    ]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(_HANDLED_ERRORS, _handle_error))


def _get_public_model_name(agent: Agent) -> str:
    """Return the model's name without its directory: a local model's path must not reach clients."""
    name = agent.model.name
    if name.startswith("local:"):
        return os.path.basename(name.removeprefix("local:"))
    return name


async def _get_health(request: Request) -> Response:
    return create_json_response({"status": "ok"})


async def _handle_error(request: Request, error: Exception) -> Response:
    return map_exception(error).to_response()
