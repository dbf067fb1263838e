"""Owners, keys, approvals, export and deletion."""

import asyncio
import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from callwright import Agent, Context, tool
from callwright.errors import ConfigError, ConflictError, OwnerError
from callwright.store import BusyError
from callwright.testing import ScriptedModel, call
from tests.support.processes import kill_process
from tests.support.stored_shop import (
    ORDER,
    get_statuses,
    raise_connection_error,
)


async def test_conversation_four_run_methods_share_one_history(shop):
    chat = shop.open_chat(ORDER, "One.", ORDER, "Two.", ORDER, "Three.", ORDER, "Four.")
    results = [chat.run("1"), await chat.arun("2"), list(chat.stream("3"))[-1].result]
    results.append([event async for event in chat.astream("4")][-1].result)
    assert [result.text for result in results] == ["One.", "Two.", "Three.", "Four."]
    assert len(set(shop.orders)) == 4
    assert shop.open_chat().messages == results[-1].messages


def test_conversation_tool_receives_owner_and_context(shop):
    def get_identity(ctx: Context) -> str:
        return f"{ctx.owner} {ctx.data}"

    chat = shop.create_agent(call("get_identity"), "Done.", tools=[get_identity]).conversation(
        "chat", owner="alice", context="vip"
    )
    assert chat.run("Who?").calls[0].content == "alice vip"


def test_conversation_other_owner_raises_owner_error(shop):
    other_owner_chat = shop.open_chat("Hi.", owner="bob", approval=True)  # created before the conversation existed
    request = shop.open_chat(ORDER, approval=True).run("Pizza", key="k").pending[0]
    for attempt in (
        lambda: shop.open_chat(owner="bob"),
        lambda: shop.open_chat(owner="Alice"),
        lambda: other_owner_chat.run("Pizza", key="k"),
        lambda: other_owner_chat.approve(request.id),
        lambda: other_owner_chat.deny(request.id),
        lambda: other_owner_chat.messages,
        lambda: other_owner_chat.pending,
        *(other_owner_chat.resume, other_owner_chat.recorded, other_owner_chat.export, other_owner_chat.delete),
    ):
        with pytest.raises(OwnerError) as raised:
            attempt()
        assert "alice" not in str(raised.value)
        assert not getattr(raised.value.result, "messages", None)
    assert shop.orders == []
    assert shop.open_chat().pending == [request]


@pytest.mark.parametrize("name", [None, "", "  ", True, b"alice", "a\0b", "a\ud800", "a" * 256])
def test_conversation_invalid_owner_raises_config_error(shop, name):
    with pytest.raises(ConfigError, match="owner"):
        shop.open_chat(owner=name)
    with pytest.raises(ConfigError, match="owner"):
        shop.store.conversations(name)


def test_identifier_int_or_uuid_equals_its_string(shop):
    id = uuid.uuid4()
    shop.open_chat("Hi.", id=id, owner=7).run("Hello", key=id)
    assert shop.open_chat(id=str(id), owner="7").run("Hello", key=str(id)).text == "Hi."


def test_conversation_arbitrary_text_round_trips(shop):
    @settings(max_examples=15)
    @given(st.text(st.characters() | st.sampled_from("\0'?%{}\\"), min_size=1))
    def check_round_trip(text):
        chat = shop.open_chat("Hi.", id=f"'; -- ? %s {{now}} {uuid.uuid4()}")
        chat.run(text, key="k")
        shop.store.release_resources()
        assert chat.messages[0].text == text
        assert chat.run(text, key="k").text == "Hi."

    check_round_trip()


