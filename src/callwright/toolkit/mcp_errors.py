"""What a failed MCP request implies: the tool did not run, it raised an exception, or its outcome is unknown."""

from collections.abc import Sequence

from ..errors import ToolError, require_extra
from .mcp_endpoints import NO_RESPONSE

with require_extra("mcp"):
    import httpx2
    import mcp
    from mcp import types
    from mcp.client.oauth import OAuthError

_NOT_EXECUTED_CODES = (
    types.INVALID_PARAMS,
    types.METHOD_NOT_FOUND,
    types.HEADER_MISMATCH,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.UNSUPPORTED_PROTOCOL_VERSION,
    types.URL_ELICITATION_REQUIRED,
)
_HANDLER_ERROR_CODES = (types.INTERNAL_ERROR, 0)  # the SDK uses 0 before protocol version 2026-07-28
_NOT_EXECUTED_STATUSES = (307, 308, 401, 403, 404, 413, 429)


class NotConnectedError(Exception):
    """No session could be established, so the request was not sent."""


class RemoteToolError(ValueError):
    """The server reported that the tool raised an exception, which may be an error in its input.

    As for a local tool's ValueError, the outcome is unknown, and a call with other arguments may be confirmed.
    """


def classify_call_error(error: Exception, statuses: Sequence[int], server_name: str) -> Exception:
    """Return the exception to raise for `error`. `statuses` has the HTTP status of each attempt to send the call."""
    if isinstance(error, mcp.MCPError) and error.code in _NOT_EXECUTED_CODES:
        return ToolError(error.message)
    accepted_statuses = [status for status in statuses if status not in _NOT_EXECUTED_STATUSES]
    if statuses and not accepted_statuses:
        return ToolError(f"The tool's server refused the call with HTTP status {statuses[-1]}, so it did not run.")
    if isinstance(error, OAuthError) and not accepted_statuses:
        return ToolError("Authorization with the tool's server failed, so the call did not run.")
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout) and accepted_statuses == [NO_RESPONSE]:
        return ToolError("The tool's server is not connected.")
    message = f"The MCP server {server_name} failed: {describe_error(error, statuses)}"
    # The SDK also uses INTERNAL_ERROR for a proxy's 5xx, after which the tool may still be running.
    if getattr(error, "code", None) in _HANDLER_ERROR_CODES and set(accepted_statuses) <= {200}:
        return RemoteToolError(message)
    return RuntimeError(message)


def describe_error(error: BaseException, statuses: Sequence[int] = ()) -> str:
    """Return the root cause of `error` without the URL, which may hold a key."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, NotConnectedError):
        return str(error)
    if isinstance(error, httpx2.HTTPStatusError):
        statuses = [error.response.status_code]
    if statuses and statuses[-1] >= 400:
        return f"HTTP status {statuses[-1]}"
    if str(error):
        return repr(str(error)[:300])
    return type(error).__name__
