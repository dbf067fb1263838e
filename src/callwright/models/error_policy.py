"""Decide what follows a failed request: a retry, a downgraded request, or the error."""

import re
from collections.abc import Container
from dataclasses import dataclass

from ..errors import ModelError, QuotaError, RateLimitError, TransportError
from ..http.retry import compute_backoff
from .error_mapping import get_server_message

NATIVE_TOOLS = "native_tools"
OPAQUE_STATE = "state"
FORCED_TOOL_CHOICE = "forcing"

MAX_RETRY_DELAY_SECONDS = 120.0
_REJECTION_STATUSES = (400, 404, 422)
# The optional features of a request, each with the error text that rejects it. The first match applies.
_FEATURE_PATTERNS = {
    OPAQUE_STATE: r"invalid_encrypted_content|Item\b.{0,80}\brs_|`?signature`? in `?thinking|thinking`? block",
    FORCED_TOOL_CHOICE: r"tool.choice|forced tool",
    "strict": r"\bstrict\b|invalid_function_parameters|Invalid schema for function|compiled grammar|too complex",
    "stream_options": r"stream_options",
    "cache_control": r"cache_control",
    "prompt_cache_key": r"prompt_cache_key",
}
_TOOLS_REJECTED_PATTERN = (
    r"(?i)(not|n't|no) (currently )?support\w*( for| the)? ['\"`]?(tool|function)(s|[ _-](call|use))"
    r"|\b(tools?|tool[ _](use|call\w*)|function[ _]call\w*)['\"`]? (param\w* )?(is |are )?(not |un)(supported|enabled)"
    r"|enable-auto-tool-choice|--jinja|No endpoints found that support tool"
    r"|(unknown|unrecognized|unsupported|unexpected) (\w+ ){0,3}\w+:? ['\"`]?tools\b(?!\[|\.\w)"
)
# These errors reject one way of using tools, not tools as such.
_TOOL_OPTION_PATTERN = r"(?i)/v1/responses|parallel|strict"
# For each protocol that has an alternative, the error text that rejects the protocol itself.
_API_REJECTION_PATTERNS = {
    "chat": r"(?i)v1/responses|Responses API|chatCompletion operation does not work",
    "responses": r"(?i)v1/chat/completions|responses operation does not work|Responses API is enabled only"
    r"|(not support\w*|unsupported)( \w+){0,3} ['\"`]?(Responses API|/v1/responses)"
    r"|Responses API is not (supported|enabled|available)|API version not supported",
}
_MISSING_ROUTE_STATUSES = (404, 405, 501)
_MISSING_RESOURCE_PATTERN = r"(?i)model|deployment|\bitem\b|No endpoints"  # the route exists


@dataclass(frozen=True, slots=True)
class Retry:
    """Send the same request again after `delay` seconds."""

    delay: float


@dataclass(frozen=True, slots=True)
class Downgrade:
    """Send the request again at once, without `feature`."""

    feature: str


@dataclass(frozen=True, slots=True)
class Raise:
    """Propagate the error."""


class ToolsDroppedError(ModelError):
    """The server accepted a request, but its chat template left the tools out of the prompt."""


def classify_error(
    error: ModelError,
    optional_features: Container[str],
    retry_count: int,
    max_retries: int,
    max_delay: float = MAX_RETRY_DELAY_SECONDS,
) -> Retry | Downgrade | Raise:
    """`optional_features` are those that the failed request used and can be sent without."""
    if isinstance(error, ToolsDroppedError) or (NATIVE_TOOLS in optional_features and is_tools_rejection(error)):
        return Downgrade(NATIVE_TOOLS)
    if error.retryable and retry_count < max_retries:
        delay = error.retry_after
        if delay is None:
            delay = compute_backoff(retry_count)
        if delay <= max_delay:
            return Retry(delay)
    if feature := _find_rejected_feature(error, optional_features):
        return Downgrade(feature)
    return Raise()


def is_unavailable(error: ModelError) -> bool:
    """Whether `error` is an outage, a rate limit or a spent quota, so that another model may answer."""
    if error.retryable or isinstance(error, RateLimitError | QuotaError | TransportError):
        return True
    return error.status is not None and (error.status == 429 or error.status >= 500)


def is_api_rejection(error: ModelError, api: str) -> bool:
    """Whether the server lacks `api`, or needs the other one of Chat and Responses for this request."""
    if type(error) is not ModelError or api not in _API_REJECTION_PATTERNS:
        return False
    message = get_server_message(error)
    if error.status in _MISSING_ROUTE_STATUSES:
        if not re.search(_MISSING_RESOURCE_PATTERN, f"{message} {error.details.get('code')}"):
            return True
    elif error.status not in _REJECTION_STATUSES:
        return False
    return bool(re.search(_API_REJECTION_PATTERNS[api], message))


def is_tools_rejection(error: ModelError) -> bool:
    """Whether the server reported that it does not accept `tools` at all."""
    if error.details.get("code") == "tool_use_failed" or re.search(_TOOL_OPTION_PATTERN, str(error)):
        return False
    match error.details.get("detail"):
        case list(validation_errors) if any(map(_is_tools_validation_error, validation_errors)):
            return True
    return bool(re.search(_TOOLS_REJECTED_PATTERN, str(error)))


def _is_tools_validation_error(item: object) -> bool:
    """Whether `item` is a pydantic validation error for the `tools` field."""
    return isinstance(item, dict) and item.get("loc") in (["tools"], ["body", "tools"])


def _find_rejected_feature(error: ModelError, features: Container[str]) -> str | None:
    if type(error) is not ModelError or error.status not in _REJECTION_STATUSES or "failed_generation" in error.details:
        return None
    text = f"{error} {error.details.get('code')}"
    for feature, pattern in _FEATURE_PATTERNS.items():
        if feature in features and re.search(pattern, text):
            return feature
    return None
