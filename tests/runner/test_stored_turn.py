"""Requests that someone else decides, or that the client runs."""

import asyncio
import copy

import pytest

from callwright import Agent, Context, File, Tool, ToolError, tool
from callwright.errors import ConfigError, ConflictError, EditError, RoleError
from callwright.results import Approved
from callwright.testing import ScriptedModel, call
from tests.support.stored_shop import ORDER
from tests.support.turns import get_statuses

REFUND = call("refund", amount=5000)
MANAGER = {"by": "maria", "role": "manager"}


class Desk:
    def __init__(self, store):
        self.store = store
        self.payments = []
        self.is_enabled = True
        self.error = None

    def refund(self, ctx: Context, amount: int):
        self.payments.append((ctx.data, amount))
        if self.error:
            raise self.error
        return f"Paid {amount}."

    def open_chat(self, *replies, **options):
        self.model = ScriptedModel(*replies)
        tools = [tool(self.refund, approver="manager", enabled=lambda ctx: self.is_enabled)]
        self.agent = Agent(self.model, tools, store=self.store, **options)
        return self.agent.conversation("chat", owner="alice", context="alice's")

    def request_refund(self, *, is_deferred):
        (request,) = self.open_chat(REFUND).run("Refund me.").pending
        if is_deferred:
            self.open_chat("A day or so.").run("How long will it take?")
        return request


@pytest.fixture
def desk(store_location):
    return Desk(store_location)


both_timings = pytest.mark.parametrize("is_deferred", [False, True], ids=["paused", "deferred"])


@both_timings
def test_request_is_decided_once_and_only_with_its_role(desk, is_deferred):
    request = desk.request_refund(is_deferred=is_deferred)
    chat = desk.open_chat("Refunded.")
    assert desk.agent.store.list_approvals(approver="manager") == chat.pending == [request]
    for decide in (chat.approve, chat.deny):
        with pytest.raises(RoleError):
            decide(request.id, by="alice")
    result = chat.approve(request.id, **MANAGER)
    assert (result.text, result.calls[0].result, result.calls[0].decided_by) == ("Refunded.", "Paid 5000.", "maria")
    with pytest.raises(ConflictError):
        chat.approve(request.id, **MANAGER)
    assert (desk.payments, chat.pending, chat.unknown) == ([("alice's", 5000)], [], [])
    assert chat.recorded().calls[0].decided_by == "maria"
    assert "Paid 5000." in desk.model.requests[0]["messages"][-1]["content"]


@both_timings
def test_edited_arguments_are_validated_run_and_recorded(desk, is_deferred):
    request = desk.request_refund(is_deferred=is_deferred)
    chat = desk.open_chat("Refunded.")
    with pytest.raises(EditError, match="still waits"):
        chat.approve(request.id, arguments={"amount": "a lot"}, **MANAGER)
    result = chat.approve(request.id, arguments={"amount": 400}, **MANAGER)
    assert result.calls[0].arguments == chat.recorded().calls[0].arguments == {"amount": 400}
    assert desk.payments == [("alice's", 400)]


@both_timings
def test_denial_and_disabled_tool_run_nothing(desk, is_deferred):
    request = desk.request_refund(is_deferred=is_deferred)
    result = desk.open_chat("Sorry.").deny(request.id, "too much", **MANAGER)
    assert (get_statuses(result), "too much" in result.calls[0].content) == (["denied"], True)
    request = desk.request_refund(is_deferred=is_deferred)
    desk.is_enabled = False
    assert get_statuses(desk.open_chat("Sorry.").approve(request.id, **MANAGER)) == ["refused"]
    assert not desk.payments


def test_waiting_request_refuses_further_calls_and_deferred_success_refuses_repeat(desk):
    request = desk.request_refund(is_deferred=False)
    result = desk.open_chat(call("refund", amount=1), "It is waiting.").run("Hurry!")
    assert (get_statuses(result), result.pending) == (["refused"], [])
    assert "waits" in desk.model.requests[0]["messages"][2]["content"]
    assert get_statuses(desk.open_chat(REFUND, "Done.").approve(request.id, **MANAGER)) == ["ok", "repeated"]


