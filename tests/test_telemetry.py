"""OpenTelemetry spans, checked against the names in the GenAI conventions' own package."""

import json
import subprocess
import sys

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from callwright import Agent, telemetry
from callwright.errors import ModelError
from callwright.testing import ScriptedModel, call
from tests.support.loopback import ScriptedResponse, build_completion, build_raw_stream, build_tool_call
from tests.support.protocol_responses import (
    build_anthropic_body,
    build_message_item,
    build_responses_body,
    create_responder,
)
from tests.support.provider_mocks import create_hosted_model, create_validating_handler, run_turn

CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
# In opentelemetry-util-genai 1.4, but not in the package of constants.
NEWER_ATTRIBUTES = {"gen_ai.agent.invocation.root", "gen_ai.usage.cache_write.input_tokens"}


@pytest.fixture
def provider(monkeypatch):
    provider = TracerProvider(shutdown_on_exit=False)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # the public setter works once in a process
    monkeypatch.delenv(CAPTURE_VARIABLE, raising=False)
    return provider


@pytest.fixture
def get_spans(provider):
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return exporter.get_finished_spans


@pytest.fixture
def open_chat(shop, start_server):
    def build_chat(last_response=None, **options):
        agent = shop.create_agent(**options)
        server = start_server(
            build_completion(calls=[build_tool_call("order", {"item": "secret pizza"})]),
            last_response or build_completion("secret"),
        )
        agent.model = server.model(api_key="secret-key")
        return agent.conversation("chat-1", owner="secret-owner")

    return build_chat


def test_spans_of_turn_form_one_tree_with_genai_attributes(open_chat, get_spans, provider):
    tracer = provider.get_tracer("app")
    with tracer.start_as_current_span("request"):
        open_chat(before=lambda: tracer.start_span("nested").end()).run("secret prompt")
    first_request_span, nested_span, tool_span, second_request_span, turn, request = get_spans()
    assert [span.name for span in (first_request_span, tool_span, turn)] == [
        "chat test-model",
        "execute_tool order",
        "invoke_agent",
    ]
    assert {span.parent.span_id for span in (first_request_span, tool_span, second_request_span)} == {
        turn.context.span_id
    }
    assert (turn.parent.span_id, nested_span.parent.span_id) == (request.context.span_id, tool_span.context.span_id)
    assert (first_request_span.kind, tool_span.kind) == (trace.SpanKind.CLIENT, trace.SpanKind.INTERNAL)
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "test-model",
        "gen_ai.conversation.id": "chat-1",
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 5,
        "server.address": "127.0.0.1",
    }
    assert expected.items() <= dict(first_request_span.attributes).items()
    assert (tool_span.attributes["gen_ai.tool.name"], tool_span.attributes["gen_ai.tool.call.id"]) == (
        "order",
        "call_1",
    )
    attribute_names = {name for span in get_spans() for name in span.attributes if name.startswith("gen_ai.")}
    assert attribute_names - NEWER_ATTRIBUTES <= {
        value for value in vars(gen_ai_attributes).values() if isinstance(value, str)
    }
    assert "secret" not in "".join(span.to_json() for span in get_spans())


def test_spans_on_failure_have_error_type_without_text(open_chat, get_spans):
    def raise_lookup_error():
        raise LookupError("secret")

    with pytest.raises(ModelError):
        open_chat(ScriptedResponse({"error": {"message": "secret"}}, 400), before=raise_lookup_error).run(
            "secret prompt"
        )
    assert [span.attributes.get("error.type") for span in get_spans()] == [
        None,
        "LookupError",
        "ModelError",
        "ModelError",
    ]
    assert [span.status.is_ok for span in get_spans()] == [True, False, False, False]
    assert "secret" not in "".join(span.to_json() for span in get_spans())


