"""Backoff, Retry-After parsing and secret redaction."""

import time
from email.utils import formatdate
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.http.retry import compute_backoff, parse_retry_after, redact_secrets


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": " 0.5 "}, 0.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        *[({"retry-after": value}, None) for value in ("soon", "-1", "nan", "", "1 Jan 99999 00:00:00 GMT")],
    ],
)
def test_parse_retry_after_header_returns_seconds(headers, seconds):
    assert parse_retry_after(headers) == seconds


def test_parse_retry_after_future_date_returns_remaining_seconds():
    assert 60 < parse_retry_after({"retry-after": formatdate(time.time() + 90, usegmt=True)}) <= 90


@pytest.mark.parametrize(("retry_count", "maximum"), [(0, 0.5), (1, 1), (4, 8), (50, 8), (5000, 8)])
def test_compute_backoff_doubles_up_to_the_maximum(monkeypatch, retry_count, maximum):
    monkeypatch.setattr("callwright.http.retry.INITIAL_BACKOFF_SECONDS", 0.5)
    assert 0.75 * maximum <= compute_backoff(retry_count) <= maximum


@given(st.text())
def test_parse_retry_after_any_text_returns_none_or_nonnegative(value):
    seconds = parse_retry_after({"retry-after": value})
    assert seconds is None or seconds >= 0


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=4), st.booleans())
def test_redact_secrets_plain_or_percent_encoded_is_replaced(secret, is_encoded):
    quoted = quote(secret, safe="") if is_encoded else secret
    redacted = redact_secrets({"error": [f"bad {quoted} ", 1]}, [secret])
    assert redacted["error"][0].startswith("bad [key]")
    assert redacted["error"][1] == 1


def test_redact_secrets_overlapping_and_short_secrets_leave_only_ordinary_text():
    assert redact_secrets("a key: sk-1-long", ["sk-1", "sk-1-long", "a", ""]) == "a key: [key]"