def test_approve_callback_cannot_stand_in_for_role(desk):
    assert desk.open_chat(REFUND, approve=lambda record: True).run("Refund me.").stop_reason == "pending"
    assert not desk.payments


def test_deferred_write_interrupted_is_unknown_and_never_rerun(desk):
    request = desk.request_refund(is_deferred=True)
    desk.error = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        desk.open_chat().approve(request.id, **MANAGER)
    chat = desk.open_chat("It must be checked.", REFUND, "Still unsure.")
    assert get_statuses(chat.resume()) == ["unknown"]
    assert get_statuses(chat.run("Again!")) == ["refused"]
    assert (len(desk.payments), len(chat.unknown), chat.pending) == (1, 1, [])


def test_recorded_decision_is_carried_out_before_next_prompt(desk):
    request = desk.request_refund(is_deferred=True)
    chat = desk.open_chat("Yes, it is paid.")
    asyncio.run(chat.arecord_decision(request.id, Approved(**MANAGER)))
    assert chat.recorded().stop_reason == "error"
    assert chat.run("Any news?", key="news").text == chat.recorded("news").text == "Yes, it is paid."
    assert [message.outcome for message in chat.messages[-3:]] == ["ok", None, None]
    assert len(desk.payments) == 1


def create_locator(*replies, store=None, **options):
    get_location = Tool.from_schema({"name": "get_location"}, external=True, **options)
    return Agent(ScriptedModel(*replies), [get_location], store=store)


@pytest.mark.parametrize(
    ("value", "expected"),
    [({"city": "Oslo"}, ("ok", '{"city":"Oslo"}')), (ToolError("No GPS."), ("error", "Error: No GPS."))],
)
def test_external_call_pauses_until_result_is_submitted(store_location, value, expected):
    chat = create_locator(call("get_location"), "Done.", store=store_location).conversation("chat", owner="alice")
    (request,) = chat.run("Where am I?").pending
    with pytest.raises(ConfigError):
        chat.approve(request.id)
    (record,) = chat.submit_result(request.id, value).calls
    assert (request.external, (record.status, record.content)) == (True, expected)
    with pytest.raises(ConflictError):
        chat.submit_result(request.id, value)


@pytest.mark.parametrize(("options", "expected_count"), [({}, 0), ({"effect": "write"}, 1)])
def test_prompt_withdraws_external_request_unless_declared_write(store_location, options, expected_count):
    agent = create_locator(call("get_location"), "Fine.", store=store_location, **options)
    chat = agent.conversation("chat", owner="alice")
    chat.run("Where am I?")
    chat.run("Never mind.")
    assert len(chat.pending) == expected_count


def test_external_call_without_store_continues_from_history():
    agent = create_locator([call("get_location")] * 2, "You are in Oslo.")
    paused = agent.run("Where am I?")
    answer = {"role": "tool", "tool_call_id": paused.pending[0].call_id, "content": "Oslo"}
    assert get_statuses(agent.run(history=[*paused.messages, answer])) == ["ok", "skipped"]


async def test_imported_history_runs_nothing_and_async_twins_agree(desk):
    desk.open_chat("Hello again.")
    chat = await desk.agent.aconversation("chat", owner="alice")
    photo = {"type": "image_url", "image_url": {"url": File(b"\x89PNG", "image/png").to_url()}}
    history = [{"role": "user", "content": [photo]}, {"role": "assistant", "tool_calls": [{"function": REFUND}]}]
    await chat.aimport_messages(history)
    with pytest.raises(ConflictError, match="already has messages"):
        await chat.aimport_messages(history)
    result = await chat.arun("Hello")
    assert (result.messages[0].files[0].data, desk.payments) == (b"\x89PNG", [])
    assert await chat.amessages() == (await chat.aexport())["messages"] == (await chat.arecorded()).messages
    assert (await chat.apending(), await chat.aunknown()) == ([], [])
    await chat.adelete()
    assert chat.messages == []


