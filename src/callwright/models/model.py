"""`Model`: validate the options, and wire together the endpoint, the client and the coach."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..concurrency.thread_pool import run_in_thread
from ..dialects import Dialect, get_dialect
from ..errors import ConfigError
from ..http.transport import HttpTransport, Transport
from .capabilities import ServerCapabilities
from .client import ClientConfig, ModelClient
from .endpoint import ApiKey, Endpoint
from .providers import LLAMACPP, ProviderProfile, resolve_provider
from .types import ModelRequest, ModelResponse, StepStrategy, StreamCallbacks
lazy from .coaching import Coach, create_coach
lazy from .local.server import start_server

_RETRY_SECONDS_BEFORE_FALLBACK = 10.0


class Model:
    """`Model("local")`, `Model("provider:name")`, or `Model("name", base_url=...)`.

    Args:
        api_key: A key, or a function that returns a fresh token.
        dialect: "auto", "native", "functions" (the legacy form), or the name of a text dialect.
        api: "chat", "responses", "anthropic" or "completions", to override the provider's default.
        settings: Fields for each request, such as `temperature`. Nothing else is sent.
        headers: More HTTP headers for each request.
        fallback: The model, or the models in order, to use after an outage, a rate limit or a spent quota.
        recover_calls: Whether to parse calls that a native response has in its text.
        window: The context size in tokens, for a server that neither reports nor enforces it.
        timeout: The read timeout: the longest wait for data from the server, in seconds.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: ApiKey = None,
        dialect: str = "auto",
        api: str | None = None,
        api_version: str | None = None,
        settings: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        fallback: str | Model | Sequence[str | Model] | None = None,
        recover_calls: bool = True,
        window: int | None = None,
        retries: int = 2,
        timeout: float = 600.0,
        connect_timeout: float = 10.0,
        transport: Transport | None = None,
    ) -> None:
        base_url = base_url and str(base_url)  # it may be another client's URL object
        self._needs_local_server = name.partition(":")[0] == "local" and not base_url
        profile = LLAMACPP
        if not self._needs_local_server:
            profile, name = resolve_provider(name, base_url, api_version)
        text_dialect = _get_text_dialect(dialect)
        self.name = name
        self.label = f"{profile.name}:{name}"
        self.fallback = _link_fallbacks(fallback)
        self.settings = dict(settings or {})
        validate_settings(self.settings)
        self.capabilities = ServerCapabilities(context_window_tokens=window, max_tool_count=profile.max_tool_count)
        config = ClientConfig(
            profile=profile,
            model_name=name,
            model_label=self.label,
            api=_resolve_api(api, profile, dialect, text_dialect),
            dialect=text_dialect,
            uses_legacy_functions=dialect == "functions",
            allows_dialect_fallback=dialect == "auto",
            allows_api_switch=api is None and dialect in ("auto", "native") and not self._needs_local_server,
            recover_calls=recover_calls,
            max_retries=retries,
        )
        create_endpoint = partial(
            Endpoint, profile, name, base_url=base_url, api_key=api_key, api_version=api_version, headers=headers
        )
        transport = transport or HttpTransport(timeout, connect_timeout)
        self._client = ModelClient(config, create_endpoint, transport, self.capabilities)
        self._client.select_strategy = _select_coach
        if profile.grammar_api == "vllm" and text_dialect and self.api == "chat":
            self._client.strategy = create_coach(text_dialect.name, vllm=True)

    def __repr__(self) -> str:
        return f"<Model {self.profile.name}:{self.name}>"

    @property
    def api(self) -> str:
        """The protocol in use, which changes if the server needs the other one of Chat and Responses."""
        return self._client.api

    @property
    def profile(self) -> ProviderProfile:
        """The configured provider's profile, or llama.cpp's once the server has identified itself as that."""
        return self._client.profile

    @property
    def dialect(self) -> Dialect | None:
        """The dialect in which the prompt declares tools, or None if they are sent natively."""
        return self._client.dialect

    @property
    def endpoint(self) -> Endpoint:
        return self._client.endpoint

    @property
    def transport(self) -> Transport:
        return self._client.transport

    @transport.setter
    def transport(self, transport: Transport) -> None:
        self._client.transport = transport

    @property
    def enforces_tool_choice(self) -> bool:
        """Whether the server itself makes the model obey `tool_choice`."""
        return self._client.enforces_tool_choice

    @property
    def coach(self) -> StepStrategy | None:
        """A small model's strategy for each step. Assigning one, or None, overrides the automatic choice."""
        return self._client.strategy

    @coach.setter
    def coach(self, strategy: StepStrategy | None) -> None:
        self._client.strategy = strategy
        self._client.select_strategy = None

    def disable_levers(self, names: str) -> None:
        """Disable the coach's levers in `names`, which are separated by commas. Call `prepare` first."""
        if not isinstance(self.coach, Coach):
            raise ConfigError(f"{self!r} has no coach, so the levers {names!r} cannot be disabled.")
        self.coach = self.coach.disable_levers(names)

    async def prepare(self) -> None:
        """Start the embedded server, and probe a server known to be llama.cpp. Others get no request."""
        if self._needs_local_server:
            base_url, api_key = await run_in_thread(start_server, self.name.partition(":")[2])
            self._client.endpoint = Endpoint(self.profile, self.name, self.api, base_url, api_key)
            self._needs_local_server = False
        if self.profile.has_props_endpoint and not self.capabilities.is_probed:
            await self.detect_server_capabilities()

    async def detect_server_capabilities(self) -> None:
        """Ask the server whether it is llama.cpp, and if so adapt to its chat template and context size."""
        await self._client.detect_server_capabilities()

    async def generate_response(self, request: ModelRequest, callbacks: StreamCallbacks) -> ModelResponse:
        """Return the model's response for one step, after any retries. The runner moves on to `fallback`."""
        if self.fallback:
            return await self._client.generate_response(request, callbacks, _RETRY_SECONDS_BEFORE_FALLBACK)
        return await self._client.generate_response(request, callbacks)


