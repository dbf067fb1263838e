"""The address of each provider, from options and from the environment. Nothing here sends a request."""

import pytest

from callwright import Model
from callwright.errors import ConfigError

pytestmark = pytest.mark.usefixtures("provider_keys")
VERTEX_URL = "https://europe-west1-aiplatform.googleapis.com/v1/projects/p/locations/europe-west1"


@pytest.mark.parametrize("path", ["", "/", "/anthropic", "/anthropic/", "/gateway/v1/shop"])
def test_messages_url_equals_sdk_url(monkeypatch, path):
    from anthropic import Anthropic

    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"https://example.test{path}")
    with Anthropic() as client:
        assert Model("anthropic:m").endpoint.url == f"{str(client.base_url).rstrip('/')}/v1/messages"


@pytest.mark.parametrize(
    ("name", "options", "expected_url"),
    [
        ("anthropic:m", {"base_url": "https://example.test/a/v1"}, "https://example.test/a/v1/messages"),
        ("anthropic:m", {"base_url": "https://example.test/a/messages"}, "https://example.test/a/messages"),
        (
            "m",
            {"base_url": "https://shop.services.ai.azure.com/anthropic/v1", "api": "anthropic"},
            "https://shop.services.ai.azure.com/anthropic/v1/messages",
        ),
        ("bedrock:m", {"api": "responses"}, "https://bedrock-mantle.eu-west-1.api.aws/openai/v1/responses"),
        ("bedrock:m", {"base_url": "https://example.test/anthropic"}, "https://example.test/anthropic/v1/messages"),
        ("bedrock:m", {"base_url": "https://example.test/v1"}, "https://example.test/v1/chat/completions"),
        ("vertex:m", {"base_url": VERTEX_URL}, f"{VERTEX_URL}/endpoints/openapi/chat/completions"),
        ("vertex:m", {"base_url": f"{VERTEX_URL}/endpoints/12"}, f"{VERTEX_URL}/endpoints/12/chat/completions"),
        (
            "vertex:claude@1",
            {"base_url": f"{VERTEX_URL}/publishers/anthropic/models"},
            f"{VERTEX_URL}/publishers/anthropic/models/claude@1:rawPredict",
        ),
    ],
)
def test_build_urls_completes_base_url(name, options, expected_url):
    assert Model(name, api_key="key", **options).endpoint.url == expected_url


@pytest.mark.parametrize("location", ["global", "eu", "us-east5"])
def test_vertex_origin_equals_sdk_origin(monkeypatch, location):
    from anthropic import AnthropicVertex

    monkeypatch.setenv("CLOUD_ML_REGION", location)
    with AnthropicVertex(access_token="token") as client:
        location_url = f"{str(client.base_url).rstrip('/')}/projects/shop/locations/{location}"
    endpoint = Model("vertex:claude", api="anthropic", api_key="token").endpoint
    assert endpoint.stream_url == f"{location_url}/publishers/anthropic/models/claude:streamRawPredict"


@pytest.mark.parametrize(
    ("value", "expected_url"),
    [
        ("gpu.test", "http://gpu.test:11434/v1"),
        ("gpu.test:9000", "http://gpu.test:9000/v1"),
        (":9000", "http://127.0.0.1:9000/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://gpu.test/ollama/", "https://gpu.test/ollama/v1"),
    ],
)
def test_ollama_host_variable_is_completed(monkeypatch, value, expected_url):
    monkeypatch.setenv("OLLAMA_HOST", value)
    assert Model("ollama:m").endpoint.base_url == expected_url


@pytest.mark.parametrize(
    ("name", "variable"),
    [("bedrock:m", "AWS_REGION"), ("foundry:m", "ANTHROPIC_FOUNDRY_RESOURCE"), ("vertex:m", "GOOGLE_CLOUD_PROJECT")],
)
def test_build_urls_missing_parameter_names_variable(monkeypatch, name, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(ConfigError, match=variable):
        Model(name, api_key="key")