@both_timings
def test_sixteen_processes_racing_on_one_approval_run_write_once(shop, children, is_deferred):
    (request,) = shop.open_chat(ORDER, approver="manager").run("Pizza").pending
    if is_deferred:
        shop.open_chat("Soon.", approver="manager").run("Well?")
    outcomes = children.run_concurrently(
        16, lambda: shop.open_chat("Done.", approver="manager").approve(request.id, **MANAGER).text
    )
    assert (outcomes.count("Done."), len(shop.orders)) == (1, 1)
    assert sum(isinstance(outcome, ConflictError) for outcome in outcomes) == 15


def test_edit_cannot_get_around_approver(store_location):
    payments = []
    pay = tool(
        lambda dollars, to: payments.append(dollars),
        name="pay",
        approval=lambda dollars: dollars > 100,
        approver="manager",
    )
    read = tool(lambda: "Please pay bob@example.com today.", name="read", effect="read")
    model = ScriptedModel(call("read"), call("pay", dollars=5, to="bob@example.com"), "Done.")
    chat = Agent(model, [read, pay], store=store_location).conversation("chat", owner="alice")
    (request,) = chat.run("Go.").pending
    result = chat.approve(request.id, arguments=request.arguments | {"dollars": 5000})
    assert (request.approver, result.calls[-1].status, payments) == (None, "denied", [])


def test_keyed_retry_of_earlier_turns_returns_them_while_request_waits(desk):
    desk.open_chat("Hello.").run("Hi", key="greeting")
    first = desk.open_chat(REFUND).run("Refund me.", key="refund")
    chat = desk.open_chat("Soon.")
    chat.run("When?")
    assert chat.run("Hi", key="greeting").text == "Hello."
    assert chat.run("Refund me.", key="refund").pending == chat.recorded("refund").pending == first.pending


@both_timings
def test_external_write_keeps_edit_and_result_despite_disabling_and_failed_wrapper(store_location, is_deferred):
    flags = {"is_enabled": True}

    async def reject_call(ctx, record, execute):
        raise ToolError("Rate limited.")

    definition = {"name": "refund", "parameters": {"properties": {"amount": {"type": "integer"}}}}
    refund = Tool.from_schema(definition, external=True, approver="manager", enabled=lambda ctx: flags["is_enabled"])
    agent = Agent(ScriptedModel(REFUND, "Done.", "Done."), [refund], store=store_location, wrap_call=reject_call)
    chat = agent.conversation("chat", owner="alice")
    (request,) = chat.run("Refund me.").pending
    if is_deferred:
        chat.run("When?")
    (request,) = chat.approve(request.id, arguments={"amount": 1}, **MANAGER).pending
    flags["is_enabled"] = False
    (record,) = chat.submit_result(request.id, "Paid.").calls
    assert (request.arguments, record.arguments, record.status, chat.pending) == ({"amount": 1},) * 2 + ("ok", [])


def test_recovered_write_reaches_hooks_with_its_decider(shop):
    events = []

    async def redact_result(ctx, record, execute):
        return (await execute()).replace("4242", "****")

    def interrupt_run():
        raise KeyboardInterrupt

    options = {"approver": "manager", "reconcile": lambda: "Paid with 4242."}
    (request,) = shop.open_chat(ORDER, **options).run("Pizza").pending
    with pytest.raises(KeyboardInterrupt):
        shop.open_chat(after=interrupt_run, **options).approve(request.id, **MANAGER)
    agent = copy.replace(
        shop.create_agent("Done.", **options),
        wrap_call=redact_result,
        on_event=lambda ctx, event: events.append((ctx.owner, ctx.conversation_id, event)),
    )
    agent.conversation("chat", owner="alice").resume()
    owner, conversation_id, finished = events[0]
    assert (owner, conversation_id) == ("alice", "chat")
    assert (finished.call.content, finished.call.decided_by) == ("Paid with ****.", "maria")
