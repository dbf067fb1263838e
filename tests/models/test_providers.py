"""Each provider profile, against a server that enforces that provider's rules."""

import json
from dataclasses import dataclass

import pytest
from yarl import URL

from callwright import Agent, Model
from callwright.errors import ContentFilterError
from callwright.models.providers import PROVIDERS
from tests.data.foreign_history import FOREIGN_HISTORY
from tests.support.loopback import (
    ScriptedResponse,
    build_call_fragment,
    build_chunk,
    build_completion,
    build_stream,
    build_tool_call,
)
from tests.support.protocol_responses import (
    build_anthropic_body,
    build_call_item,
    build_message_item,
    build_reasoning_item,
    build_responses_body,
    build_thinking_block,
    build_tool_use_block,
    create_responder,
)
from tests.support.provider_mocks import build_error_response, create_hosted_model, create_validating_handler, run_turn
from tests.support.recording_tools import ORDER, create_recording_tools
from tests.support.request_validators import (
    create_chat_validator,
    omit_key,
    validate_anthropic_request,
    validate_responses_request,
    validate_vertex_request,
)

pytestmark = pytest.mark.usefixtures("provider_keys")
DONE = build_completion("Done.")
AZURE_ORIGIN = "https://shop.openai.azure.com"
BEDROCK_ORIGIN = "https://bedrock-mantle.eu-west-1.api.aws"
FOUNDRY_ORIGIN = "https://shop.services.ai.azure.com"
VERTEX_LOCATION = "https://aiplatform.googleapis.com/v1/projects/shop/locations/global"
CALL_SIGNATURE = {"google": {"thought_signature": "c2ln"}}
REASONING_DETAILS = [{"type": "reasoning.text", "text": "Hm.", "signature": "c2ln", "index": 0}]
# Each provider's base URL, key variable and round-trip fields.
PROVIDER_CASES = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY", set()),
    "azure": (f"{AZURE_ORIGIN}/openai/v1", "AZURE_OPENAI_API_KEY", set()),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY", {"reasoning"}),
    "sherlock": ("https://api-sherlock.cloudferro.com/openai/v1", "CLOUDFERRO_SHERLOCK_API_KEY", set()),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", {"reasoning_details"}),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY", set()),
    "deepseek": ("https://api.deepseek.com", "DEEPSEEK_API_KEY", {"reasoning_content"}),
    "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", {"extra_content"}),
    "ollama": ("http://localhost:11434/v1", "OLLAMA_API_KEY", {"reasoning"}),
    "ollama-cloud": ("https://ollama.com/v1", "OLLAMA_API_KEY", {"reasoning"}),
    "bedrock": (f"{BEDROCK_ORIGIN}/openai/v1", "AWS_BEARER_TOKEN_BEDROCK", {"reasoning", "reasoning_content"}),
    "vertex": (f"{VERTEX_LOCATION}/endpoints/openapi", "token", {"extra_content"}),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY", set()),
    "together": ("https://api.together.xyz/v1", "TOGETHER_API_KEY", {"reasoning", "reasoning_content"}),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", {"reasoning_content"}),
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", {"reasoning"}),
    "moonshot": ("https://api.moonshot.ai/v1", "MOONSHOTAI_API_KEY", {"reasoning_content"}),
    "zai": ("https://api.z.ai/api/paas/v4", "ZAI_API_KEY", {"reasoning_content"}),
    "vllm": ("http://localhost:8000/v1", "VLLM_API_KEY", {"reasoning", "reasoning_content", "reasoning_details"}),
    "llamacpp": ("http://127.0.0.1:9931/v1", "LLAMA_API_KEY", {"reasoning_content"}),
}


@dataclass
class Address:
    street: str


def move(home: Address, work: Address, floor: int = 0): ...


def test_providers_all_have_test_cases():
    assert PROVIDERS.keys() == {*PROVIDER_CASES, "anthropic", "foundry"}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", PROVIDER_CASES)