def validate_settings(settings: Mapping[str, Any]) -> None:
    if "extra_headers" in settings or "extra_query" in settings:  # the body would carry their keys
        raise ConfigError("settings are fields of the body. Use Model(headers=...), or a query in base_url.")


def _link_fallbacks(fallback: str | Model | Sequence[str | Model] | None) -> Model | None:
    """Return the first fallback, whose own `fallback` leads through its fallbacks and then through the rest."""
    items = fallback if isinstance(fallback, list | tuple) else [fallback]
    head = None
    for item in reversed(items):
        if isinstance(item, str):
            head = Model(item, fallback=head)
        elif isinstance(item, Model):
            head = _append_fallback(item, head)
        elif item is not None:
            raise ConfigError(f"fallback must be a model's name, a Model or a list of them, got {type(item).__name__}.")
    return head


def _append_fallback(model: Model, fallback: Model | None) -> Model:
    """Return `model` with `fallback` at the end of its chain. A copy shares the client, so `model` is unchanged."""
    if fallback is None:
        return model
    linked = copy.copy(model)
    linked.fallback = _append_fallback(model.fallback, fallback) if model.fallback else fallback
    return linked


def _select_coach(identity: str) -> StepStrategy | None:
    """Wraps `create_coach`, so that the coach is imported only once a server may need it."""
    return create_coach(identity)


def _get_text_dialect(dialect: str) -> Dialect | None:
    if dialect in ("auto", "native", "functions"):
        return None
    text_dialect = get_dialect(dialect)
    if not text_dialect.promptable:
        raise ConfigError(f"The {dialect} dialect is read but cannot be prompted. Use dialect='auto'.")
    return text_dialect


def _resolve_api(api: str | None, profile: ProviderProfile, dialect: str, text_dialect: Dialect | None) -> str:
    if api == "completions" and not text_dialect:
        raise ConfigError("api='completions' needs a text dialect. `callwright prompt-format` lists them.")
    if not text_dialect and dialect != "functions":
        return api or profile.api
    if api and api not in ("chat", "completions"):
        raise ConfigError(f"dialect={dialect!r} needs api='chat', got api={api!r}.")
    return api or "chat"