def test_conversation_list_export_and_delete_reflect_stored_turns(shop):
    shop.open_chat(ORDER, "Done.", id="a").run("Pizza", key="k")
    shop.open_chat("Hi.", id="b").run("Hello")
    shop.open_chat("Hi.", id="c", owner="bob").run("Hello")
    assert {(summary.id, summary.messages) for summary in shop.store.conversations("alice")} == {("a", 4), ("b", 2)}
    assert len(shop.store.conversations("alice", limit=5, offset=1)) == 1
    export = json.loads(json.dumps(shop.open_chat(id="a").export()))
    assert [message["role"] for message in export["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert (export["details"][0]["key"], export["details"][-1]["stop_reason"]) == ("k", "answer")
    shop.open_chat(id="a").delete()
    assert [summary.id for summary in shop.store.conversations("alice")] == ["b"]


def test_delete_removes_all_rows_and_frees_id(shop):
    shop.open_chat(ORDER, "Unsure.", after=raise_connection_error).run("Pizza", key="k")
    chat = shop.open_chat(call("order", item="salad"), approval=True)
    request = chat.run("Salad").pending[0]
    shop.store.enqueue_prompt("chat", "alice", "later", "Soup")
    chat.delete()
    with pytest.raises(ConflictError, match="no approval"):
        chat.approve(request.id)
    with pytest.raises(ConfigError, match="nothing to continue"):
        chat.resume()
    for table in ("conversations", "messages", "claims", "approvals", "queued"):
        assert shop.fetch_rows(f"SELECT * FROM callwright_{table}") == []
    assert len(shop.open_chat(ORDER, "Done.", owner="bob").run("Pizza", key="k").messages) == 4
    assert len(set(shop.orders)) == 2


def test_delete_during_turn_raises_busy_error(shop):
    result = shop.open_chat(ORDER, "Done.", before=lambda: shop.store.delete_conversation("chat", "alice")).run("Pizza")
    assert isinstance(result.calls[0].exception, BusyError)
    assert len(shop.open_chat().messages) == 4


def test_key_after_later_turns_returns_own_result(shop):
    chat = shop.open_chat(ORDER, "Done.", "Hi.")
    first = chat.run("Pizza", key="k")
    chat.run("Hello")
    for repeated in (chat.run("Pizza", key="k"), chat.recorded("k"), list(chat.stream("Pizza", key="k"))[-1].result):
        assert repeated.to_dict() == first.to_dict()
    assert (len(shop.orders), len(shop.model.requests)) == (1, 3)
    assert chat.resume().text == chat.recorded().text == "Hi."
    assert chat.recorded("other") is None


def test_key_with_different_prompt_raises_conflict_error(shop):
    chat = shop.open_chat("Hi.")
    chat.run("Hello", key="k")
    with pytest.raises(ConflictError, match="another prompt"):
        chat.run("Pizza", key="k")
    with pytest.raises(ConfigError, match="key names a prompt"):
        chat.run(key="k")
    assert len(chat.messages) == 2


def test_key_after_model_error_resumes_turn(shop):
    with pytest.raises(ConfigError) as raised:
        shop.open_chat(ORDER).run("Pizza", key="k")
    assert get_statuses(raised.value.result) == ["ok"]
    assert shop.open_chat().recorded("k").to_dict() == raised.value.result.to_dict()
    result = shop.open_chat(ORDER, "Done.").run("Pizza", key="k")
    assert (get_statuses(result), len(shop.orders), result.usage.requests) == (["ok", "repeated"], 1, 3)


def test_key_of_abandoned_turn_raises_conflict_error(shop):
    chat = shop.open_chat(ORDER, "Hi.", approval=True)
    chat.run("Pizza", key="k")
    chat.run("Never mind")
    with pytest.raises(ConflictError, match="moved on"):
        chat.run("Pizza", key="k")
    assert shop.orders == []


def test_key_with_typed_output_parses_stored_answer(shop):
    class Total(BaseModel):
        dollars: int

    chat = shop.open_chat('{"dollars": 9}')
    chat.run("Total?", key="k", output=Total)
    assert chat.run("Total?", key="k", output=Total).output == chat.recorded(output=Total).output == Total(dollars=9)


def test_approve_in_another_process_runs_write_once(shop, children):
    (request,) = children.start_child(
        lambda: shop.open_chat(ORDER, approval=True).run("Pizza", key="k").pending
    ).wait_for_outcome()
    chat = shop.open_chat("Done.", approval=True)
    assert (request.name, request.arguments, shop.orders) == ("order", {"item": "pizza"}, [])
    assert chat.recorded().to_dict() == chat.run("Pizza", key="k").to_dict()
    assert chat.resume().pending == chat.pending == [request]
    assert get_statuses(chat.approve(request.id)) == ["ok"]
    for repeated in (chat.approve, chat.deny):
        with pytest.raises(ConflictError, match="already decided"):
            repeated(request.id)
    assert (len(shop.orders), chat.pending) == (1, [])


@pytest.mark.parametrize("reason", ["too expensive", "", None, True])
def test_deny_with_any_reason_runs_no_write(shop, reason):
    chat = shop.open_chat(ORDER, ORDER, "Sorry.", approval=True)
    result = chat.deny(chat.run("Pizza").pending[0].id, reason)
    assert (get_statuses(result), shop.orders) == (["denied", "denied"], [])
    assert str(reason or "") in result.calls[0].content


def test_approval_async_decisions_in_one_turn_are_applied(shop):
    chat = shop.open_chat([ORDER, ORDER], "Done.", approval=True, repeatable=True)

    async def decide_both():
        second = await chat.aapprove((await chat.arun("Two")).pending[0].id)
        return await chat.adeny(second.pending[0].id, "one is enough")

    assert (get_statuses(asyncio.run(decide_both())), len(shop.orders)) == (["ok", "denied"], 1)


def test_approval_equal_calls_require_separate_decisions(shop):
    chat = shop.open_chat([ORDER, ORDER], "Done.", approval=True, repeatable=True)
    second = chat.approve(chat.run("Two").pending[0].id)
    assert (get_statuses(second), len(shop.orders)) == (["ok", "pending"], 1)
    assert get_statuses(chat.approve(second.pending[0].id)) == ["ok", "ok"]


def test_approval_predicate_pauses_only_matching_calls(shop):
    chat = shop.open_chat([call("order", item="salad"), ORDER], approval=lambda item: item == "pizza")
    assert get_statuses(chat.run("Both")) == ["ok", "pending"]


def test_approval_with_other_arguments_or_conversation_is_invalid(shop):
    chat = shop.open_chat(ORDER, "Done.", approval=True)
    other = shop.open_chat(ORDER, id="other", approval=True)
    request = chat.run("Pizza").pending[0]
    other.run("Pizza")
    with pytest.raises(ConflictError, match="no approval"):
        other.approve(request.id)
    shop.execute_sql("UPDATE callwright_approvals SET arguments = ?", '{"item": "salad"}')
    (new_request,) = chat.approve(request.id).pending
    assert (new_request.arguments, shop.orders) == ({"item": "pizza"}, [])
    assert new_request.id != request.id


def test_approval_after_new_prompt_is_withdrawn(shop):
    chat = shop.open_chat(ORDER, "Fine.", approval=True)
    request = chat.run("Pizza").pending[0]
    assert [message.status for message in chat.run("Never mind").messages if message.role == "tool"] == ["skipped"]
    with pytest.raises(ConflictError, match="withdrawn"):
        chat.approve(request.id)
    assert (shop.orders, chat.pending) == ([], [])


def test_approve_callback_crash_keeps_model_reply(shop, children):
    def open_chat(reply, approve):
        agent = shop.create_agent(reply, approval=True)
        agent.approve = approve
        return agent.conversation("chat", owner="alice")

    children.run_until_killed(lambda: open_chat(ORDER, kill_process).run("Pizza"))
    assert get_statuses(open_chat("Done.", lambda record: True).resume()) == ["ok"]


def test_conversation_without_store_raises_config_error():
    with pytest.raises(ConfigError, match="needs a store"):
        Agent(ScriptedModel(), [tool(raise_connection_error)]).conversation("chat", owner="alice")


def test_stream_with_repeated_key_replays_answer(shop):
    shop.open_chat(ORDER, "One.").run("1", key="k")
    text, finished = shop.open_chat().stream("1", key="k")
    assert text.text == finished.result.text == "One." and len(shop.orders) == 1


async def test_approval_async_decisions_across_turns_are_applied(shop):
    pay_tool = tool(lambda: "Paid.", name="pay", approval=True)
    chat = shop.open_chat(call("pay"), "No.", call("pay"), "Yes.", tools=[pay_tool])
    denied = await chat.adeny((await chat.arun("Pay.")).pending[0].id, "too much")
    approved = await chat.aapprove((await chat.arun("Pay.")).pending[0].id)
    assert (get_statuses(denied), get_statuses(approved)) == (["denied"], ["ok"])


def test_keyed_retry_with_unjoined_surrogate_pair_returns_same_turn(shop):
    results = [shop.open_chat(ORDER, "Done.").run("Pizza \ud83c\udf55", key="request")]
    results.append(shop.open_chat().run("Pizza \N{SLICE OF PIZZA}", key="request"))
    assert ([result.text for result in results], len(shop.orders)) == (["Done."] * 2, 1)
