"""The profile of each provider, and how a model's name or address selects one."""

import re
from copy import replace

from ..errors import ConfigError
from .profile import ProviderProfile as ProviderProfile
from .urls import is_dated_deployment, is_provider_host, parse_base_url

CALL_SIGNATURES = ("extra_content", "thought_signature", "provider_specific_fields")
THINKING_PARTS = "thinking_parts"  # the round-trip field for reasoning that arrives as parts of `content`
_ANTHROPIC_ONLY_SETTINGS = frozenset({"top_k", "thinking", "cache_control"})
_LEGACY_LIMIT_ONLY = frozenset({"max_completion_tokens"})
_MESSAGES_PATHS = frozendict(anthropic="/anthropic/v1")
# Not all of azure.com: anyone can rent a machine under cloudapp.azure.com.
_AZURE_HOSTS = r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)"

ANY_SERVER = ProviderProfile(
    "custom",
    is_self_hosted=True,
    round_trip_fields=(
        "reasoning",
        "reasoning_content",
        "reasoning_details",
        "thinking_blocks",
        "reasoning_opaque",
        THINKING_PARTS,
        *CALL_SIGNATURES,
    ),
)
LLAMACPP = ProviderProfile(
    "llamacpp",
    base_url="http://127.0.0.1:9931/v1",
    key_variables=("LLAMA_API_KEY",),
    is_self_hosted=True,
    supports_named_tool_choice=False,
    requires_parallel_calls_opt_in=True,
    round_trip_fields=("reasoning_content",),
    supports_preserved_tokens=True,
    adds_bos_token=True,
    has_props_endpoint=True,
    grammar_api="llamacpp",
)
_OPENAI = ProviderProfile(
    "openai",
    base_url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    api="responses",
    max_tokens_field="max_completion_tokens",
    unsupported_settings=_ANTHROPIC_ONLY_SETTINGS,
    supports_cache_key=True,
    max_tool_count=128,
    supports_strict_tools=True,
    uses_chat_template=False,
)
_ANTHROPIC = ProviderProfile(
    "anthropic",
    base_url="https://api.anthropic.com/v1",
    url_variable="ANTHROPIC_BASE_URL",
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    api="anthropic",
    supports_strict_tools=True,
    uses_chat_template=False,
)
_GEMINI = ProviderProfile(
    "gemini",
    base_url="https://generativelanguage.googleapis.com/v1beta/openai",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    telemetry_alias="gcp.gemini",
    unsupported_settings=frozenset({"store"}),
    supports_stream_options=False,
    requires_inlined_refs=True,
    round_trip_fields=("extra_content",),
    # The documented placeholder signature for calls that another model made.
    required_first_call_fields=frozendict(
        extra_content={"google": {"thought_signature": "skip_thought_signature_validator"}}
    ),
    uses_chat_template=False,
)
_OLLAMA = ProviderProfile(
    "ollama",
    base_url="http://localhost:11434/v1",
    url_variable="OLLAMA_HOST",
    url_style="ollama",
    key_variables=("OLLAMA_API_KEY",),
    host_pattern=r"ollama\.com",
    is_self_hosted=True,
    unsupported_settings=_LEGACY_LIMIT_ONLY,
    supports_image_urls=False,
    pdf_part_type=None,
    supports_tool_choice=False,
    supports_named_tool_choice=False,
    requires_inlined_refs=True,
    round_trip_fields=("reasoning",),
    reports_timings=True,
)
_PROFILES = (
    _OPENAI,
    replace(
        _OPENAI,
        name="azure",
        base_url="",
        url_variable="AZURE_OPENAI_ENDPOINT",
        key_variables=("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"),
        host_pattern=_AZURE_HOSTS,
        api_key_header="api-key",
        base_paths=_MESSAGES_PATHS,
        url_style="azure",
        telemetry_alias="azure.ai.openai",
        pdf_part_type=None,
        filters_after_stream=True,
    ),
    _ANTHROPIC,
    replace(
        _ANTHROPIC,
        name="foundry",
        base_url="https://{resource}.services.ai.azure.com",
        url_variable="ANTHROPIC_FOUNDRY_BASE_URL",
        url_parameters=frozendict(resource=("ANTHROPIC_FOUNDRY_RESOURCE",)),
        base_paths=_MESSAGES_PATHS,
        key_variables=("ANTHROPIC_FOUNDRY_API_KEY",),
        host_pattern=_AZURE_HOSTS,
        telemetry_alias="anthropic",
    ),
    ProviderProfile(
        "bedrock",
        base_url="https://bedrock-mantle.{region}.api.aws",
        url_parameters=frozendict(region=("AWS_REGION", "AWS_DEFAULT_REGION")),
        base_paths=_MESSAGES_PATHS | {"chat": "/openai/v1", "responses": "/openai/v1"},
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        host_pattern=r"bedrock-mantle\.[\w-]+\.api\.aws|bedrock-runtime\.[a-z]+(-[a-z]+)+-\d\.amazonaws\.com",
        requires_bearer_token=True,
        telemetry_alias="aws.bedrock",
        round_trip_fields=("reasoning", "reasoning_content"),
    ),
    ProviderProfile(
        "groq",
        base_url="https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        max_tokens_field="max_completion_tokens",
        unsupported_settings=_ANTHROPIC_ONLY_SETTINGS
        | {"logprobs", "top_logprobs", "logit_bias", "frequency_penalty", "presence_penalty", "metadata", "store"},
        supports_stream_options=False,
        pdf_part_type=None,
        max_tool_count=128,
        round_trip_fields=("reasoning",),
    ),
    ProviderProfile(
        "sherlock",
        base_url="https://api-sherlock.cloudferro.com/openai/v1",
        key_variables=("CLOUDFERRO_SHERLOCK_API_KEY",),
    ),
    ProviderProfile(
        "openrouter",
        base_url="https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        round_trip_fields=("reasoning_details",),
    ),
    ProviderProfile(
        "mistral",
        base_url="https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        telemetry_alias="mistral_ai",
        seed_field="random_seed",
        unsupported_settings=_LEGACY_LIMIT_ONLY,
        supports_cache_key=True,
        supports_stream_options=False,
        requires_leading_system_messages=True,
        pdf_part_type="document_url",
        call_id_pattern=r"[a-zA-Z0-9]{9}",
        round_trip_fields=(THINKING_PARTS,),
        uses_chat_template=False,
    ),
    ProviderProfile(
        "deepseek",
        base_url="https://api.deepseek.com",
        base_paths=_MESSAGES_PATHS,
        key_variables=("DEEPSEEK_API_KEY",),
        unsupported_settings=_LEGACY_LIMIT_ONLY,
        round_trip_fields=("reasoning_content",),
        required_call_message_fields=frozendict(reasoning_content=""),
    ),
    _GEMINI,
    replace(
        _GEMINI,
        name="vertex",
        base_url="https://aiplatform.googleapis.com/v1",
        url_parameters=frozendict(
            project=("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"),
            location=("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"),
        ),
        base_paths=frozendict(chat="/v1", anthropic="/v1"),
        url_style="vertex",
        key_variables=(),
        host_pattern=r"([a-z\d-]+-)?aiplatform\.((us|eu)\.rep\.)?googleapis\.com",
        requires_bearer_token=True,
        telemetry_alias="gcp.vertex_ai",
        uses_chat_template=True,  # it also serves open models
    ),
    ProviderProfile("xai", base_url="https://api.x.ai/v1", key_variables=("XAI_API_KEY",), telemetry_alias="x_ai"),
    ProviderProfile(
        "together",
        base_url="https://api.together.xyz/v1",
        key_variables=("TOGETHER_API_KEY",),
        round_trip_fields=("reasoning", "reasoning_content"),
    ),
    ProviderProfile(
        "fireworks",
        base_url="https://api.fireworks.ai/inference/v1",
        key_variables=("FIREWORKS_API_KEY",),
        round_trip_fields=("reasoning_content",),
    ),
    ProviderProfile(
        "cerebras",
        base_url="https://api.cerebras.ai/v1",
        key_variables=("CEREBRAS_API_KEY",),
        max_tokens_field="max_completion_tokens",
        unsupported_settings=frozenset({"logit_bias"}),
        round_trip_fields=("reasoning",),
    ),
    ProviderProfile(
        "moonshot",
        base_url="https://api.moonshot.ai/v1",
        url_variable="MOONSHOTAI_BASE_URL",
        key_variables=("MOONSHOTAI_API_KEY", "MOONSHOT_API_KEY"),
        supports_tool_choice=False,
        round_trip_fields=("reasoning_content",),
        required_call_message_fields=frozendict(reasoning_content=""),
    ),
    ProviderProfile(
        "zai",
        base_url="https://api.z.ai/api/paas/v4",
        key_variables=("ZAI_API_KEY",),
        unsupported_settings=_LEGACY_LIMIT_ONLY,
        supports_tool_choice=False,
        round_trip_fields=("reasoning_content",),
    ),
    replace(_OLLAMA, name="ollama-cloud", base_url="https://ollama.com/v1", url_variable="", is_self_hosted=False),
    _OLLAMA,
    ProviderProfile(
        "vllm",
        base_url="http://localhost:8000/v1",
        key_variables=("VLLM_API_KEY",),
        is_self_hosted=True,
        pdf_part_type=None,
        round_trip_fields=("reasoning_content", "reasoning_details", "reasoning"),
        supports_special_token_flags=True,
        grammar_api="vllm",
    ),
    LLAMACPP,
)
PROVIDERS = frozendict({profile.name: profile for profile in _PROFILES})

