"""Sums of usage, and their cost."""

import genai_prices
import pytest

from callwright import Agent
from callwright.models.providers import PROVIDERS
from callwright.usage import NO_USAGE, Usage
from tests.support.loopback import build_completion, build_tool_call
from tests.support.provider_mocks import create_hosted_model
from tests.support.recording_tools import create_recording_tools

SONNET = "anthropic:claude-sonnet-4-5"  # dollars per million tokens: 3 in, 15 out, 0.30 cache read, 3.75 cache write


def test_cost_includes_cache_reads_and_writes():
    usage = Usage(10_000, 1_000, cached_tokens=6_000, cache_write_tokens=3_000, requests=1, model=SONNET)
    assert usage.cost == pytest.approx((1_000 * 3 + 1_000 * 15 + 6_000 * 0.3 + 3_000 * 3.75) / 1e6)


def test_cost_of_sum_prices_each_step_by_its_model():
    first = Usage(150_000, 100, model=SONNET)  # two of these would reach the long-context price
    second = Usage(1_000, 100, model="openai:gpt-4o")
    assert (first + first + second).cost == pytest.approx(2 * first.cost + second.cost)


@pytest.mark.parametrize(
    "step",
    [
        Usage(10, 5),
        Usage(10, 5, model="openai:no-such-name"),
        Usage(requests=1, model=SONNET),
        Usage(10, 5, cached_tokens=50, model=SONNET),
        *[Usage(10, 5, model=f"{name}:gpt-4o") for name in ("custom", "ollama", "vllm", "llamacpp")],
    ],
)
def test_cost_with_unpriced_step_is_none(step):
    assert (Usage(10, 5, model=SONNET) + step).cost is None


def test_cost_without_steps_is_zero():
    assert NO_USAGE.cost == 0


@pytest.mark.parametrize(
    "name", ["openai", "azure", "anthropic", "groq", "openrouter", "mistral", "deepseek", "gemini"]
)
def test_provider_name_has_price_list(name):
    assert genai_prices.data_snapshot.get_snapshot().find_provider(None, PROVIDERS[name].name, None).models


def test_run_usage_has_one_priced_entry_for_each_step(start_server):
    server = start_server(build_completion(calls=[build_tool_call("get_time", {})]), build_completion("Done."))
    model = create_hosted_model(server, "openai:gpt-4o", api="chat")
    usage = Agent(model, create_recording_tools([])).run("Go.").usage
    assert [(step.model, step.total_tokens) for step in usage.steps] == [("openai:gpt-4o", 15)] * 2
    assert usage.cost == pytest.approx(2 * (10 * 2.5 + 5 * 10) / 1e6)


def test_cost_vertex_name_with_publisher_is_priced():
    assert Usage(1000, 100, model="vertex:google/gemini-2.5-pro").cost == pytest.approx(0.00225)
