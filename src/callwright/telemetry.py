"""OpenTelemetry spans and metrics in the GenAI conventions. Until a program sets a provider, this does nothing."""

import contextlib
import functools
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, NamedTuple
from urllib.parse import urlsplit

lazy from opentelemetry import metrics, trace

from .files import File
from .messages import Message
from .results import CallRecord
from .usage import Usage

type Attributes = dict[str, Any]


class _Histogram(NamedTuple):
    name: str
    unit: str
    boundaries: tuple[float, ...]


_CLIENT_OPERATIONS = ("chat", "text_completion")
_DEFAULT_PORTS = frozendict(http=80, https=443)
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_TURN_SECONDS = (*_SECONDS[3:], 120, 300, 600, 1800, 3600)
_TOKEN_COUNTS = tuple(4**exponent for exponent in range(14))
_REQUEST_DURATION = _Histogram("gen_ai.client.inference.duration", "s", _SECONDS)
_DURATIONS_BY_OPERATION = frozendict(
    chat=_REQUEST_DURATION,
    text_completion=_REQUEST_DURATION,
    execute_tool=_Histogram("gen_ai.execute_tool.duration", "s", _SECONDS),
    invoke_agent=_Histogram("gen_ai.invoke_agent.duration", "s", _TURN_SECONDS),
)
_TOKEN_HISTOGRAMS_BY_ATTRIBUTE = {
    f"usage.{name}": _Histogram(f"gen_ai.client.inference.operation.{name}", "{token}", _TOKEN_COUNTS)
    for name in ("input_tokens", "output_tokens")
}
# Only attributes with few distinct values, because each combination is a time series.
_METRIC_ATTRIBUTES = (
    "operation.name",
    "provider.name",
    "request.model",
    "response.model",
    "tool.name",
    "server.address",
    "server.port",
    "error.type",
)

_turn_attributes: ContextVar[Attributes | None] = ContextVar("turn_attributes", default=None)


def is_tracing() -> bool:
    """Whether the program has set a tracer or a meter provider. OpenTelemetry is never imported from here first."""
    if "opentelemetry.trace" in sys.modules:
        provider = trace.get_tracer_provider()
        if not isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
            return True
    return _has_meter_provider()


def _has_meter_provider() -> bool:
    if "opentelemetry.metrics" not in sys.modules:
        return False
    # The API's own providers record nothing, and the class of its proxy is private.
    return not type(metrics.get_meter_provider()).__module__.startswith("opentelemetry.metrics")


def trace_turn(conversation_id: str | None) -> AbstractContextManager[object]:
    if not is_tracing():
        return contextlib.nullcontext()
    return _open_turn_span(conversation_id)


@contextlib.contextmanager
def _open_turn_span(conversation_id: str | None) -> Iterator[None]:
    attributes: Attributes = {"conversation.id": conversation_id}
    if _turn_attributes.get() is None:
        attributes["agent.invocation.root"] = True
    with _turn_attributes.set(attributes), _open_span("invoke_agent", "", attributes):
        yield


@contextlib.contextmanager
def trace_call(record: CallRecord, arguments: str) -> Iterator[None]:
    """A span for one execution of a tool, whose outcome is in `record` when the block ends."""
    attributes: Attributes = {"tool.name": record.name, "tool.call.id": record.id, "tool.type": "function"}
    with _open_span("execute_tool", record.name, attributes):
        yield
        if record.exception:
            attributes["error.type"] = type(record.exception).__qualname__
        if _is_capturing_content():
            attributes |= {"tool.call.arguments": arguments, "tool.call.result": record.content}


def trace_refused_call(record: CallRecord) -> None:
    """Record a span for a call that was not run. Its `error.type` is the call's status."""
    if is_tracing():
        with _open_span("execute_tool", "", {"tool.call.id": record.id, "error.type": record.status}) as attributes:
            # The name may be the model's invention, so it stays out of the span's name and of the metrics.
            trace.get_current_span().set_attribute("gen_ai.tool.name", record.name)
            attributes["tool.type"] = "function"


def trace_request(
    *,
    provider_name: str,
    model_name: str,
    api: str,
    origin: str,
    settings: Mapping[str, Any],
    is_streaming: bool,
    conversation_id: str | None,
) -> AbstractContextManager[Attributes]:
    """A span for one step's request. Pass the attributes that it yields to the `record_` functions."""
    address = urlsplit(origin)
    attributes = {
        "provider.name": provider_name,
        "request.model": model_name,
        "request.stream": is_streaming,
        "request.max_tokens": settings.get("max_tokens"),
        "request.temperature": settings.get("temperature"),
        "conversation.id": conversation_id,
        "server.address": address.hostname,
        "server.port": address.port or _DEFAULT_PORTS[address.scheme],
    }
    return _open_span("text_completion" if api == "completions" else "chat", model_name, attributes)


