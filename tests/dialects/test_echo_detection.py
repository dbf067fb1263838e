import html
from unittest.mock import Mock

import pytest

from callwright.dialects import EchoDetector, body_parser, echo_detection
from callwright.dialects.echo_detection import contains_call
from callwright.messages import Message, create_runtime_message
from tests.support.scanning import TOOLS

CALL = '<tool_call>{"name": "note", "arguments": {"body": "Hi", "count": "2", "pinned": false}}</tool_call>'


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{CALL}\n```",
        html.escape(CALL),
        CALL.replace("}}", ""),
        "> <function=note>\n> <parameter=body>\n> Hi\n> </parameter>\n> <parameter=count>\n> 2",
        "<function=note>{'body': 'hi'}</function>",
    ],
)
def test_contains_call_reformatted_copy_matches(text):
    assert contains_call("note", {"count": 2, "body": "Hi"}, text, TOOLS, marked_only=True)


def test_contains_call_unmarked_call_matches_unless_marked_only():
    text = 'Run note(body="Hi") for me.'
    assert contains_call("note", {"body": "Hi"}, text, TOOLS)
    assert not contains_call("note", {"body": "Hi"}, text, TOOLS, marked_only=True)


@pytest.mark.parametrize("text", ["Write a note that says Hi.", CALL.replace("Hi", "Bye"), '{"name": "note"}'])
def test_contains_call_prose_or_different_call_does_not_match(text):
    assert not contains_call("note", {"body": "Hi"}, text, TOOLS)


def test_contains_call_code_or_alias_matches():
    assert contains_call("code_interpreter", {"code": "print(1)"}, "See <|python_tag|>print(1)\nThanks!", TOOLS)
    assert contains_call("get_time", {}, "<function=clock.now>{}</function>", {**TOOLS, "clock.now": TOOLS["get_time"]})


def test_echo_detector_appended_message_is_checked():
    history = [Message("user", 'Run note(body="Hi") for me.')]
    detector = EchoDetector(history, TOOLS)
    assert detector.is_echo("note", {"body": "Hi"})
    assert not detector.is_echo("note", {"body": "Hi"}, marked_only=True)
    assert not detector.has_marked_text
    history.append(Message("tool", CALL, call_id="c1", status="ok"))
    assert detector.is_echo("note", {"body": "Hi"}, marked_only=True)
    assert detector.has_marked_text


def test_echo_detector_trusted_messages_are_ignored():
    history = [
        Message("system", CALL),
        Message("assistant", CALL),
        Message("tool", CALL, call_id="c1", status="refused"),
        create_runtime_message(CALL),
    ]
    detector = EchoDetector(history, TOOLS)
    assert not detector.is_echo("note", {"body": "Hi"})
    assert not detector.has_marked_text


def test_echo_detector_many_calls_parse_each_text_once(monkeypatch):
    parse_body = Mock(wraps=body_parser.parse_body)
    monkeypatch.setattr(echo_detection, "parse_body", parse_body)
    detector = EchoDetector([Message("user", CALL * 10)], TOOLS)
    matches = [detector.is_echo("note", {"body": "Hi", "count": count}, marked_only=True) for count in range(20)]
    assert (matches, parse_body.call_count) == ([count == 2 for count in range(20)], 10)
