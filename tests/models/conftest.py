"""Fixtures for the tests of providers and endpoints."""

from itertools import chain

import pytest

from callwright.models.providers import PROVIDERS


@pytest.fixture
def provider_keys(monkeypatch):
    """Set each provider's key variable to "secret-NAME" and what its address needs, and unset the other variables."""
    monkeypatch.delenv("OPENAI_API_VERSION", raising=False)
    for profile in PROVIDERS.values():
        for name in (*profile.key_variables, profile.url_variable, *chain(*profile.url_parameters.values())):
            monkeypatch.delenv(name, raising=False)
        for name in profile.key_variables:
            if not name.endswith("_TOKEN"):
                monkeypatch.setenv(name, f"secret-{name}")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://shop.openai.azure.com")
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_RESOURCE", "shop")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