def record_request(attributes: Attributes, instructions: str, messages: Sequence[Message]) -> None:
    if not _is_capturing_content():
        return
    attributes["input.messages"] = _serialize_messages(messages)
    if instructions:
        attributes["system_instructions"] = json.dumps([{"type": "text", "content": instructions}])


def record_response_id(attributes: Attributes, response_id: str, model_name: str) -> None:
    attributes |= {"response.id": response_id, "response.model": model_name}


def record_response(attributes: Attributes, reply: Message, finish_reason: str) -> None:
    attributes["response.finish_reasons"] = ["tool_calls" if reply.calls else finish_reason]
    if _is_capturing_content():
        attributes["output.messages"] = _serialize_messages([reply])


def record_usage(attributes: Attributes, usage: Usage) -> None:
    """Add `usage` to a request's span and to its turn's. Counts that the server did not report are left out."""
    counts = {
        "usage.input_tokens": usage.input_tokens,
        "usage.output_tokens": usage.output_tokens,
        "usage.cache_read.input_tokens": usage.cached_tokens,
        "usage.cache_write.input_tokens": usage.cache_write_tokens,
        "usage.reasoning.output_tokens": usage.reasoning_tokens,
    }
    for totals in filter(None, (attributes, _turn_attributes.get())):
        totals |= {name: totals.get(name, 0) + count for name, count in counts.items() if count}


def _is_capturing_content() -> bool:
    setting = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return setting.lower() in ("true", "span_only", "span_and_event")


def _serialize_messages(messages: Sequence[Message]) -> str:
    return json.dumps([{"role": message.role, "parts": _format_parts(message)} for message in messages])


def _format_parts(message: Message) -> list[dict[str, str]]:
    if message.role == "tool":
        return [{"type": "tool_call_response", "id": message.call_id, "response": message.text}]
    parts = [{"type": "text", "content": message.text}] if message.text else []
    parts += map(_format_file, message.files)
    for call in message.calls:
        parts.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments})
    return parts


def _format_file(file: File) -> dict[str, str]:
    """Describe `file` without its content or its URL, which may be signed."""
    return {"type": "blob", "modality": "image" if file.is_image else "document", "mime_type": file.media_type}


@contextlib.contextmanager
def _open_span(operation: str, target: str, attributes: Attributes) -> Iterator[Attributes]:
    """A span that gets `attributes`, under `gen_ai.`, as they stand when the block ends."""
    attributes["operation.name"] = operation
    start_time = time.perf_counter()
    with trace.get_tracer("callwright").start_as_current_span(
        f"{operation} {target}".strip(),
        kind=trace.SpanKind.CLIENT if operation in _CLIENT_OPERATIONS else trace.SpanKind.INTERNAL,
        record_exception=False,  # an exception's text may quote content, so only its type is recorded
        set_status_on_exception=False,
    ) as span:
        try:
            yield attributes
        except BaseException as error:
            attributes["error.type"] = type(error).__qualname__
            raise
        finally:
            span.set_attributes(_qualify_attributes(attributes))
            if attributes.get("error.type"):
                span.set_status(trace.StatusCode.ERROR)
            if _has_meter_provider():
                _record_metrics(operation, attributes, time.perf_counter() - start_time)


def _qualify_attributes(attributes: Attributes) -> Attributes:
    """Return the attributes that have a value, under their full names."""
    return {
        name if name.startswith(("error.", "server.")) else f"gen_ai.{name}": value
        for name, value in attributes.items()
        if value is not None
    }


def _record_metrics(operation: str, attributes: Attributes, seconds: float) -> None:
    provider = metrics.get_meter_provider()
    labels = _qualify_attributes({name: attributes.get(name) for name in _METRIC_ATTRIBUTES})
    _create_histogram(provider, _DURATIONS_BY_OPERATION[operation]).record(seconds, labels)
    if operation in _CLIENT_OPERATIONS:
        for name, histogram in _TOKEN_HISTOGRAMS_BY_ATTRIBUTE.items():
            if name in attributes:
                _create_histogram(provider, histogram).record(attributes[name], labels)


@functools.lru_cache(maxsize=16)
def _create_histogram(provider: metrics.MeterProvider, histogram: _Histogram) -> metrics.Histogram:
    return provider.get_meter("callwright").create_histogram(
        histogram.name, histogram.unit, explicit_bucket_boundaries_advisory=histogram.boundaries
    )
