"""Mapping error responses to exceptions."""

import pytest

from callwright import errors
from callwright.models.error_mapping import map_http_error
from callwright.models.error_policy import is_tools_rejection


@pytest.mark.parametrize(
    ("status", "body", "error_class", "retryable"),
    [
        (429, {"error": {"code": "rate_limit_exceeded"}}, errors.RateLimitError, True),
        (429, {"error": {"type": "insufficient_quota"}}, errors.QuotaError, False),
        (429, {"error": {"code": "credit_balance_exhausted"}}, errors.QuotaError, False),
        (429, {"error": {"code": "project_spend_limit_exceeded"}}, errors.QuotaError, False),
        (429, {"error": {"code": "organization_usage_limit_exceeded"}}, errors.QuotaError, False),
        (429, {"error": {"code": "billing_hard_limit_reached"}}, errors.QuotaError, False),
        (429, [{"error": {"details": [{"quotaId": "RequestsPerDayPerProject"}]}}], errors.QuotaError, False),
        (402, "Insufficient Balance", errors.QuotaError, False),
        (400, [{"error": {"code": 400, "message": "API key not valid."}}], errors.AuthError, False),
        (400, {"error": {"code": "context_length_exceeded"}}, errors.ContextOverflowError, False),
        (400, {"error": {"message": "prompt is too long"}}, errors.ContextOverflowError, False),
        (413, {"error": {"code": "rate_limit_exceeded"}}, errors.ContextOverflowError, False),
        (400, {"error": {"code": "model_decommissioned"}}, errors.ModelError, False),
        (400, {"error": {"code": "tool_use_failed", "failed_generation": "rate_limit"}}, errors.ModelError, True),
        (422, {"detail": None}, errors.ModelError, False),
        (200, {"error": {"code": 429}}, errors.RateLimitError, True),
        (200, {"error": {"code": 400}}, errors.ModelError, False),
        (200, {"error": "upstream closed"}, errors.ModelError, True),
        *[(status, "<html>", errors.ModelError, True) for status in (408, 409, 498, 500, 503, 529)],
    ],
)
def test_map_http_error_status_and_body_select_class_and_retryability(status, body, error_class, retryable):
    error = map_http_error(status, body)
    assert (type(error), error.retryable, is_tools_rejection(error)) == (error_class, retryable, False)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "the prompt is longer than the context length"),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 4096."),
        (400, "The input (8800 tokens) is longer than the model's context length (4000 tokens)."),
        (400, "This model's maximum prompt length is 131072 but the request contains 140000 tokens."),
        (400, "Input is too long for requested model."),
        (400, "prompt tokens (300000) exceed model maximum (278528)"),
        (429, "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000."),
    ],
)
def test_map_http_error_overflow_wording_is_context_overflow(status, message):
    error = map_http_error(status, {"error": {"message": message}})
    assert (type(error), error.retryable) == (errors.ContextOverflowError, False)


@pytest.mark.parametrize(
    ("delay", "headers", "expected"),
    [("5s", {}, 5), ("0.25s", {}, 0.25), ("5s", {"retry-after": "0"}, 0), ("x", {}, None)],
)
def test_map_http_error_retry_delay_applies_without_header(delay, headers, expected):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    assert map_http_error(429, [{"error": {"code": 429, "details": details}}], headers).retry_after == expected


def test_map_http_error_moderation_403_is_content_filter():
    metadata = {"reasons": ["violence"], "flagged_input": "my credit balance"}
    error = map_http_error(403, {"error": {"code": 403, "message": "Your input was flagged", "metadata": metadata}})
    assert (type(error), error.details["metadata"]) == (errors.ContentFilterError, metadata)
