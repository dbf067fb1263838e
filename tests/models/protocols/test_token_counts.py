"""Usage, and the reasons for which a response ends early."""

import pytest

from callwright import Agent
from callwright.errors import ReplyError
from tests.support.loopback import build_completion
from tests.support.protocol_responses import (
    build_anthropic_body,
    build_anthropic_events,
    build_message_item,
    build_reasoning_item,
    build_responses_body,
    create_responder,
)
from tests.support.provider_mocks import build_sse_response, create_hosted_model, run_turn

COUNTS = {"prompt_tokens": 12, "completion_tokens": 3}


@pytest.mark.parametrize(
    ("fields", "output_tokens", "reasoning_tokens"),
    [
        ({"total_tokens": 815}, 803, 800),
        ({"total_tokens": 815, "completion_tokens_details": {"reasoning_tokens": 800}}, 803, 800),
        ({"completion_tokens_details": {"reasoning_tokens": 800}}, 803, 800),
        ({"total_tokens": 15, "reasoning_tokens": 800}, 803, 800),
        ({"total_tokens": 15, "completion_tokens_details": {"reasoning_tokens": 2}}, 3, 2),
        ({"total_tokens": 1}, 3, 0),
        ({"total_tokens": "many"}, 3, 0),
    ],
)
def test_chat_usage_counts_reasoning_once(start_server, fields, output_tokens, reasoning_tokens):
    usage = Agent(start_server(build_completion("Four.") | {"usage": COUNTS | fields}).model()).run("Go.").usage
    assert (usage.input_tokens, usage.output_tokens, usage.reasoning_tokens) == (12, output_tokens, reasoning_tokens)


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (
            "chat",
            build_completion("A")
            | {"usage": COUNTS | {"prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 1}}},
        ),
        (
            "chat",
            build_completion("A")
            | {"usage": COUNTS | {"prompt_cache_hit_tokens": 4, "cache_creation_input_tokens": 1}},
        ),
        (
            "responses",
            build_responses_body(
                build_message_item("A"), usage={"input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 1}}
            ),
        ),
        ("anthropic", build_anthropic_body("A")),
    ],
)
def test_usage_has_cache_reads_and_writes(start_server, api, body):
    usage = Agent(start_server(body).model(api=api)).run("Go.").usage
    assert (usage.cached_tokens, usage.cache_write_tokens) == (4, 1)


def test_usage_of_broken_anthropic_stream_is_counted(start_server):
    body = build_anthropic_body("A")
    server = start_server(
        build_sse_response(build_anthropic_events(body)[:1]), create_responder(body)({"stream": True})
    )
    assert run_turn(Agent(create_hosted_model(server, "anthropic:m")), True).usage.input_tokens == 20


@pytest.mark.parametrize(
    ("api", "failed_body", "body"),
    [
        ("chat", build_completion(finish="error"), build_completion("A")),
        ("responses", build_responses_body(status="failed"), build_responses_body(build_message_item("A"))),
    ],
)
def test_usage_of_failed_response_is_counted(start_server, api, failed_body, body):
    assert Agent(start_server(failed_body, body).model(api=api)).run("Go.").usage.total_tokens == 30


def test_repetition_finish_reason_is_truncation(start_server):
    results = [
        Agent(start_server(build_completion("A A", finish=reason)).model()).run("Go.")
        for reason in ("repetition", "length")
    ]
    assert results[0].stop_reason == results[1].stop_reason != "answer"


def test_incomplete_response_error_names_reason(start_server):
    details = {"reason": "reasoning_deadline_exceeded"}
    server = start_server(build_responses_body(build_reasoning_item(), status="incomplete", incomplete_details=details))
    with pytest.raises(ReplyError, match="reasoning_deadline_exceeded"):
        Agent(server.model(api="responses")).run("Go.")
