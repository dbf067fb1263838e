"""Settings under one protocol's names, sent with another."""

import copy
import json

import pytest

from callwright.messages import Message
from callwright.models.protocols.registry import create_encoder
from callwright.models.providers import ANY_SERVER, PROVIDERS
from callwright.models.types import ModelRequest
from tests.support.request_validators import (
    create_chat_validator,
    validate_anthropic_request,
    validate_responses_request,
)

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
CHAT_SETTINGS = {
    "temperature": 0,
    "top_p": 0.5,
    "seed": 1,
    "stop": "END",
    "frequency_penalty": 0.1,
    "presence_penalty": None,
    "verbosity": "low",
    "reasoning_effort": "minimal",
    "max_completion_tokens": 99,
    "user": "u1",
    "service_tier": "default",
    "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA, "strict": True}},
}


def encode_twice(api, profile, settings, cache_key=""):
    encoder = create_encoder(api, profile, "m")
    original = copy.deepcopy(settings)
    request = ModelRequest("", [Message("user", "Hi.")], settings=settings, cache_key=cache_key)
    data = encoder.encode_request(request)
    assert (encoder.encode_request(request), settings) == (data, original)
    return json.loads(data)


def test_chat_settings_on_messages_are_mapped_or_dropped_with_one_warning(caplog):
    body = encode_twice("anthropic", PROVIDERS["anthropic"], CHAT_SETTINGS)
    validate_anthropic_request(body)
    assert body["output_config"] == {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}}
    assert (body["stop_sequences"], body["max_tokens"], body["metadata"]) == (["END"], 99, {"user_id": "u1"})
    [warning] = caplog.messages
    assert warning.endswith(": frequency_penalty, seed, temperature, top_p, verbosity.")


def test_chat_settings_on_responses_are_mapped_or_dropped_with_one_warning(caplog):
    body = encode_twice("responses", PROVIDERS["openai"], CHAT_SETTINGS)
    validate_responses_request(body)
    output_format = {"type": "json_schema", "name": "answer", "schema": SCHEMA, "strict": True}
    assert body["text"] == {"verbosity": "low", "format": output_format}
    assert (body["temperature"], body["max_output_tokens"], body["reasoning"]) == (0, 99, {"effort": "minimal"})
    [warning] = caplog.messages
    assert warning.endswith(": frequency_penalty, seed, stop.")


def test_json_mode_is_mapped_on_responses_and_dropped_on_messages(caplog):
    settings = {"response_format": {"type": "json_object"}}
    assert encode_twice("responses", PROVIDERS["openai"], settings)["text"] == {"format": {"type": "json_object"}}
    validate_anthropic_request(encode_twice("anthropic", PROVIDERS["anthropic"], settings))
    assert "response_format" in caplog.text


@pytest.mark.parametrize("provider", ["openai", "groq", "mistral", "deepseek", "gemini", "cerebras", "zai"])
def test_chat_settings_satisfy_provider_rules(provider):
    settings = {"max_completion_tokens": 9, "store": False, "logit_bias": {"1": 1}}
    body = encode_twice("chat", PROVIDERS[provider], settings, cache_key="key")
    create_chat_validator(provider)(body)
    assert body.get("max_tokens", body.get("max_completion_tokens")) == 9


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_unknown_setting_is_sent_unchanged(api, caplog):
    assert encode_twice(api, ANY_SERVER, {"cache_salt": "a"})["cache_salt"] == "a"
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("provider", "api", "settings", "expected_key"),
    [
        ("openai", "responses", {}, "hash"),
        ("openai", "chat", {}, "hash"),
        ("mistral", "chat", {}, "hash"),
        ("openai", "responses", {"prompt_cache_key": "own"}, "own"),
        ("openai", "responses", {"prompt_cache_key": None}, "absent"),
        ("groq", "chat", {}, "absent"),
        ("azure", "anthropic", {}, "absent"),
    ],
)
def test_prompt_cache_key_is_sent_where_supported(provider, api, settings, expected_key):
    body = encode_twice(api, PROVIDERS[provider], settings, cache_key="hash")
    assert body.get("prompt_cache_key", "absent") == expected_key
