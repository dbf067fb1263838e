"""Send a model's requests, through the one loop that retries and downgrades them."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from copy import replace
from dataclasses import dataclass
from functools import partial

from ..dialects import Dialect, detect_dialect
from ..errors import ModelError
from ..events import RequestSent, Retrying
from ..http.retry import redact_secrets
from ..http.transport import Transport
from ..messages import create_runtime_message
from ..serialization.json_codec import decode_json
from .capabilities import ServerCapabilities, probe_server
from .endpoint import Endpoint
from .error_mapping import explain_file_rejection
from .error_policy import (
    FORCED_TOOL_CHOICE,
    MAX_RETRY_DELAY_SECONDS,
    NATIVE_TOOLS,
    OPAQUE_STATE,
    Downgrade,
    Raise,
    Retry,
    ToolsDroppedError,
    classify_error,
    is_api_rejection,
)
from .protocols.base import RequestEncoder
from .protocols.registry import create_encoder, get_protocol
from .providers import LLAMACPP, ProviderProfile
from .request_log import log_request
from .response_builder import ResponseBuilder
from .response_reader import read_error, read_response, recover_failed_generation, reject_empty_response
from .types import ModelRequest, ModelResponse, StepStrategy, StreamCallbacks
from .usage_meter import UsageMeter

logger = logging.getLogger("callwright")

_TOOL_CHOICE_INSTRUCTIONS = {"none": "Answer now, without calling any tool.", "required": "Call one of the tools now."}
_ALTERNATIVE_APIS = {"chat": "responses", "responses": "chat"}


@dataclass(frozen=True, slots=True, kw_only=True)
class ClientConfig:
    profile: ProviderProfile
    model_name: str
    model_label: str
    api: str
    dialect: Dialect | None
    uses_legacy_functions: bool
    allows_dialect_fallback: bool  # prompt with a dialect if the server does not support native tools
    allows_api_switch: bool  # switch between Chat and Responses if the server needs the other
    recover_calls: bool
    max_retries: int


@dataclass(slots=True)
class _Step:
    """What all requests of one step share, including those that a strategy sends with callbacks of its own."""

    meter: UsageMeter
    callbacks: StreamCallbacks
    retry_deadline: float  # no retry starts after this `time.monotonic()`


class ModelClient:
    """`select_strategy`, if set, receives the model alias and chat template of a prompted llama.cpp server."""

    def __init__(
        self,
        config: ClientConfig,
        create_endpoint: Callable[[str], Endpoint],
        transport: Transport,
        capabilities: ServerCapabilities,
    ) -> None:
        self.api = config.api
        self.endpoint = create_endpoint(config.api)
        self.transport = transport
        self.strategy: StepStrategy | None = None
        self.select_strategy: Callable[[str], StepStrategy | None] | None = None
        self._config = config
        self._create_endpoint = create_endpoint
        self._capabilities = capabilities
        self._resume_response = get_protocol(config.api).resume_response
        self._encoder = self._create_encoder()

    @property
    def profile(self) -> ProviderProfile:
        return LLAMACPP if self._capabilities.is_llamacpp else self._config.profile

    @property
    def dialect(self) -> Dialect | None:
        return self._config.dialect or self._capabilities.fallback_dialect

    @property
    def enforces_tool_choice(self) -> bool:
        if self.dialect or self._config.uses_legacy_functions:
            return False
        return self.profile.supports_tool_choice and FORCED_TOOL_CHOICE not in self._capabilities.unsupported_features

    async def generate_response(
        self, request: ModelRequest, callbacks: StreamCallbacks, retry_seconds: float = math.inf
    ) -> ModelResponse:
        """Return one step's response, whose usage covers every attempt. Retries stop after `retry_seconds`."""
        step = _Step(UsageMeter(self._config.model_label), callbacks, time.monotonic() + retry_seconds)
        try:
            response = await self._run_step(step, request, callbacks)
        except BaseException:
            if callbacks.on_usage and step.meter.usage.requests:
                callbacks.on_usage(step.meter.usage)
            raise
        response.usage = step.meter.usage
        return response

    def _run_step(self, step: _Step, request: ModelRequest, callbacks: StreamCallbacks) -> Awaitable[ModelResponse]:
        if self.strategy:
            return self.strategy.generate_response(request, partial(self._send_request, step), callbacks)
        return self._send_request(step, request, callbacks)

    async def _send_request(self, step: _Step, request: ModelRequest, callbacks: StreamCallbacks) -> ModelResponse:
        """Return the whole response to `request`, continuing it if the server pauses."""
        response = await self._send_with_retries(step, request, callbacks)
        if self._resume_response is None:
            return response
        return await self._resume_response(
            request, response, lambda continuation: self._send_with_retries(step, continuation, callbacks)
        )

    async def detect_server_capabilities(self) -> None:
        properties = await probe_server(self.transport, self.endpoint, self._config.model_name, self._capabilities)
        if properties is None:
            return
        if self._config.allows_dialect_fallback and not properties.supports_tools:
            dialect = detect_dialect(properties.chat_template)
            self._capabilities.fallback_dialect = dialect
            logger.info("The server's template drops tools, so they go in the prompt as %s.", dialect.name)
        if self._capabilities.fallback_dialect and self.select_strategy:
            self.strategy = self.select_strategy(f"{properties.model_alias} {properties.chat_template}")
        self._encoder = self._create_encoder()

    async def _send_with_retries(self, step: _Step, request: ModelRequest, callbacks: StreamCallbacks) -> ModelResponse:
        initial_strategy = self.strategy
        retry_count = 0
        api_error: ModelError | None = None  # the error that made this request switch the protocol
        while True:
            encoder = self._encoder  # a concurrent request may replace these two
            api = self.api
            builder = self._create_builder(request, callbacks)
            try:
                return await self._send_once(step, request, encoder, builder)
            except ModelError as error:
                self._redact_error(error)
                if callbacks.on_retry:
                    callbacks.on_retry()
                if response := self._recover_response(error, builder, callbacks):
                    step.meter.add_attempt(response.usage)
                    return response
                if _has_shown_text(builder):  # another response would repeat that text
                    raise
                if any(message.files for message in request.messages):
                    explain_file_rejection(error, self._config.model_label)
                if self._config.allows_api_switch and not self.dialect and is_api_rejection(error, api):
                    self._switch_api(_ALTERNATIVE_APIS[api])
                    if api_error:  # both were rejected, and the first is restored
                        raise api_error from error
                    api_error = error
                    continue
                features = self._get_optional_features(request, encoder, builder)
                max_delay = min(MAX_RETRY_DELAY_SECONDS, step.retry_deadline - time.monotonic())
                match classify_error(error, features, retry_count, self._config.max_retries, max_delay):
                    case Retry(delay):
                        if callbacks.emit:
                            callbacks.emit(Retrying(str(error), delay))
                        retry_count += 1
                        await asyncio.sleep(delay)
                    case Downgrade(feature):
                        if callbacks.emit and builder.has_emitted_text:
                            callbacks.emit(Retrying(str(error)))
                        self._disable_feature(feature, request, encoder)
                        retry_count = 0
                    case Raise():
                        raise
            if self.strategy and not initial_strategy:  # selected by the detection that this request triggered
                return await self._run_step(step, request, callbacks)

    async def _send_once(
        self, step: _Step, request: ModelRequest, encoder: RequestEncoder, builder: ResponseBuilder
    ) -> ModelResponse:
        endpoint = self.endpoint
        body = encoder.encode_request(self._add_tool_choice_instruction(request))
        headers = await endpoint.get_headers()
        log_request(self._config.model_label, endpoint, body)
        if step.callbacks.on_request:
            step.callbacks.on_request(RequestSent(self._config.model_label, decode_json(body)))
        url = endpoint.stream_url if request.stream else endpoint.url
        http_response = await self.transport.send("POST", url, headers, body)
        try:
            if http_response.status >= 300:
                raise await read_error(http_response, endpoint.secrets)
            if http_response.headers.get("server", "").startswith("llama.cpp"):
                await self._check_tools_not_dropped(request, builder)
            await read_response(http_response, encoder.parser_class(builder), step.callbacks.on_response_id)
        finally:
            http_response.close()
            if http_response.status < 300:  # a rejected request is not billed
                step.meter.add_attempt(builder.usage)
        if builder.is_from_llamacpp and not self.profile.reports_timings:
            await self._check_tools_not_dropped(request, builder)
        response = builder.build_response()
        if not request.verbatim:
            reject_empty_response(request, response)
        return response

    def _create_encoder(self) -> RequestEncoder:
        config = self._config
        return create_encoder(
            self.api,
            self.profile,
            config.model_name,
            self.dialect,
            config.uses_legacy_functions,
            self._capabilities.unsupported_features,
        )

    def _switch_api(self, api: str) -> None:
        if api == self.api:  # a concurrent request has already switched
            return
        logger.info("%s rejected api=%r, so requests use api=%r.", self._config.model_label, self.api, api)
        self.endpoint = self._create_endpoint(api)
        self.api = api
        self._encoder = self._create_encoder()

    def _create_builder(self, request: ModelRequest, callbacks: StreamCallbacks) -> ResponseBuilder:
        is_prompted = self.dialect is not None or request.verbatim
        find_calls = is_prompted or self._config.recover_calls
        return ResponseBuilder(request, callbacks, find_calls=find_calls, prompted=is_prompted, dialect=self.dialect)

    def _add_tool_choice_instruction(self, request: ModelRequest) -> ModelRequest:
        """Append `tool_choice` as a message if the server cannot enforce it."""
        choice = request.tool_choice
        if choice is None or choice == "auto" or not request.tools or request.verbatim or self.enforces_tool_choice:
            return request
        instruction = _TOOL_CHOICE_INSTRUCTIONS.get(choice, f"Call {choice} now.")
        return replace(request, messages=[*request.messages, create_runtime_message(instruction)])

    async def _check_tools_not_dropped(self, request: ModelRequest, builder: ResponseBuilder) -> None:
        """llama.cpp reports no error when a template ignores `tools`, so ask it about the template."""
        if not self._config.allows_dialect_fallback or not request.tools or builder.is_prompted:
            return
        if not self._capabilities.is_probed:
            await self.detect_server_capabilities()
        if self.dialect and not _has_shown_text(builder) and not builder.has_calls:
            raise ToolsDroppedError("The server's chat template dropped the tools.")

    def _redact_error(self, error: ModelError) -> None:
        error.args = tuple(redact_secrets(list(error.args), self.endpoint.secrets))
        error.details = redact_secrets(error.details, self.endpoint.secrets)

    def _recover_response(
        self, error: ModelError, builder: ResponseBuilder, callbacks: StreamCallbacks
    ) -> ModelResponse | None:
        if not self._config.recover_calls:
            return None
        return recover_failed_generation(error, callbacks, partial(self._create_builder, builder.request))

    def _get_optional_features(
        self, request: ModelRequest, encoder: RequestEncoder, builder: ResponseBuilder
    ) -> set[str]:
        """Return the features that the failed request used and can be sent without."""
        features = encoder.get_used_features(request) - encoder.unsupported_features
        can_prompt = self._config.allows_dialect_fallback and self.api == "chat"
        if can_prompt and request.tools and not builder.is_prompted:
            features.add(NATIVE_TOOLS)
        return features

    def _disable_feature(self, feature: str, request: ModelRequest, encoder: RequestEncoder) -> None:
        if feature == OPAQUE_STATE:
            _mark_messages_stateless(request, encoder.protocol)
            return
        if feature != NATIVE_TOOLS:
            self._capabilities.record_unsupported_feature(feature)
        elif not self.dialect:
            logger.info("The server refuses tools, so they go in the prompt.")
            self._capabilities.fallback_dialect = detect_dialect("")
        self._encoder = self._create_encoder()


def _has_shown_text(builder: ResponseBuilder) -> bool:
    """Whether a stream or a strategy has received text. An observer of a non-streamed run must not prevent a retry."""
    return builder.has_emitted_text and (builder.request.stream or builder.request.verbatim)


def _mark_messages_stateless(request: ModelRequest, protocol: str) -> None:
    """Send these messages without their opaque state from now on. Other conversations keep theirs."""
    for message in request.messages:
        if protocol in (message.state or ()) and protocol not in message.stateless_protocols:
            message.stateless_protocols += (protocol,)
    request.memo.clear()  # it holds the encoded history
