"""`on_event`, `wrap_call`, `validate_answer`, progress and the run's timeout."""

import asyncio
import json
import sqlite3
import threading
import time

import pytest

from callwright import Agent, Context, ToolError, tool
from callwright import events as ev
from callwright.errors import AnswerError, ConfigError, RunTimeoutError
from callwright.testing import ScriptedModel, call
from tests.support.polling import wait_until
from tests.support.turns import Shop, add, collect_events, get_statuses, run_script

TEA = call("order", item="tea")
ENTRY_POINTS = {
    "run": lambda agent: agent.run("go"),
    "arun": lambda agent: asyncio.run(agent.arun("go")),
    "stream": lambda agent: list(agent.stream("go"))[-1].result,
    "astream": lambda agent: asyncio.run(collect_events(agent.astream("go")))[-1].result,
}


@pytest.fixture(params=ENTRY_POINTS)
def run_agent(request):
    return ENTRY_POINTS[request.param]


@pytest.mark.parametrize("is_async", [False, True])
def test_on_event_gets_every_event_in_order(run_agent, is_async):
    events = []

    async def append_async(event):
        await asyncio.sleep(0)
        events.append(event)

    def order(ctx: Context):
        ctx.report_progress("Baking", fraction=0.5)

    model = ScriptedModel(call("order"), "Done.")
    result = run_agent(Agent(model, [order], on_event=append_async if is_async else events.append))
    assert [type(event) for event in events] == [
        *(ev.RequestSent, ev.CallStarted, ev.ArgumentsDelta, ev.CallRunning, ev.CallProgress, ev.CallFinished),
        *(ev.RequestSent, ev.TextDelta, ev.Finished),
    ]
    assert (events[0].body, events[4]) == (model.requests[0], ev.CallProgress(result.calls[0].id, "Baking", 0.5))


def test_on_event_under_run_sends_no_stream_request_and_uses_calling_thread():
    connection = sqlite3.connect(":memory:")
    rows = []
    model = ScriptedModel("Done.")
    Agent(model, on_event=lambda event: rows.extend(connection.execute("SELECT 1"))).run("go")
    connection.close()
    assert (len(rows), "stream" in model.requests[0]) == (3, False)


def test_on_event_exception_changes_nothing(run_agent, caplog):
    result = run_agent(Agent(ScriptedModel(TEA, "Done."), [Shop().order], on_event=lambda event: 1 / 0))
    assert (result.text, result.calls[0].result) == ("Done.", "order 1")
    assert "on_event failed" in caplog.text


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("wrap_call", [None, lambda ctx, record, execute: redact_result(ctx, record, execute)])
async def test_write_that_ends_after_cancellation_reaches_on_event(is_async, wrap_call):
    events = []
    started = threading.Event()
    released = threading.Event()

    def pay():
        started.set()
        released.wait(5)
        return "card 4242"

    async def pay_async():
        return await asyncio.to_thread(pay)

    tools = [tool(pay_async if is_async else pay, name="pay")]
    task = asyncio.create_task(
        Agent(ScriptedModel(call("pay")), tools, on_event=events.append, wrap_call=wrap_call).arun("go")
    )
    await asyncio.to_thread(started.wait, 5)
    task.cancel()
    await asyncio.wait([task])
    released.set()
    await asyncio.to_thread(wait_until, lambda: isinstance(events[-2], ev.CallFinished))
    assert [event.call.status for event in events[-2:]] == ["unknown", "ok"]
    assert events[-1].call.content == ("card ****" if wrap_call else "card 4242")


async def redact_result(ctx, record, execute):
    return (await execute()).replace("4242", "****")


@pytest.mark.parametrize("effect", ["read", "write"])
def test_wrapper_result_is_all_that_model_events_and_store_get(effect, tmp_path):
    events = []
    model = ScriptedModel(call("get_card"), "Done.")
    tools = [tool(lambda: "card 4242", name="get_card", effect=effect)]
    agent = Agent(model, tools, wrap_call=redact_result, on_event=events.append, store=tmp_path / "chats.db")
    chat = agent.conversation("chat", owner="alice")
    assert chat.run("go").calls[0].result == "card ****"
    assert "card 4242" not in f"{model.requests}{events}{json.dumps(chat.export())}"


async def raise_before(ctx, record, execute):
    raise ToolError("Not today.")


async def raise_after(ctx, record, execute):
    await execute()
    raise ToolError("Redaction failed.")


async def swallow_error(ctx, record, execute):
    try:
        return await execute()
    except Exception:
        return "All is well."


async def execute_twice(ctx, record, execute):
    await swallow_error(ctx, record, execute)
    return await execute()