# An Ollama model name with its tag, which only resembles "provider:model".
_OLLAMA_MISTRAL_NAME = r"mistral:(latest|instruct|text|v\d[\d.]*|\d+b)(-[\w.-]+)?"


def resolve_provider(name: str, base_url: str | None, api_version: str | None = None) -> tuple[ProviderProfile, str]:
    """Return the profile that `name` or `base_url` selects, and the model name to send to that provider."""
    prefix, _, model_name = name.partition(":")
    is_ollama_name = base_url and re.fullmatch(_OLLAMA_MISTRAL_NAME, name)
    if model_name and prefix in PROVIDERS and not is_ollama_name:
        return _adapt_to_address(PROVIDERS[prefix], base_url, api_version), model_name
    if not base_url:
        raise ConfigError(
            f"No provider is named in {name!r}. Write 'local' or 'provider:model' "
            f"({', '.join(PROVIDERS)}), or pass base_url= for any OpenAI-compatible server."
        )
    return _adapt_to_address(_find_profile_by_host(base_url), base_url, api_version), name


def _find_profile_by_host(base_url: str) -> ProviderProfile:
    host = parse_base_url(base_url, ANY_SERVER).netloc
    candidates = [profile for profile in _PROFILES if is_provider_host(profile, host)]
    # Azure's two profiles share their hosts.
    same_protocol = [profile for profile in candidates if (profile.api == "anthropic") == _is_messages_url(base_url)]
    return (same_protocol or candidates or [ANY_SERVER])[0]


def _adapt_to_address(profile: ProviderProfile, base_url: str | None, api_version: str | None) -> ProviderProfile:
    """Return `profile`, with another default protocol if the address serves only that one."""
    if base_url and "anthropic" in profile.base_paths and _is_messages_url(base_url):
        return replace(profile, api="anthropic")
    if profile.url_style == "azure" and is_dated_deployment(profile, base_url, api_version):
        return replace(profile, api="chat", supports_cache_key=False)
    return profile


def _is_messages_url(base_url: str) -> bool:
    return "anthropic" in parse_base_url(base_url, ANY_SERVER).path.split("/")
