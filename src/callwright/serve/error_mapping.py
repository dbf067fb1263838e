"""Maps each exception to an HTTP status and an error body."""

import logging
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from .. import errors
from .responses import create_json_response, encode_server_event

logger = logging.getLogger("callwright")

SUPPORTED_ROUTES = "This server supports POST /v1/chat/completions, /v1/responses and /v1/messages, and GET /v1/models."

# The first matching row applies. An upstream authentication failure is a 502, because the client did not cause it.
_STATUS_BY_ERROR: tuple[tuple[type[Exception], int, str], ...] = (
    (errors.ContextOverflowError, 400, "context_length_exceeded"),
    (errors.ContentFilterError, 400, "content_filter"),
    (errors.QuotaError, 429, "insufficient_quota"),
    (errors.RateLimitError, 429, "rate_limit_exceeded"),
    (errors.ModelError, 502, "model_error"),
    (errors.UnsourcedError, 502, "unsourced_answer"),
    (errors.BudgetError, 502, "token_budget_exceeded"),
    (errors.RunTimeoutError, 504, "timeout"),
    (errors.OwnerError, 404, "not_found"),
    (errors.ConflictError, 409, "conflict"),
    (errors.ConfigError, 400, "invalid_request"),
)
_TYPE_BY_STATUS = frozendict({401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"})


class ApiError(Exception):
    """An error whose message is safe to send to the client."""

    def __init__(
        self, status: int, message: str, code: str = "invalid_request", headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = dict(headers or {})

    def disable_retry(self) -> None:
        """Set the header that stops OpenAI's and Anthropic's clients from retrying."""
        self.headers["x-should-retry"] = "false"

    def to_dict(self) -> dict[str, Any]:
        error_type = _TYPE_BY_STATUS.get(self.status, "invalid_request_error")
        if self.status >= 500:
            error_type = "server_error"
        return {"error": {"message": str(self), "type": error_type, "param": None, "code": self.code}}

    def to_response(self) -> Response:
        return create_json_response(self.to_dict(), self.status, self.headers)


class ErrorEncoder:
    """Encodes errors for OpenAI's Chat Completions protocol. The other protocols override what differs."""

    def encode_error(self, error: ApiError) -> dict[str, Any]:
        return error.to_dict()

    def encode_stream_error(self, error: ApiError) -> str:
        """Return the server-sent events that end a failed stream."""
        return encode_server_event(self.encode_error(error))

    def create_error_response(self, error: ApiError) -> Response:
        return create_json_response(self.encode_error(error), error.status, error.headers)


def map_exception(error: Exception) -> ApiError:
    """Return the client's view of `error`. An unexpected exception is logged, and its text is withheld."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, HTTPException):
        return ApiError(error.status_code, f"{error.detail}. {SUPPORTED_ROUTES}", headers=error.headers)
    if isinstance(error, RecursionError):
        return ApiError(400, "A schema or an argument in the request is nested too deeply.")
    if isinstance(error, errors.AnswerError):  # its message is written for the model, and may quote the draft
        error = errors.ReplyError("The model gave no answer that passes the server's validation.")
    for error_class, status, code in _STATUS_BY_ERROR:
        if isinstance(error, error_class):
            return _map_library_error(error, status, code)
    logger.error("A request failed.", exc_info=error)
    return ApiError(500, "Internal server error. The server's log has the cause.", "server_error")


def _map_library_error(error: Exception, status: int, code: str) -> ApiError:
    if status == 502 and isinstance(error, errors.ModelError) and error.status in (400, 422):
        status = 400
    api_error = ApiError(status, str(error), code)
    retry_after = getattr(error, "retry_after", None)
    if retry_after is not None:
        api_error.headers["retry-after"] = str(round(retry_after))
    if not getattr(error, "retryable", isinstance(error, errors.ConflictError)):
        api_error.disable_retry()
    return api_error
