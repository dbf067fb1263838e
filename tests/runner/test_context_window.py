"""Fitting history and tools into a model's limits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright import Agent, Message, Tool, from_openai
from callwright.errors import ContextOverflowError
from callwright.messages import Call
from callwright.runner.context_window import fit_history, measure_item
from callwright.testing import ScriptedModel, call
from tests.support.loopback import ScriptedResponse, build_completion

OVERFLOW = ScriptedResponse({"error": {"code": "context_length_exceeded", "message": "Too long."}}, 400)


def build_history(turns):
    messages = [Message("system", "rules")]
    for turn, steps in enumerate(turns):
        messages.append(Message("user", f"request {turn}"))
        for step, length in enumerate(steps):
            calls = [Call(f"c{turn}_{step}_{n}", "f") for n in range(2)]
            messages.append(Message("assistant", calls=calls))
            messages += [Message("tool", "x" * length, call_id=c.id, name="f") for c in calls]
        messages.append(Message("assistant", "answer"))
    return messages


def build_many_tools(count):
    def build_definition(name, description):
        return {"name": name, "description": description, "parameters": {"properties": {"n": {"type": "integer"}}}}

    filler = [build_definition(f"report_{n}", f"Quarterly report number {n}.") for n in range(count)]
    named = [build_definition("bake_pizza", "Bake a pizza."), build_definition("book.flight", "Book a flight.")]
    return [Tool.from_schema(entry, lambda n=0: n) for entry in filler + named]


@given(st.lists(st.lists(st.integers(0, 200), max_size=6), min_size=1, max_size=8), st.integers(600, 3000))
def test_trimming_keeps_pairs_and_last_prompt(turns, byte_budget):
    messages = build_history(turns)[:-1]
    kept = list(fit_history(messages, byte_budget))
    assert from_openai(kept) == kept
    assert kept[0] is messages[0]
    assert kept[1].starts_turn
    assert kept[-1] is messages[-1]
    assert Message("user", f"request {len(turns) - 1}") in kept
    assert sum(map(measure_item, kept[2:])) <= byte_budget


def test_trimming_rarely_moves_cut():
    messages = build_history([[50]] * 100)
    ends = [index + 1 for index, message in enumerate(messages) if message.starts_turn]
    assert len({fit_history(messages[:end], 8000)[1].text for end in ends}) < 8


def test_history_is_trimmed_only_after_overflow(start_server):
    server = start_server(lambda request: OVERFLOW if len(request.raw) > 9000 else build_completion("Done."))
    agent, history = Agent(server.model()), build_history([[200]] * 40)
    result = agent.run("go", history=history)
    assert len(server.bodies[0]["messages"]) == len(history) + 1
    assert len(result.messages) == len(history) + 2
    server.received.clear()
    agent.run("more", history=result.messages)
    assert len(server.bodies) == 1
    with pytest.raises(ContextOverflowError):
        agent.run("x" * 20000)


def test_tools_over_limit_are_selected_and_searchable():
    found = call("use_found_tool", name="book_flight", arguments={"n": "2"})
    model = ScriptedModel("Baked.", call("search_more_tools", query="flight"), found, "Booked.")
    model.capabilities.record_tool_limit(128)
    agent = Agent(model, build_many_tools(300))
    result = agent.run("Now a flight.", history=agent.run("A pizza, please.").messages)
    shown = [entry["function"]["name"] for entry in model.requests[0]["tools"]]
    assert "bake_pizza" in shown
    assert "book_flight" not in shown
    assert all(request["tools"] == model.requests[0]["tools"] for request in model.requests)
    assert "book_flight" in result.calls[0].content
    assert (result.calls[1].name, result.calls[1].result) == ("book.flight", 2)


def test_all_tools_are_offered_until_server_refuses(start_server):
    too_many = ScriptedResponse(
        {"error": {"code": "array_above_max_length", "param": "tools", "message": "Too long."}}, 400
    )
    for refusal in (OVERFLOW, too_many):
        server = start_server(refusal, build_completion("Done."))
        Agent(server.model(), build_many_tools(300)).run("A pizza, please.")
        assert [len(body["tools"]) > 128 for body in server.bodies] == [True, False]


def test_long_prompt_and_huge_result_are_trimmed(start_server):
    model = ScriptedModel(call("dump"), "Done.", window=1000)
    history = [{"role": "user", "content": "d" * 9000}, {"role": "assistant", "content": "ok"}]
    Agent(model, [Tool(lambda: "x" * 50_000, name="dump")]).run("go", history=history)
    assert [message["role"] for message in model.requests[1]["messages"]] == ["user", "assistant", "tool"]
    assert model.requests[1]["messages"][2]["content"].endswith("too long]")


def test_overflow_does_not_trim_other_conversation(start_server):
    server = start_server(OVERFLOW, build_completion("Done."))
    agent = Agent(server.model())
    for _ in range(2):
        agent.run("go", history=build_history([[200]] * 40))
    assert server.bodies[2] == server.bodies[0]