def test_profile_requests_satisfy_provider_rules(start_server, provider, stream):
    base_url, variable, round_trip_fields = PROVIDER_CASES[provider]
    state = {"reasoning": "Hm.", "reasoning_content": "Hm.", "reasoning_details": REASONING_DETAILS}
    call = build_tool_call("place_order", ORDER, "call_from_the_server", extra_content=CALL_SIGNATURE)
    first = build_stream(state, {"tool_calls": [call]}) if stream else build_completion(calls=[call], **state)
    server = start_server(create_validating_handler(create_chat_validator(provider), first, DONE))
    executed_calls = []
    api_key = None if PROVIDERS[provider].key_variables else lambda: "secret-token"
    model = create_hosted_model(
        server, f"{provider}:m", api="chat", api_key=api_key, settings={"max_tokens": 9, "seed": 1}
    )
    result = run_turn(
        Agent(model, [*create_recording_tools(executed_calls), move], max_steps=1), stream, history=FOREIGN_HISTORY
    )

    assert (result.text, executed_calls) == ("Done.", [("place_order", ORDER)])
    assert model.transport.urls[-1] == f"{base_url}/chat/completions"
    assert len(server.received) == 2 + (provider == "llamacpp")
    secrets = [value for value in server.received[-1].headers.values() if "secret" in value]
    assert secrets == [f"{'' if provider == 'azure' else 'Bearer '}secret-{variable}"]
    call_message = [item for item in server.bodies[-1]["messages"] if "tool_calls" in item][-1]
    sent = call_message | call_message["tool_calls"][0]
    received = state | {"extra_content": CALL_SIGNATURE}
    assert {key: sent[key] for key in received if key in sent} == {key: received[key] for key in round_trip_fields}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("provider", "options", "base_url", "header"),
    [
        ("foundry", {}, f"{FOUNDRY_ORIGIN}/anthropic/v1/messages", "x-api-key"),
        (
            "azure",
            {"base_url": FOUNDRY_ORIGIN, "api": "anthropic"},
            f"{FOUNDRY_ORIGIN}/anthropic/v1/messages",
            "x-api-key",
        ),
        ("bedrock", {"api": "anthropic"}, f"{BEDROCK_ORIGIN}/anthropic/v1/messages", "authorization"),
        ("deepseek", {"api": "anthropic"}, "https://api.deepseek.com/anthropic/v1/messages", "x-api-key"),
        (
            "vertex",
            {"api": "anthropic", "api_key": "secret"},
            f"{VERTEX_LOCATION}/publishers/anthropic/models/m:",
            "authorization",
        ),
    ],
)
def test_profile_messages_requests_satisfy_provider_rules(start_server, provider, options, base_url, header, stream):
    responses = [build_anthropic_body(build_tool_use_block("place_order", ORDER)), build_anthropic_body("Done.")]
    validate_request = validate_vertex_request if provider == "vertex" else validate_anthropic_request
    server = start_server(create_validating_handler(validate_request, *map(create_responder, responses)))
    executed_calls = []
    model = create_hosted_model(server, f"{provider}:m", **{"api_key": None} | options)
    result = run_turn(Agent(model, create_recording_tools(executed_calls)), stream, history=FOREIGN_HISTORY)
    assert (result.text, executed_calls, len(server.received)) == ("Done.", [("place_order", ORDER)], 2)
    method = {True: "streamRawPredict", False: "rawPredict"}[stream] if provider == "vertex" else ""
    assert model.transport.urls[-1] == base_url + method
    assert [name.lower() for name, value in server.received[-1].headers.items() if "secret" in value] == [header]


def test_plain_base_url_gets_reasoning_back(start_server):
    server = start_server(build_completion(calls=[build_tool_call("get_time", {})], reasoning="Hm."), DONE)
    Agent(server.model(), create_recording_tools([])).run("Go.")
    assert server.bodies[1]["messages"][1]["reasoning"] == "Hm."


@pytest.mark.parametrize("stream", [False, True])
def test_mistral_gets_signed_thinking_part_back(start_server, stream):
    def build_part(text, **fields):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **fields}

    call = build_tool_call("get_time", {})
    content = [build_part("Let me see.", signature="c2ln"), {"type": "text", "text": "Wait."}]
    response = build_completion(content, [call])
    if stream:
        parts = [build_part("Let me "), build_part("see."), {"type": "thinking", "thinking": [], "signature": "c2ln"}]
        response = build_stream(*({"content": [part]} for part in parts), "Wait.", {"tool_calls": [call]})
    server = start_server(create_validating_handler(create_chat_validator("mistral"), response, DONE))
    run_turn(Agent(create_hosted_model(server, "mistral:m"), create_recording_tools([])), stream)
    assert omit_key(server.bodies[1]["messages"][1], "tool_calls") == {"role": "assistant", "content": content}


def test_azure_default_requests_satisfy_responses_rules(start_server):
    responses = [
        build_responses_body(build_reasoning_item(), build_call_item("get_time", {})),
        build_responses_body(build_message_item("Done.", "2")),
    ]
    server = start_server(create_validating_handler(validate_responses_request, *responses))
    agent = Agent(create_hosted_model(server, "azure:gpt"), create_recording_tools([]))
    assert agent.run("Go.", history=FOREIGN_HISTORY).text == "Done."
    assert [request.path for request in server.received] == ["/openai/v1/responses"] * 2


