"""What a server has reported about itself, in errors or at llama.cpp's `/props` endpoint."""

import contextlib
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from ..dialects import Dialect
from ..errors import ModelError
from ..http.transport import Transport, read_body
from ..serialization.json_codec import decode_json
from .endpoint import Endpoint

_STATUS_LOADING = 503


@dataclass(slots=True)
class ServerCapabilities:
    context_window_tokens: int | None = None
    max_tool_count: int | None = None
    byte_budget: int | None = None
    """The request size that fitted after the last context overflow: the first estimate after the next one."""
    unsupported_features: frozenset[str] = frozenset()
    fallback_dialect: Dialect | None = None
    """The dialect to prompt with, set once the server has rejected or dropped native tools."""
    is_probed: bool = False
    """`/props` has been requested and has answered, so it need not be requested again."""
    is_llamacpp: bool = False

    def record_byte_budget(self, size: int) -> None:
        self.byte_budget = size

    def record_tool_limit(self, count: int) -> None:
        self.max_tool_count = count

    def record_unsupported_feature(self, feature: str) -> None:
        self.unsupported_features |= {feature}


@dataclass(frozen=True, slots=True)
class ServerProperties:
    """The fields of llama.cpp's `/props` response that affect requests."""

    model_alias: str
    chat_template: str
    supports_tools: bool  # the template renders both the declarations and the history's calls
    context_window_tokens: int | None


async def probe_server(
    transport: Transport, endpoint: Endpoint, model_name: str, capabilities: ServerCapabilities
) -> ServerProperties | None:
    """Request `/props` and record the outcome in `capabilities`. Return None unless the server is llama.cpp."""
    url = endpoint.base_url.removesuffix("/v1") + "/props"
    try:
        fields = await _fetch_properties(transport, endpoint, url, capabilities)
        if fields.get("role") == "router":  # it serves several models, each with its own template
            capabilities.is_probed = False
            url += "?" + urlencode({"model": model_name})
            fields = await _fetch_properties(transport, endpoint, url, capabilities)
        properties = _parse_properties(fields)
    except ModelError, ValueError, KeyError, TypeError, AttributeError:
        return None
    capabilities.is_llamacpp = True
    capabilities.context_window_tokens = capabilities.context_window_tokens or properties.context_window_tokens
    return properties


async def _fetch_properties(
    transport: Transport, endpoint: Endpoint, url: str, capabilities: ServerCapabilities
) -> Any:
    with contextlib.closing(await transport.send("GET", url, await endpoint.get_headers())) as response:
        body = await read_body(response)
    capabilities.is_probed = response.status != _STATUS_LOADING
    return decode_json(body)


def _parse_properties(fields: dict[str, Any]) -> ServerProperties:
    template = fields["chat_template"]
    features = fields.get("chat_template_caps", {})
    declares_tools = features.get("supports_tools", "tools" in template)
    return ServerProperties(
        model_alias=fields.get("model_alias", ""),
        chat_template=template,
        supports_tools=declares_tools and features.get("supports_tool_calls", True),
        context_window_tokens=fields.get("default_generation_settings", {}).get("n_ctx"),
    )
