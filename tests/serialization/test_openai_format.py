"""Importing and exporting histories."""

import copy
import json
import pickle

import pytest

from callwright import Agent, from_openai, to_openai, tool
from callwright.errors import ConfigError
from callwright.testing import ScriptedModel, call
from tests.support.loopback import (
    build_tool_call,
)
from tests.support.turns import add, assert_valid_history


def test_history_survives_json_pickle_and_openai_format():
    model = ScriptedModel([call("add", a=1, b=2), call("nope")], "3.", *["Again."] * 5)
    agent = Agent(model, [add])
    messages = agent.run("go").messages
    forms = [messages, json.loads(json.dumps(messages)), pickle.loads(pickle.dumps(messages)), copy.deepcopy(messages)]
    assert all(from_openai(form) == messages for form in forms)
    for form in [*forms, to_openai(messages)]:
        agent.run("more", history=form)
    assert all(request == model.requests[2] for request in model.requests[3:])
    assert model.requests[2]["messages"][:-1] == to_openai(messages)
    with pytest.raises(TypeError, match="read-only"):
        messages[0]["content"] = "changed"


def test_imported_history_is_repaired_and_runs_no_call():
    ran = []
    legacy = {"role": "assistant", "content": None, "function_call": {"name": "pay", "arguments": "{broken"}}
    history = [
        {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]},
        {"role": "user", "content": "pay"},
        legacy,
        {"role": "function", "name": "pay", "content": "paid"},
        {"role": "user", "content": "twice"},
        {"role": "assistant", "tool_calls": [build_tool_call("pay", {}), build_tool_call("pay", {})]},
    ]
    result = Agent(ScriptedModel("Done."), [tool(lambda: ran.append(1), name="pay")]).run(history=history)
    assert_valid_history(result.messages)
    assert not ran


@pytest.mark.parametrize(
    "history",
    ["[]", [{"content": "x"}], [{"role": "robot"}], [{"role": "tool", "tool_call_id": "x"}], [5]],
)
def test_invalid_history_raises_config_error(history):
    with pytest.raises(ConfigError, match="history"):
        Agent(ScriptedModel()).run("go", history=history)


def build_unidentified_calls(*results):
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("get_debt", "get_savings")]
    return [{"role": "assistant", "tool_calls": calls}, *({"role": "tool"} | result for result in results)]


@pytest.mark.parametrize("name_key", ["name", "tool_name"])
def test_result_without_id_is_paired_by_name(name_key):
    history = build_unidentified_calls({name_key: "get_savings", "content": 0}, {name_key: "get_debt", "content": "15"})
    reply, *results = from_openai(history)
    names = {call.id: call.name for call in reply.calls}
    assert {names[result.call_id]: result.text for result in results} == {"get_savings": "0", "get_debt": "15"}


@pytest.mark.parametrize(
    ("history", "expected_text"),
    [
        (build_unidentified_calls({"content": "900"}), "several calls"),
        (build_unidentified_calls({"name": "get_rate", "content": "9"}), "get_rate"),
        ([{"role": "user", "text": "No peanuts."}], "'text' would be lost"),
        ([{"role": "user", "content": "What is it?", "images": ["aGk="]}], "'images' would be lost"),
        ([{"role": "assistant", "content": "Ok.", "toolCalls": [{"name": "pay"}]}], "'toolCalls' would be lost"),
        ([{"role": "user", "content": [{"type": "input_audio", "input_audio": {}}]}], "input_audio"),
    ],
)
def test_content_that_would_be_misread_raises_config_error(history, expected_text):
    with pytest.raises(ConfigError, match=expected_text):
        from_openai(history)


def test_parts_are_read_as_content_beside_application_keys():
    (message,) = from_openai([{"id": "m1", "role": "user", "parts": [{"type": "text", "text": "No peanuts."}]}])
    assert message == {"role": "user", "content": "No peanuts."}