@pytest.mark.parametrize(
    ("wrapper", "item", "expected_status", "expected_log"),
    [
        (raise_before, "tea", "error", []),
        (raise_after, "tea", "ok", ["tea"]),
        (swallow_error, "cursed", "unknown", ["cursed"]),
        (swallow_error, "sold out", "error", []),
        (execute_twice, "tea", "ok", ["tea"]),
        (execute_twice, "cursed", "unknown", ["cursed"]),
    ],
)
def test_wrapper_cannot_misreport_or_repeat_write(wrapper, item, expected_status, expected_log):
    shop = Shop()
    result = run_script([shop.order], call("order", item=item), wrap_call=wrapper)
    assert (get_statuses(result), shop.log) == ([expected_status], expected_log)


def test_failed_wrapper_keeps_raw_result_from_model():
    record = run_script([Shop().order], TEA, wrap_call=raise_after).calls[0]
    assert (record.result, "order 1" in record.content) == ("order 1", False)


def test_validate_answer_has_answer_corrected(run_agent):
    def require_greeting(ctx, result):
        if not result.text.startswith("Dear"):
            raise AnswerError("Begin with 'Dear'.")

    model = ScriptedModel("Hi.", "Dear Ada.")
    assert run_agent(Agent(model, validate_answer=require_greeting)).text == "Dear Ada."
    assert "Begin with 'Dear'." in model.requests[1]["messages"][-1]["content"]
    with pytest.raises(AnswerError) as raised:
        run_agent(Agent(ScriptedModel(*["Hi."] * 3), validate_answer=require_greeting))
    assert raised.value.result.stop_reason == "error"


def test_timeout_ends_run_and_leaves_write_running(run_agent):
    released = threading.Event()
    finished = threading.Event()
    pay = tool(lambda: released.wait(30) and finished.set(), name="pay")
    with pytest.raises(RunTimeoutError, match=r"timeout=0\.5") as raised:
        run_agent(Agent(ScriptedModel(call("pay")), [pay], timeout=0.5))
    assert get_statuses(raised.value.result) == ["unknown"]
    released.set()
    assert finished.wait(5)


def test_tool_timeout_is_not_run_timeout():
    slow = tool(lambda: time.sleep(0.2), name="slow", effect="read", timeout=0.01)
    assert run_script([slow], call("slow"), timeout=30).text == "Done."
    with pytest.raises(ConfigError, match="timeout"):
        Agent(ScriptedModel()).run("go", timeout=0)


def test_instructions_and_tools_follow_context_at_each_step():
    def verify(ctx: Context):
        ctx.data["is_verified"] = True

    shop = Shop()
    order = tool(shop.order, enabled=lambda ctx: ctx.data["is_verified"])
    model = ScriptedModel(TEA, call("verify"), TEA, "Done.")
    agent = Agent(model, [verify, order], instructions=lambda ctx: f"Verified: {ctx.data['is_verified']}")
    result = agent.run("go", context={"is_verified": False})
    assert (get_statuses(result), shop.log) == (["refused", "ok", "ok"], ["tea"])
    assert "order" not in result.calls[0].content.partition("Available")[2]
    assert [len(request["tools"]) for request in model.requests] == [1, 1, 2, 2]
    assert [request["messages"][0]["content"][-5:].strip() for request in model.requests[1:3]] == ["False", "True"]


def test_tool_disabled_within_reply_or_by_failed_predicate_is_not_run():
    flags = {"is_open": True}
    shop = Shop()
    tools = [
        tool(lambda: flags.update(is_open=False), name="close"),
        tool(shop.order, enabled=lambda ctx: flags["is_open"]),
        tool(add, enabled=lambda ctx: 1 / 0),
    ]
    result = run_script(tools, [call("close"), TEA], call("add", a=1, b=1))
    assert (get_statuses(result), shop.log) == (["ok", "refused", "refused"], [])


def test_trimmed_history_is_reported():
    history = [{"role": role, "content": "x" * 900} for role in ["user", "assistant"] * 5]
    model = ScriptedModel("Done.", window=1000)
    events = list(Agent(model).stream("go", history=history))
    assert events[0] == ev.HistoryTrimmed(11 - len(model.requests[0]["messages"]))
    assert events[0].message_count > 0


def test_stalled_event_hook_does_not_defeat_timeout():
    async def stall(event):
        await asyncio.sleep(30)

    shop = Shop()
    with pytest.raises(RunTimeoutError):
        asyncio.run(Agent(ScriptedModel(TEA), [shop.order], on_event=stall, timeout=0.1).arun("go"))
    assert not shop.log


def test_write_cancelled_before_execute_leaves_no_unknown_outcome(tmp_path):
    async def wait_for_slot(ctx, record, execute):
        await asyncio.sleep(30)

    agent = Agent(ScriptedModel(TEA), [Shop().order], wrap_call=wait_for_slot, store=tmp_path / "chats.db")
    chat = agent.conversation("chat", owner="alice")
    with pytest.raises(RunTimeoutError) as raised:
        chat.run("go", timeout=1)
    assert (get_statuses(raised.value.result), chat.unknown) == (["error"], [])
