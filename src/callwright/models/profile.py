"""Every difference between providers is a field of their profile. No module tests a provider's name."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, eq=False)
class ProviderProfile:
    """The defaults describe a hosted server that follows OpenAI's Chat Completions protocol."""

    name: str

    # Address and authentication
    base_url: str = ""
    url_variable: str = ""
    """The environment variable that overrides `base_url`."""
    url_parameters: frozendict[str, tuple[str, ...]] = frozendict()
    """For each placeholder in its URLs, the environment variables that hold the value, by priority."""
    base_paths: frozendict[str, str] = frozendict()
    """For each protocol, the path to add to a base URL that has none."""
    url_style: Literal["plain", "azure", "vertex", "ollama"] = "plain"
    """The rules by which `urls.py` completes its addresses."""
    key_variables: tuple[str, ...] = ()
    """The environment variables that hold a key, by priority. One ending in `_TOKEN` holds a bearer token."""
    host_pattern: str = ""
    """Matches the provider's hosts, where each customer has their own."""
    api_key_header: str = ""
    """The header for an API key, where the protocol would send a bearer token."""
    requires_bearer_token: bool = False
    """Its key is a bearer token, even where the protocol has a header for API keys."""
    is_self_hosted: bool = False
    """It needs no key, and may run on any host."""
    api: str = "chat"
    """The default protocol."""
    telemetry_alias: str = ""
    """Its name in OpenTelemetry's GenAI conventions, where that differs from `name`."""

    # Request fields
    max_tokens_field: str = "max_tokens"
    seed_field: str = "seed"
    unsupported_settings: frozenset[str] = frozenset()
    """The settings that it rejects or ignores on Chat Completions."""
    supports_cache_key: bool = False
    """It takes `prompt_cache_key` on OpenAI's protocols."""
    supports_stream_options: bool = True
    requires_leading_system_messages: bool = False
    """It rejects a system message that follows an assistant or tool message."""

    # Files on Chat Completions
    supports_image_urls: bool = True
    """If False, it takes an image only as a `data:` URL."""
    pdf_part_type: Literal["file", "document_url"] | None = "file"
    """The type of a PDF's content part, or None if it takes no PDF."""

    # Tools
    max_tool_count: int | None = None
    call_id_pattern: str = r"[!-~]{1,40}"
    supports_tool_choice: bool = True
    supports_named_tool_choice: bool = True
    """If False, a tool is forced by declaring only that tool, with `tool_choice="required"`."""
    requires_parallel_calls_opt_in: bool = False
    """Some builds make one call per response unless `parallel_tool_calls` is sent."""
    supports_strict_tools: bool = False
    requires_inlined_refs: bool = False
    """It drops `$ref` from tool schemas."""

    # Opaque state
    round_trip_fields: tuple[str, ...] = ()
    """The opaque fields of messages and calls that it accepts back."""
    required_call_message_fields: frozendict[str, Any] = frozendict()
    """Defaults for fields that an assistant message with tool calls must have."""
    required_first_call_fields: frozendict[str, Any] = frozendict()
    """Defaults for fields that the first tool call of a message must have."""

    # Chat templates and prompted dialects
    uses_chat_template: bool = True
    """Markers in message text may be tokenized as control tokens, so they must be escaped."""
    supports_preserved_tokens: bool = False
    """It keeps the special tokens listed in `preserved_tokens` in its output."""
    supports_special_token_flags: bool = False
    """It takes `skip_special_tokens` and `add_special_tokens`, both of which default to true."""
    adds_bos_token: bool = False
    """It always prepends the BOS token to a raw prompt."""
    has_props_endpoint: bool = False
    """It reports its chat template and context size at `/props`."""
    grammar_api: Literal["llamacpp", "vllm"] | None = None
    """The request fields with which it takes a grammar and a prefilled response."""

    # Responses
    reports_timings: bool = False
    """Its responses have `timings`, which otherwise identifies llama.cpp."""
    filters_after_stream: bool = False
    """Its content filter can block a response after the calls have been streamed."""

    @property
    def telemetry_name(self) -> str:
        return self.telemetry_alias or self.name
