"""The HTTP client that the search tools share: the API key, the URL, retries and error reporting."""

import asyncio
import contextlib
import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from ..errors import ConfigError, ModelError, ToolError
from ..http.retry import parse_retry_after, redact_secrets
from ..http.transport import HttpTransport, read_body

logger = logging.getLogger("callwright")

_MAX_ATTEMPTS = 3
_MAX_RATE_LIMITED_ATTEMPTS = 8
_TRANSIENT_STATUSES = (500, 502, 503, 504)
_RETRY_DELAY = 1.0  # seconds; constant, since Brave's smallest plan allows one request a second
_MAX_RETRY_DELAY = 10.0
_MAX_RESPONSE_BYTES = 4 * 2**20


@dataclass(frozen=True, slots=True)
class Service:
    name: str
    url: str
    key_variables: Sequence[str]  # environment variables, by priority


@dataclass(frozen=True, slots=True)
class SearchResponse:
    status: int
    body: str  # with the API key redacted
    retry_after: float | None


class SearchClient:
    def __init__(self, service: Service, api_key: str | None, base_url: str | None) -> None:
        self._name = service.name
        self.api_key = _resolve_api_key(service, api_key, base_url)
        self._url = _resolve_url(service, base_url)
        self._transport = HttpTransport()

    async def send_query(self, parameters: Mapping[str, object], headers: Mapping[str, str]) -> SearchResponse:
        """Send a GET request, retrying after rate limits and transient errors."""
        url = f"{self._url}?{urlencode(parameters, errors='replace')}"
        attempt_count = 0
        while True:
            attempt_count += 1
            try:
                response = await self._send_request(url, headers)
            except ModelError as error:
                if not error.retryable or attempt_count >= _MAX_ATTEMPTS:
                    raise self.report_error("could not be reached", str(error)) from None
                delay = _RETRY_DELAY
            else:
                delay = response.retry_after or _RETRY_DELAY
                if attempt_count >= _get_max_attempts(response) or delay > _MAX_RETRY_DELAY:
                    return response
            await asyncio.sleep(delay)

    async def _send_request(self, url: str, headers: Mapping[str, str]) -> SearchResponse:
        with contextlib.closing(await self._transport.send("GET", url, headers)) as response:
            body = (await read_body(response, _MAX_RESPONSE_BYTES)).decode(errors="replace")
        return SearchResponse(
            response.status, redact_secrets(body, [self.api_key]), parse_retry_after(response.headers)
        )

    def report_http_error(self, response: SearchResponse) -> ToolError:
        if response.status in (401, 403) or "TOKEN_INVALID" in response.body:
            return self.report_error("refused the API key", "Check the key.")
        if response.status in (402, 429):
            return self.report_error("is over its rate limit or quota", f"HTTP status {response.status}.")
        excerpt = " ".join(response.body.split())[:200]
        return self.report_error("could not answer", f"HTTP status {response.status}: {excerpt!r}")

    def report_error(self, summary: str, detail: str) -> ToolError:
        """Log `summary` and `detail`, and return an error that gives the model only `summary`."""
        logger.warning("%s %s. %s", self._name, summary, detail)
        return ToolError(f"{self._name} {summary}.")


def _get_max_attempts(response: SearchResponse) -> int:
    if response.status == 429 and "QUOTA" not in response.body:
        return _MAX_RATE_LIMITED_ATTEMPTS
    if response.status in _TRANSIENT_STATUSES:
        return _MAX_ATTEMPTS
    return 1


def _resolve_api_key(service: Service, api_key: str | None, base_url: str | None) -> str:
    if api_key is None and base_url is None:
        api_key = next(filter(None, map(os.environ.get, service.key_variables)), None)
    api_key = (api_key or "").strip()
    if not api_key and base_url:
        raise ConfigError(
            f"{service.name} needs a key. A key from the environment is not sent to another base_url: pass api_key=."
        )
    if not api_key:
        raise ConfigError(f"{service.name} needs a key. Set {service.key_variables[0]}, or pass api_key=.")
    if not re.fullmatch(r"[!-~]+", api_key):
        raise ConfigError(f"The key for {service.name} has whitespace or a non-ASCII character. Copy it again.")
    return api_key


def _resolve_url(service: Service, base_url: str | None) -> str:
    """Return the service's path under `base_url`, which may already end in a prefix of that path."""
    if base_url is None:
        return service.url
    base = urlsplit(base_url.rstrip("/"))
    if base.scheme not in ("http", "https") or not base.hostname or base.query:
        raise ConfigError(f"{service.name}: base_url must look like https://host, with no query.")
    path = urlsplit(service.url).path
    overlap_length = max(length for length in range(len(path) + 1) if base.path.endswith(path[:length]))
    return base.geturl() + path[overlap_length:]
