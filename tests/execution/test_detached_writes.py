"""Writes that continue after their timeout or their run."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager

import pytest

from callwright import Agent, Context, tool
from callwright.testing import ScriptedModel, call
from tests.support.turns import (
    Shop,
    add,
    assert_valid_history,
    collect_events,
    get_statuses,
    wrap_function,
)


def test_write_waits_for_detached_write():
    log = []

    @tool(timeout=0.02)
    def slow():
        time.sleep(0.15)
        log.append("slow ended")

    def other():
        log.append("other")

    agent = Agent(ScriptedModel(call("slow"), "Unsure.", call("other"), "Done."), [slow, other])
    first = agent.run("go")
    assert get_statuses(first) == ["unknown"]
    assert get_statuses(agent.run("next", history=first.messages)) == ["ok"]
    assert log == ["slow ended", "other"]


def test_write_is_skipped_if_detached_write_hangs(monkeypatch):
    monkeypatch.setattr("callwright.execution.detached_writes.DETACHED_WRITE_TIMEOUT", 0.05)
    release, shop = threading.Event(), Shop()
    hang = tool(lambda: release.wait(), name="hang", timeout=0.01)
    result = Agent(ScriptedModel(call("hang"), call("pay"), "Done."), [hang, shop.pay]).run("go")
    other_customer = Shop().run_script(call("order", item="cursed"), call("pay"))  # its call ids are the same
    release.set()
    assert (get_statuses(result), shop.log) == (["unknown", "skipped"], [])
    assert get_statuses(other_customer) == ["unknown", "ok"]


@pytest.mark.parametrize("wrap", [wrap_function, lambda function: function])
async def test_cancelled_write_keeps_its_resources(wrap):
    log, started, closed = [], asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def ledger():
        yield log
        closed.set()

    async def transfer(ctx: Context):
        await ctx.resource(ledger)
        started.set()
        await asyncio.sleep(0.02)
        log.append(closed.is_set())

    task = asyncio.create_task(Agent(ScriptedModel(call("transfer")), [wrap(transfer)]).arun("go"))
    await started.wait()
    task.cancel()
    await asyncio.wait_for(closed.wait(), 5)
    assert log == [False]


@pytest.mark.parametrize("streaming", [False, True])
async def test_cancelled_write_is_unknown_and_finishes(streaming):
    started, finished = asyncio.Event(), asyncio.Event()

    async def order():
        started.set()
        await asyncio.sleep(0.02)
        finished.set()

    agent = Agent(ScriptedModel([call("order"), call("add", a=1, b=1)]), [order, add])
    task = asyncio.create_task(collect_events(agent.astream("go")) if streaming else agent.arun("go"))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError) as raised:
        await task
    assert [record.status for record in raised.value.result.calls] == ["unknown", "skipped"]
    assert_valid_history(raised.value.result.messages)
    await asyncio.wait_for(finished.wait(), 5)