def test_spans_with_capture_enabled_record_content(open_chat, get_spans, monkeypatch):
    monkeypatch.setenv(CAPTURE_VARIABLE, "true")
    open_chat().run("Pizza")
    first_request_span, tool_span, *_ = get_spans()
    prompt = {"role": "user", "parts": [{"type": "text", "content": "Pizza"}]}
    assert json.loads(first_request_span.attributes["gen_ai.input.messages"]) == [prompt]
    assert tool_span.attributes["gen_ai.tool.call.result"] == "secret pizza ordered"
    assert "secret-key" not in "".join(span.to_json() for span in get_spans())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("name", "response", "response_id"),
    [
        ("openai:a", create_responder(build_responses_body(build_message_item("Hi."))), "resp_1"),
        ("anthropic:a", create_responder(build_anthropic_body("Hi.")), "msg_1"),
        ("groq:a", build_completion("Hi."), "r"),
        (
            "groq:a",
            build_raw_stream(
                {"id": "", "model": "", "choices": []},
                {"id": "c", "model": "m", "choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]},
            ),
            "c",
        ),
    ],
)
def test_request_span_has_response_id_model_and_default_port(
    start_server, get_spans, stream, name, response, response_id
):
    server = start_server(create_validating_handler(lambda body: None, response))
    assert run_turn(Agent(create_hosted_model(server, name)), stream).text == "Hi."
    expected = {"gen_ai.response.id": response_id, "gen_ai.response.model": "m", "server.port": 443}
    assert expected.items() <= dict(get_spans()[0].attributes).items()


def test_turn_span_sums_usage_including_failed_request(open_chat, get_spans):
    with pytest.raises(ModelError):
        open_chat(build_completion("", finish="length")).run("Pizza")
    assert [span.attributes.get("gen_ai.usage.input_tokens") for span in get_spans()] == [10, None, 10, 20]


def test_spans_unreported_usage_is_omitted(get_spans):
    Agent(ScriptedModel("Hi.")).run("Hello")
    assert [name for span in get_spans() for name in span.attributes if ".usage." in name] == []
    assert len(get_spans()) == 2


async def test_turn_span_only_outermost_is_root(get_spans):
    async def ask_expert():
        """Ask another agent."""
        return (await Agent(ScriptedModel("Yes.")).arun("Well?")).text

    await Agent(ScriptedModel(call("ask_expert"), "Yes."), [ask_expert]).arun("Go.")
    turns = [span for span in get_spans() if span.name == "invoke_agent"]
    assert [span.attributes.get("gen_ai.agent.invocation.root") for span in turns] == [None, True]


def test_request_span_with_capture_has_instructions_and_trimmed_messages(get_spans, monkeypatch):
    monkeypatch.setenv(CAPTURE_VARIABLE, "true")
    model = ScriptedModel("Hi.", window=500)
    history = [{"role": role, "content": "word " * 40} for _ in range(20) for role in ("user", "assistant")]
    Agent(model, instructions="Be brief.").run("Hello", history=history)
    attributes = get_spans()[0].attributes
    assert json.loads(attributes["gen_ai.system_instructions"]) == [{"type": "text", "content": "Be brief."}]
    assert len(json.loads(attributes["gen_ai.input.messages"])) == len(model.requests[0]["messages"]) - 1 < 40


def test_metrics_with_only_meter_provider_record_durations_and_tokens(open_chat, monkeypatch):
    reader = InMemoryMetricReader()
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER", MeterProvider([reader], shutdown_on_exit=False))
    open_chat().run("Pizza")
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name.removeprefix("gen_ai."): metric.data.data_points[0] for metric in scope.metrics}
    assert {name: point.count for name, point in points.items()} == {
        "client.inference.duration": 2,
        "client.inference.operation.input_tokens": 2,
        "client.inference.operation.output_tokens": 2,
        "execute_tool.duration": 1,
        "invoke_agent.duration": 1,
    }
    assert points["client.inference.operation.input_tokens"].sum == 20
    assert points["client.inference.duration"].attributes["gen_ai.request.model"] == "test-model"
    assert "chat-1" not in str(points)


def test_tool_span_for_refused_call_has_status_as_error_type(get_spans):
    Agent(ScriptedModel(call("no_such_tool"), "Sorry.")).run("Go.")
    (span,) = [span for span in get_spans() if span.name == "execute_tool"]
    assert (span.attributes["gen_ai.tool.name"], span.attributes["error.type"]) == ("no_such_tool", "refused")


def test_is_tracing_without_provider_returns_false():
    assert not telemetry.is_tracing()


@pytest.mark.real
def test_run_without_provider_does_not_import_opentelemetry():
    program = (
        "import sys, callwright, callwright.testing as t; callwright.Agent(t.ScriptedModel('Hi.')).run('Hello');"
        "sys.exit('opentelemetry' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
