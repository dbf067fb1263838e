"""What HTTP retry loops share: backoff, the Retry-After header, and the removal of secrets from errors."""

import random
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any
lazy from email.utils import mktime_tz, parsedate_tz

INITIAL_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 8.0
_MAX_EXPONENT = 64  # far past the maximum backoff, and short of a float overflow
_MIN_SECRET_LENGTH = 4  # a shorter one would match ordinary words


def compute_backoff(retry_count: int) -> float:
    """Return the delay in seconds after `retry_count` earlier retries: exponential, with up to 25% jitter."""
    delay = INITIAL_BACKOFF_SECONDS * 2.0 ** min(retry_count, _MAX_EXPONENT)
    return min(delay, MAX_BACKOFF_SECONDS) * random.uniform(0.75, 1)


def parse_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the delay in seconds that the response headers request, or None if they have no valid one."""
    for name, units_per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d*)?", headers.get(name, "").strip()):
            return float(headers[name]) / units_per_second
    date = parsedate_tz(headers.get("retry-after", ""))
    if date is None or not 0 < date[0] < 10_000:
        return None
    return max(0.0, mktime_tz(date) - time.time())


def redact_secrets(value: Any, secrets: Iterable[str]) -> Any:
    """Return `value`, a string or JSON data, with each secret replaced by "[key]".

    Servers quote keys in their errors. A quoted URL may have any character of a key percent-encoded.
    """
    long_secrets = [secret for secret in secrets if len(secret) >= _MIN_SECRET_LENGTH]
    if not long_secrets:
        return value
    long_secrets.sort(key=len, reverse=True)  # one secret may be a prefix of another
    return _replace_matches(value, re.compile("|".join(map(_build_secret_pattern, long_secrets))))


def _build_secret_pattern(secret: str) -> str:
    return "".join(f"(?:{re.escape(character)}|%(?i:{ord(character):02x}))" for character in secret)


def _replace_matches(value: Any, pattern: re.Pattern[str]) -> Any:
    match value:
        case str():
            return pattern.sub("[key]", value)
        case list():
            return [_replace_matches(item, pattern) for item in value]
        case dict():
            return {key: _replace_matches(item, pattern) for key, item in value.items()}
        case _:
            return value