@pytest.mark.parametrize(
    ("name", "field", "response"),
    [("mistral:m", "prompt_cache_key", DONE), ("anthropic:m", "cache_control", build_anthropic_body("Done."))],
)
def test_rejected_cache_field_is_left_out(start_server, name, field, response):
    server = start_server(build_error_response(f"{field}: Extra inputs are not permitted"), response)
    assert Agent(create_hosted_model(server, name), create_recording_tools([])).run("Go.").text == "Done."
    assert [field.encode() in request.raw for request in server.received] == [True, False]


@pytest.mark.parametrize(("name", "fields"), [("m", {"system_fingerprint": "fp_ollama"}), ("ollama:m", {})])
def test_ollama_timings_cause_no_probe(start_server, name, fields):
    server = start_server(DONE | {"timings": {"prompt_n": 1}} | fields)
    Agent(server.model(name), create_recording_tools([])).run("Go.")
    assert [request.method for request in server.received] == ["POST"]


def test_history_across_protocols_is_accepted_by_each(start_server):
    hosts = [
        (
            "openai:m",
            validate_responses_request,
            build_responses_body(build_reasoning_item(), build_call_item("get_time", {})),
            build_responses_body(build_message_item("A", "2")),
        ),
        (
            "anthropic:m",
            validate_anthropic_request,
            build_anthropic_body(build_thinking_block(), build_tool_use_block("get_time", {})),
            build_anthropic_body("B"),
        ),
        (
            "mistral:m",
            create_chat_validator("mistral"),
            build_completion(calls=[build_tool_call("get_time", {})]),
            DONE,
        ),
    ]
    history = None
    executed_calls = []
    for name, rules, *replies in hosts + hosts[:2]:
        server = start_server(create_validating_handler(rules, *replies))
        history = (
            Agent(create_hosted_model(server, name), create_recording_tools(executed_calls))
            .run("Time?", history=history)
            .messages
        )
    assert len(executed_calls) == 5


def test_azure_content_filter_verdicts_are_reported(start_server):
    safe = {"hate": {"filtered": False}}
    blocked = {"hate": {"filtered": True}}
    safe_response = build_completion("Done.") | {
        "prompt_filter_results": [{"prompt_index": 0, "content_filter_results": safe}]
    }
    late_verdict = json.dumps(
        {"choices": [{"index": 0, "finish_reason": "content_filter", "content_filter_results": blocked}]}
    )
    call_chunk = build_chunk(build_call_fragment("{}", id="a", name="get_time"), "tool_calls")
    server = start_server(
        safe_response,
        build_error_response("Filtered.", code="content_filter", innererror={"content_filter_result": blocked}),
        ScriptedResponse([call_chunk, 0.02, f"data: {late_verdict}\n\n", "data: [DONE]\n\n"], chunked=True),
    )
    executed_calls = []
    agent = Agent(create_hosted_model(server, "azure:gpt", api="chat"), create_recording_tools(executed_calls, "read"))
    assert agent.run("Hi.").content_filter[0]["content_filter_results"] == safe
    with pytest.raises(ContentFilterError) as prompt:
        agent.run("Hi.")
    with pytest.raises(ContentFilterError) as reply:
        run_turn(agent, True)
    assert prompt.value.details["innererror"]["content_filter_result"] == reply.value.details == blocked
    assert executed_calls == []


@pytest.mark.parametrize(
    ("base_url", "provider"),
    [
        ("https://api.groq.com/openai/v1", "groq"),
        (AZURE_ORIGIN, "azure"),
        (FOUNDRY_ORIGIN, "azure"),
        (f"{FOUNDRY_ORIGIN}/anthropic/", "foundry"),
        (BEDROCK_ORIGIN, "bedrock"),
        ("https://ollama.com/v1", "ollama-cloud"),
    ],
)
def test_resolve_provider_known_host_selects_profile(base_url, provider):
    assert Model("m", base_url=base_url).profile.name == provider


@pytest.mark.parametrize(
    ("name", "sent_name"),
    [
        ("mistral:7b", "mistral:7b"),
        ("mistral:latest", "mistral:latest"),
        ("mistral:7b-instruct-q4_K_M", "mistral:7b-instruct-q4_K_M"),
        ("mistral:mistral-small-latest", "mistral-small-latest"),
        ("vllm:7b", "7b"),
        ("ollama:mistral:7b", "mistral:7b"),
    ],
)
def test_resolve_provider_ollama_tag_stays_in_name(start_server, name, sent_name):
    server = start_server(DONE)
    Agent(Model(name, base_url=URL(server.url))).run("Hi")
    assert server.bodies[0]["model"] == sent_name
