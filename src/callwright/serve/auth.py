"""Authentication, and protection against cross-site requests and DNS rebinding."""

import functools
import hmac
import inspect
import ipaddress
import re
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from ..errors import ConfigError
from ..store import validate_identifier
from .error_mapping import ApiError


@dataclass(frozen=True)
class Visitor:
    """Who sent a request.

    Attributes:
        owner: Whose conversations the request may use.
        context: What tools receive as `ctx.data`.
        roles: The `approver` roles in which the visitor may decide any owner's requests.
    """

    owner: str
    context: Any = None
    roles: Collection[str] = frozenset()

    def __post_init__(self) -> None:
        object.__setattr__(self, "owner", validate_identifier("owner", self.owner))
        if isinstance(self.roles, str):  # `in` would match any substring of it
            raise ConfigError(f"roles must be a collection of names, such as {{{self.roles!r}}}, got a str.")
        object.__setattr__(self, "roles", frozenset(validate_identifier("role", role) for role in self.roles))


type IdentifyCallback = Callable[[Request], Visitor | Awaitable[Visitor | None] | None]
type ContextLoader = Callable[[str], Any]


def create_key_callback(key: str, context: Any, roles: Collection[str] = ()) -> IdentifyCallback:
    """Return a callback that accepts requests with `key` as their bearer token or `x-api-key` header.

    The page sends the key in a header too, because a cookie would be sent to every port of the host.
    """
    if not re.fullmatch(r"[!-~]+", key):
        raise ConfigError("key must be non-empty ASCII without spaces. Set CALLWRIGHT_SERVE_KEY, or pass identify=.")
    visitor = Visitor("local", context, roles)

    async def identify_by_key(request: Request) -> Visitor:
        if not any(hmac.compare_digest(token.encode(), key.encode()) for token in _get_request_keys(request)):
            message = "The key is missing or wrong. Send it as 'Authorization: Bearer KEY' or 'x-api-key: KEY'."
            raise ApiError(401, message, "invalid_api_key", {"www-authenticate": "Bearer"})
        return visitor

    return identify_by_key


def _get_request_keys(request: Request) -> list[str]:
    """Return the keys in `request`. Anthropic's clients send `x-api-key`, and may send a bearer token as well."""
    keys = [request.headers.get("x-api-key", "").strip()]
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        keys.append(token.strip())
    return keys


class Authenticator:
    """Checks a request's host and origin, and identifies its visitor."""

    def __init__(self, identify: IdentifyCallback, hosts: Iterable[str]) -> None:
        if isinstance(hosts, str):
            hosts = [hosts]
        self._identify = identify
        self._is_async = inspect.iscoroutinefunction(identify)
        self._allowed_hosts = {_strip_port(host) for host in hosts}

    def check_host(self, request: Request) -> None:
        """Reject an unlisted host name. DNS rebinding needs a name, so localhost and IP addresses are safe."""
        name = _strip_port(request.headers.get("host", ""))
        if name not in self._allowed_hosts and name != "localhost" and not _is_ip_address(name):
            advice = "If it is yours, add it with --allow-host, or with hosts= in create_app."
            raise ApiError(403, f"The host name {name[:100]!r} is not allowed. {advice}", "unknown_host")

    async def authenticate_request(self, request: Request) -> Visitor:
        self.check_host(request)
        self._check_origin(request)
        if self._is_async:
            visitor = self._identify(request)
        else:
            visitor = await run_in_threadpool(self._identify, request)
        if inspect.isawaitable(visitor):
            visitor = await visitor
        if visitor is None:
            raise ApiError(401, "You are not signed in.", "not_signed_in")
        if not isinstance(visitor, Visitor):
            raise TypeError(f"identify must return a Visitor or None, got {type(visitor).__name__}.")
        return visitor

    def _check_origin(self, request: Request) -> None:
        headers = request.headers
        host = headers.get("host", "").lower()
        origin = headers.get("origin", f"//{host}").partition("//")[2].lower()
        # A proxy may rewrite Host, so an allowed name matches too. A different port is a different origin.
        is_same_origin = origin == host or origin in self._allowed_hosts
        if not is_same_origin or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise ApiError(403, "Cross-origin requests are not allowed.", "foreign_origin")


def _strip_port(host: str) -> str:
    return re.sub(r":\d+$", "", host.lower())


@functools.lru_cache(maxsize=64)
def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True
