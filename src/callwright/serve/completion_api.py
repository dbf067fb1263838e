"""The routes under /v1. Each request goes to the gateway or to the server's own tools."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..agent import Agent
from .auth import Authenticator
from .codecs.anthropic_encoder import AnthropicErrorEncoder, format_anthropic_model, format_anthropic_model_list
from .codecs.anthropic_request import parse_anthropic_request
from .codecs.chat_completions import format_openai_model, format_openai_model_list, parse_chat_request
from .codecs.responses_request import parse_responses_request
from .completion import CompletionRequest, ReplyWriter, ResponseEncoder
from .digest import compute_digest
from .error_mapping import SUPPORTED_ROUTES, ApiError, ErrorEncoder, map_exception
from .gateway import Gateway
from .hosted_tools import HostedTools
from .limits import Limits, read_json_body
from .responses import create_json_response
from .streaming_response import OutputGenerator, TurnResponse
from .turns import TurnPool

type RequestParser = Callable[[dict[str, Any], Limits, str], tuple[CompletionRequest, ResponseEncoder]]
type Endpoint = Callable[[Request], Awaitable[Response]]

PARSERS_BY_PATH: frozendict[str, RequestParser] = frozendict(
    {
        "/v1/chat/completions": parse_chat_request,
        "/v1/responses": parse_responses_request,
        "/v1/messages": parse_anthropic_request,
    }
)


class _Vendor(NamedTuple):
    """The formats that all routes of one vendor's API share."""

    error_encoder: ErrorEncoder
    format_model: Callable[[str], dict[str, Any]]
    format_model_list: Callable[[str], dict[str, Any]]


_OPENAI = _Vendor(ErrorEncoder(), format_openai_model, format_openai_model_list)
_ANTHROPIC = _Vendor(AnthropicErrorEncoder(), format_anthropic_model, format_anthropic_model_list)


class CompletionApi:
    def __init__(
        self, agent: Agent, authenticator: Authenticator, limits: Limits, turn_pool: TurnPool, model_name: str
    ) -> None:
        self._authenticator = authenticator
        self._limits = limits
        self._turn_pool = turn_pool
        self._model_name = model_name
        self._gateway = Gateway(agent)
        self._hosted_tools: HostedTools | None = None
        if agent.registry.entries:
            self._hosted_tools = HostedTools(agent)

    def build_routes(self) -> list[Route]:
        routes = [
            _create_route(path, functools.partial(self._create_completion, parse_request), "POST")
            for path, parse_request in PARSERS_BY_PATH.items()
        ]
        return [
            *routes,
            _create_route("/v1/models", self._list_models, "GET"),
            _create_route("/v1/models/{name:path}", self._get_model, "GET"),
            _create_route("/v1/{path:path}", _reject_unknown_route, "GET", "POST", "DELETE"),
        ]

    async def _create_completion(self, parse_request: RequestParser, request: Request) -> Response:
        visitor = await self._authenticator.authenticate_request(request)
        body = await read_json_body(request, dict[str, Any], self._limits.body_bytes)
        completion, encoder = parse_request(body, self._limits, self._model_name)
        writer = ReplyWriter(encoder, is_streamed=completion.is_streamed)
        generate_output: OutputGenerator
        if completion.declares_tools or not self._hosted_tools:
            generate_output = functools.partial(self._gateway.generate_reply, completion, writer, visitor)
        else:
            request_digest = compute_digest(visitor.owner, body, order="sorted")
            attempt = await self._hosted_tools.resolve_attempt(request.headers, request_digest, visitor)
            generate_output = functools.partial(self._hosted_tools.generate_reply, completion, writer, attempt)
        return TurnResponse(self._turn_pool, generate_output, is_streamed=completion.is_streamed, error_encoder=encoder)

    async def _list_models(self, request: Request) -> Response:
        await self._authenticator.authenticate_request(request)
        return create_json_response(_detect_vendor(request).format_model_list(self._model_name))

    async def _get_model(self, request: Request) -> Response:
        """Return the server's only model, whichever name the client requests."""
        await self._authenticator.authenticate_request(request)
        return create_json_response(_detect_vendor(request).format_model(self._model_name))


def _create_route(path: str, endpoint: Endpoint, *methods: str) -> Route:
    """Return a route that sends the errors of `endpoint` in the client's protocol."""

    async def handle_request(request: Request) -> Response:
        try:
            return await endpoint(request)
        except Exception as error:
            return _detect_vendor(request).error_encoder.create_error_response(map_exception(error))

    return Route(path, handle_request, methods=methods)


def _detect_vendor(request: Request) -> _Vendor:
    if "anthropic-version" in request.headers or "/v1/messages" in request.scope["path"]:
        return _ANTHROPIC
    return _OPENAI


async def _reject_unknown_route(request: Request) -> Response:
    if f"/v1/{request.path_params['path']}" in PARSERS_BY_PATH:
        raise ApiError(405, f"This route does not support {request.method}. Use POST.", headers={"allow": "POST"})
    raise ApiError(404, f"There is no such route, and responses are not stored. {SUPPORTED_ROUTES}", "not_found")
