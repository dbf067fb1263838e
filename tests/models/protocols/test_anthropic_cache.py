"""Prompt caching on Anthropic: on by default with tools, and each request extends the one before it."""

import json
from itertools import pairwise

import pytest

from callwright import Agent
from tests.support.protocol_responses import build_anthropic_body, build_tool_use_block, create_responder
from tests.support.provider_mocks import create_hosted_model, create_validating_handler, run_turn
from tests.support.recording_tools import create_recording_tools
from tests.support.request_validators import assert_rule, validate_anthropic_request

ANSWER = build_anthropic_body("Done.")
CALL = build_anthropic_body(build_tool_use_block("get_time", {}))
EPHEMERAL = {"type": "ephemeral"}


@pytest.fixture
def start_agent(start_server):
    def start_with_responses(*responses, validate_request=validate_anthropic_request, **options):
        server = start_server(create_validating_handler(validate_request, *map(create_responder, [*responses, ANSWER])))
        options = {"tools": create_recording_tools([], "read")} | options
        return Agent(create_hosted_model(server, "anthropic:claude"), **options), server

    return start_with_responses


def assert_prefix_is_stable(bodies):
    def list_cached_items(body):
        blocks = [(turn["role"], block) for turn in body["messages"] for block in turn["content"]]
        return [body["tools"], body.get("system"), body.get("tool_choice"), *blocks]

    for earlier, later in pairwise(map(list_cached_items, bodies)):
        assert later[: len(earlier)] == earlier


@pytest.mark.parametrize(
    ("options", "expected_value"),
    [
        ({}, EPHEMERAL),
        ({"tools": []}, None),
        ({"tools": [], "settings": {"cache_control": EPHEMERAL}}, EPHEMERAL),
        ({"settings": {"cache_control": EPHEMERAL | {"ttl": "1h"}}}, EPHEMERAL | {"ttl": "1h"}),
        ({"settings": {"cache_control": None}}, None),
        ({"settings": {"cache_control": False}}, None),
    ],
)
def test_cache_control_is_default_with_tools(start_agent, options, expected_value):
    agent, server = start_agent(instructions="Be brief. " * 300, **options)
    agent.run("Go.")
    body = server.bodies[0]
    if expected_value:
        assert body["cache_control"] == body["system"][0]["cache_control"] == expected_value
    else:
        assert b"cache_control" not in server.received[0].raw


def test_later_system_message_keeps_prefix(start_agent):
    agent, server = start_agent(CALL, instructions="Be brief.")
    history = agent.run("One.").messages
    agent.run("Two.", history=[*history, {"role": "system", "content": "The shop has closed."}])
    assert_prefix_is_stable(server.bodies)
    assert "The shop has closed." in str(server.bodies[-1]["messages"][-1])


@pytest.mark.parametrize("stream", [False, True])
def test_step_limit_keeps_prefix_in_later_turns(start_agent, stream):
    agent, server = start_agent(CALL, max_steps=1)
    history = run_turn(agent, stream).messages
    agent.run("Thanks.", history=json.loads(json.dumps(history)))
    assert_prefix_is_stable(server.bodies)
    assert server.bodies[1]["messages"][-1]["content"][-1]["text"] == "Answer now, without calling any tool."


def test_step_limit_is_enforced_if_note_is_ignored(start_agent):
    agent, server = start_agent(CALL, CALL, max_steps=1)
    result = agent.run("Go.")
    assert (result.text, len(result.calls), result.usage.requests) == ("Done.", 1, 3)
    assert [body.get("tool_choice") for body in server.bodies] == [None, None, {"type": "none"}]


@pytest.mark.parametrize("options", [{"tool_choice": "none"}, {"settings": {"cache_control": None}}])
def test_tool_choice_none_is_sent_when_no_cache_is_lost(start_agent, options):
    agent, server = start_agent(*[CALL] * ("settings" in options), max_steps=1)
    agent.run("Go.", **options)
    assert server.bodies[-1]["tool_choice"] == {"type": "none"}


def test_forced_choice_in_words_keeps_prefix(start_agent):
    def validate_request(body):
        validate_anthropic_request(body)
        assert_rule("tool_choice" not in body, 'tool_choice: "tool" is not supported')

    agent, server = start_agent(CALL, validate_request=validate_request)
    agent.run("Go.", tool_choice="get_time")
    assert len(server.bodies) == 3
    assert_prefix_is_stable(server.bodies[1:])
