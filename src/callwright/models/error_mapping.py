"""Map a server's error response, in any provider's format, to an exception that names the fix."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..errors import (
    AuthError,
    ContentFilterError,
    ContextOverflowError,
    ModelError,
    QuotaError,
    RateLimitError,
    TransportError,
)
from ..http.retry import parse_retry_after

_MAX_MESSAGE_LENGTH = 600
_TRANSIENT_STATUSES = (408, 409, 498)
_INVALID_REQUEST_PATTERN = r"invalid_(request|prompt)"
_FILE_REJECTION_STATUSES = (400, 404, 415, 422, 500)  # llama.cpp answers 500 for a model without vision
_FILE_REJECTION_PATTERN = r"(?i)image|\bvision|multi-?modal|\bpdf\b|\bfile\b|input_file|content\S* must be a string"


class _ErrorRule(NamedTuple):
    error_class: type[ModelError]
    statuses: tuple[int, ...]
    pattern: str
    advice: str


# The first rule that matches the status or the serialized error applies.
_RULES = (
    # First, because OpenRouter's `flagged_input` quotes the prompt, which must not select another rule.
    _ErrorRule(
        ContentFilterError,
        (),
        r'"code": "(content_filter|\w+_policy(_violation)?)"|ResponsibleAIPolicyViolation|"flagged_input":',
        "The provider's content filter blocked the prompt; `.details` has its verdict.",
    ),
    _ErrorRule(
        QuotaError,
        (402,),
        r"insufficient_quota|credit.balance|(spend|usage|hard)_limit_(exceeded|reached)|billing_error|PerDay",
        "The account is out of credit or quota, so it was not retried. Check its billing.",
    ),
    _ErrorRule(TransportError, (), r'"code": "broken_event"', "Try again."),
    _ErrorRule(
        ContextOverflowError,
        (413,),
        r"context_length_exceeded|maximum context length|reduce the length of the messages|prompt is too long"
        r"|exceed_context_size|exceeds the (available )?context|exceeds the maximum number of tokens"
        r"|exceed context limit|longer than the (model's |maximum )?(context|model) length|maximum prompt length is"
        r"|[Ii]nput is too long|exceeds? model maximum|Request too large for .{1,200} tokens per min",
        "Shorten the message or the tool results, or use a model with a larger window.",
    ),
    _ErrorRule(RateLimitError, (429,), r"rate_limit", "Send fewer requests, or raise retries=."),
    _ErrorRule(
        AuthError,
        (401, 403),
        r"(authentication|permission)_error|API key not valid|valid API key",
        "Check the key. A key from the environment is not sent to another base_url: pass api_key= there.",
    ),
    _ErrorRule(
        ModelError,
        (404,),
        r"model_not_found|model_decommissioned|DeploymentNotFound|not_found_error",
        "Check the model's name and the base URL, which usually ends in /v1.",
    ),
)
_DEFAULT_RULE = _ErrorRule(ModelError, (), "", "")


def map_http_error(status: int, body: Any, headers: Mapping[str, str] = frozendict()) -> ModelError:
    """Return the exception for an error `body`. With status 200, a numeric code in the body is the status."""
    details = _extract_details(body)
    if status == 200 and re.fullmatch("[45][0-9][0-9]", str(details.get("code"))):
        status = int(details["code"])
    # `failed_generation` is the model's output, which must not select a rule.
    serialized = json.dumps({key: value for key, value in details.items() if key != "failed_generation"}, default=str)
    rule = _find_rule(status, serialized)
    retryable = _is_transient(rule, status, serialized) or details.get("code") == "tool_use_failed"
    if headers.get("x-should-retry") in ("true", "false") and rule.error_class is not QuotaError:
        retryable = headers["x-should-retry"] == "true"
    advice = rule.advice
    if 300 <= status < 400:
        advice = "Redirects are not followed: put the final address in base_url."
    retry_after = parse_retry_after(headers)
    if retry_after is None:
        retry_after = _parse_retry_delay(serialized)
    summary = _truncate_message(str(details.get("message") or details.get("detail") or serialized))
    return rule.error_class(
        f"The model's server answered {status}: {summary.rstrip('.')}. {advice}".strip(),
        status=status,
        details=details,
        retryable=retryable,
        retry_after=retry_after,
    )


def create_content_filter_error(verdict: Any) -> ContentFilterError:
    message = "The provider's content filter blocked the reply; `.details` has its verdict."
    return ContentFilterError(message, details=verdict)


def explain_file_rejection(error: ModelError, model_label: str) -> None:
    """If `error`, for a request with files, is about those files, make it name the fix, and never retry it."""
    if type(error) is not ModelError or error.status not in _FILE_REJECTION_STATUSES:
        return
    reason = get_server_message(error)
    if not re.search(_FILE_REJECTION_PATTERN, reason) or (error.status == 500 and "support" not in reason):
        return
    error.retryable = False
    error.args = (
        f"{model_label} rejected an image or a PDF in the conversation: {_truncate_message(reason).rstrip('.')}. "
        "Use a model that accepts this type of file, or leave the file out.",
    )


def get_server_message(error: ModelError) -> str:
    """Return the server's own text, without the advice that `map_http_error` adds."""
    return str(error.details.get("message") or error.details.get("detail") or "")


def _parse_retry_delay(serialized: str) -> float | None:
    """Return the seconds in Google's `RetryInfo`, which Gemini sends instead of a Retry-After header."""
    match = re.search(r'"retryDelay": "([0-9]+(?:\.[0-9]+)?)s"', serialized)
    return float(match[1]) if match else None


def _extract_details(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    if isinstance(body, dict):
        return body
    return {"message": str(body or "no reason given")}


def _find_rule(status: int, serialized: str) -> _ErrorRule:
    matches = (rule for rule in _RULES if status in rule.statuses or re.search(rule.pattern, serialized))
    return next(matches, _DEFAULT_RULE)


def _is_transient(rule: _ErrorRule, status: int, serialized: str) -> bool:
    if rule is not _DEFAULT_RULE:
        return rule.error_class in (RateLimitError, TransportError)
    if status == 200:
        return not re.search(_INVALID_REQUEST_PATTERN, serialized)
    return status in _TRANSIENT_STATUSES or status >= 500


def _truncate_message(message: str) -> str:
    """Truncate at a space, because part of a key could no longer be found and redacted."""
    message = " ".join(message.split())
    if len(message) <= _MAX_MESSAGE_LENGTH:
        return message
    return message[:_MAX_MESSAGE_LENGTH].rpartition(" ")[0] + " …"
