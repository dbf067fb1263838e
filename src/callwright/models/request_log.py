"""The DEBUG log of each request."""

import logging
import re

from ..http.retry import redact_secrets
from .endpoint import Endpoint

logger = logging.getLogger("callwright")

# A data URL, or the `data` field of a content block. Inside a JSON string, its quotes would be escaped.
_FILE_CONTENT_PATTERN = r'(;base64,|"data":")([A-Za-z0-9+/=]{12,})'


def log_request(model_label: str, endpoint: Endpoint, body: bytes) -> None:
    """Log `body` without keys and file contents. The headers and the URL's query are never logged."""
    if not logger.isEnabledFor(logging.DEBUG):
        return
    text = re.sub(_FILE_CONTENT_PATTERN, _omit_content, body.decode(errors="replace"))
    url = endpoint.url.partition("?")[0]
    logger.debug("Request to %s at %s: %s", model_label, *redact_secrets([url, text], endpoint.secrets))


def _omit_content(match: re.Match[str]) -> str:
    return f"{match[1]}[{len(match[2])} characters]"
