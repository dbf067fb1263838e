"""What the page's routes share: authentication, error messages and paging. Also the routes of its static files."""

import functools
from collections.abc import Awaitable, Callable
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..auth import Authenticator, Visitor
from ..error_mapping import ApiError
from ..responses import NO_STORE_HEADERS
from .error_messages import map_page_error

type Handler = Callable[[Request, Visitor], Awaitable[Response]]

_MAX_OFFSET_DIGITS = 9
_MEDIA_TYPE_BY_SUFFIX = frozendict(
    {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
)
_STATIC_HEADERS = NO_STORE_HEADERS | {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
}


class PageRouter:
    def __init__(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator

    def create_route(self, method: str, path: str, handler: Handler) -> Route:
        """Return a route that calls `handler` with the request's visitor."""
        return Route(path, functools.partial(self._handle_request, handler), methods=[method])

    def build_static_routes(self) -> list[Route]:
        routes = []
        for file in (files("callwright.serve") / "static").iterdir():
            media_type = _MEDIA_TYPE_BY_SUFFIX.get(PurePath(file.name).suffix)
            if media_type:
                path = f"/{file.name}".removesuffix("index.html")
                routes.append(Route(path, functools.partial(self._get_static_file, file, media_type)))
        return routes

    async def _handle_request(self, handler: Handler, request: Request) -> Response:
        visitor = await self._authenticator.authenticate_request(request)
        try:
            return await handler(request, visitor)
        except Exception as error:
            return map_page_error(error).to_response()

    async def _get_static_file(self, file: Traversable, media_type: str, request: Request) -> Response:
        self._authenticator.check_host(request)
        return Response(file.read_bytes(), headers=_STATIC_HEADERS, media_type=media_type)


def parse_offset(request: Request) -> int:
    offset = request.query_params.get("offset", "0")
    if not offset.isdecimal() or len(offset) > _MAX_OFFSET_DIGITS:
        raise ApiError(400, f"offset must be a number of at most {_MAX_OFFSET_DIGITS} digits, got {offset[:20]!r}.")
    return int(offset)
