"""The loop: its entry points, limits and forced choices."""

import asyncio
import json

import pytest

from callwright import Agent, Tool, tool
from callwright import events as ev
from callwright.errors import (
    BudgetError,
    ConfigError,
    ModelError,
)
from callwright.testing import ScriptedModel, call
from tests.support.loopback import (
    ScriptedResponse,
    build_call_fragment,
    build_completion,
    build_stream,
    build_tool_call,
)
from tests.support.turns import (
    add,
    assert_valid_history,
    collect_events,
)


def test_four_entry_points_give_equal_results(start_server):
    whole = [build_completion(calls=[build_tool_call("add", {"a": 1, "b": 2})]), build_completion("It is 3.")]
    pieces = [
        build_stream(build_call_fragment('{"a": 1, ', id="call_1", name="add"), build_call_fragment('"b": 2}')),
        build_stream("It ", "is 3."),
    ]
    server = start_server(*whole, *pieces, *pieces, *whole)
    agent = Agent(server.model(), [add], instructions="Be brief.")
    results = [agent.run("1+2?"), asyncio.run(agent.arun("1+2?"))]
    events = list(agent.stream("1+2?"))
    results += [events[-1].result, asyncio.run(collect_events(agent.astream("1+2?")))[-1].result]
    assert all(result.messages == results[0].messages and result.text == "It is 3." for result in results)
    assert [body.get("stream", False) for body in server.bodies] == [False] * 4 + [True] * 4
    assert set(server.bodies[0]) == {"model", "messages", "tools"}
    assert (results[0].usage.total_tokens, results[0].usage.requests) == (30, 2)
    assert [type(event) for event in events] == [
        *(ev.CallStarted, ev.ArgumentsDelta, ev.ArgumentsDelta, ev.CallRunning, ev.CallFinished),
        *(ev.TextDelta, ev.TextDelta, ev.Finished),
    ]
    assert [events[1].partial, events[2].partial] == [{"a": 1}, {"a": 1, "b": 2}]


@pytest.mark.parametrize(("last", "text"), [("So far 3.", "So far 3."), (call("add", a=9, b=9), "")])
def test_step_limit_sends_last_request_without_tools(last, text):
    model = ScriptedModel(call("add", a=1, b=1), call("add", a=1, b=2), last)
    result = Agent(model, [add], max_steps=2).run("go")
    assert (result.text, result.stop_reason) == (text, "step_limit")
    assert [request.get("tool_choice") for request in model.requests] == [None, None, "none"]
    assert [record.result for record in result.calls if record.status == "ok"] == [2, 3]
    assert_valid_history(result.messages)


def test_turn_continued_after_error_repeats_no_write(start_server):
    orders = []
    order = build_completion(calls=[build_tool_call("order", {})])
    server = start_server(order, ScriptedResponse({"error": {"message": "no"}}, 400), order, build_completion("Done."))
    agent = Agent(server.model(), [tool(lambda: orders.append(1), name="order")])
    with pytest.raises(ModelError) as raised:
        agent.run("go")
    assert_valid_history(raised.value.result.messages)
    result = agent.run(history=json.loads(json.dumps(raised.value.result.messages)))
    assert (orders, [record.status for record in result.calls], result.text) == ([1], ["ok", "repeated"], "Done.")


def test_token_budget_stops_next_request(start_server):
    server = start_server(build_completion(calls=[build_tool_call("add", {"a": 1, "b": 2})]))
    with pytest.raises(BudgetError, match="30 tokens") as raised:
        Agent(server.model(), [add], token_budget=20).run("go")
    assert len(raised.value.result.calls) == len(server.bodies) == 2


def test_forced_choice_holds_until_valid_call():
    other = tool(lambda: 1, name="other")
    model = ScriptedModel(call("other"), call("add", a=1, b=1), "2.")
    result = Agent(model, [add, other], settings={"temperature": 0}).run("go", tool_choice="add", settings={"seed": 1})
    forced = {"type": "function", "function": {"name": "add"}}
    assert [request.get("tool_choice") for request in model.requests] == [forced, forced, None]
    assert [record.status for record in result.calls] == ["refused", "ok"]
    assert (model.requests[0]["temperature"], model.requests[0]["seed"]) == (0, 1)


def test_invalid_option_raises_config_error():
    agent = Agent(ScriptedModel(), [add])
    for options, named in [({"tool_choice": "sub"}, "sub"), ({"temperature": 0}, "settings")]:
        with pytest.raises(ConfigError, match=named):
            agent.run("go", **options)
    with pytest.raises(ConfigError, match="instructions"):
        Agent(ScriptedModel(), instructions=["Be brief."])
    with pytest.raises(ConfigError, match="no handler"):
        Agent(ScriptedModel(), [Tool.from_schema({"name": "f"})]).run("go")
