"""Read the token counts of a response. A missing or invalid count is 0, and never fails the response."""

from typing import Any

from ...usage import Usage


def get_token_count(usage: Any, *path: str) -> int:
    """Return the count at `path` in `usage`."""
    value = usage
    for key in path:
        if type(value) is not dict:
            return 0
        value = value.get(key)
    if type(value) in (int, float) and 0 < value < 2**53:
        return int(value)
    return 0


def parse_openai_usage(usage: Any, input_name: str, output_name: str) -> Usage:
    """Parse the usage of Chat Completions or Responses, which differ in the names of their two main counts."""
    input_tokens = get_token_count(usage, input_name)
    visible_tokens = get_token_count(usage, output_name)
    reasoning_tokens = _find_count(usage, f"{output_name}_details", "reasoning_tokens")
    # Some servers leave reasoning out of the output count. It then shows in the total, or exceeds that count.
    hidden_tokens = max(get_token_count(usage, "total_tokens") - input_tokens - visible_tokens, 0)
    if reasoning_tokens > visible_tokens + hidden_tokens:
        hidden_tokens = reasoning_tokens
    input_details = f"{input_name}_details"
    return Usage(
        input_tokens=input_tokens,
        output_tokens=visible_tokens + hidden_tokens,
        cached_tokens=_find_count(usage, input_details, "cached_tokens", "prompt_cache_hit_tokens"),
        reasoning_tokens=reasoning_tokens or hidden_tokens,
        requests=1,
        cache_write_tokens=_find_count(usage, input_details, "cache_write_tokens", "cache_creation_input_tokens"),
    )


def _find_count(usage: Any, details_name: str, name: str, alternative_name: str = "") -> int:
    """Return the count `name` from the details object, or else from the top level, where some servers put it."""
    if type(usage) is not dict or not (details_name in usage or name in usage or alternative_name in usage):
        return 0
    return (
        get_token_count(usage, details_name, name)
        or get_token_count(usage, name)
        or get_token_count(usage, alternative_name)
    )
