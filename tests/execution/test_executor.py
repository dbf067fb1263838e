"""The order of calls, and speculative reads."""

import asyncio
import threading

import pytest

from callwright import Agent, tool
from callwright.concurrency.dispatcher import Dispatcher
from callwright.events import CallRunning
from callwright.execution.config import ExecutionConfig
from callwright.execution.executor import ToolExecutor
from callwright.messages import Call
from callwright.testing import ScriptedModel, call
from callwright.tools.registry import ToolRegistry
from tests.support.loopback import (
    ScriptedResponse,
    build_call_fragment,
    build_chunk,
    build_completion,
    build_stream,
)
from tests.support.turns import (
    Shop,
    add,
    get_statuses,
    run_for_statuses,
)


def test_tool_error_skips_later_writes():
    shop = Shop()
    result = shop.run_script([call("order", item="sold out"), call("pay")], call("order", item="tea"))
    assert (shop.log, get_statuses(result)) == (["tea"], ["error", "skipped", "ok"])
    assert result.calls[0].content == "Error: We have none."


def test_refused_write_skips_later_writes():
    shop = Shop()
    assert get_statuses(shop.run_script([call("order"), call("pay")])) == ["refused", "skipped"]
    assert not shop.log


def test_unknown_tool_name_skips_later_writes():
    assert run_for_statuses([tool(lambda: 1, name="ship")], [call("chrage"), call("ship")]) == ["refused", "skipped"]


async def test_reads_overlap_within_limit_and_writes_are_serial():
    active, peaks = set(), []

    async def work(name: str):
        active.add(name)
        await asyncio.sleep(0.01)
        peaks.append((name, len(active)))
        active.remove(name)

    tools = [tool(work, name="read", effect="read"), tool(work, name="write")]
    calls = [
        call("write" if name.startswith("w") else "read", name=name) for name in ("a", "b", "c", "d", "w1", "w2", "e")
    ]
    result = await Agent(ScriptedModel(calls, "Done."), tools, max_concurrency=3).arun("go")
    assert max(peak for _, peak in peaks) == 3
    assert peaks[-3:] == [("w1", 1), ("w2", 1), ("e", 1)]
    assert [record.arguments["name"] for record in result.calls] == ["a", "b", "c", "d", "w1", "w2", "e"]


@pytest.mark.parametrize("effect", ["read", "write"])
async def test_speculation_starts_only_reads(start_server, effect):
    started, seen_mid_stream = threading.Event(), []
    look = tool(lambda: started.set(), name="look", effect=effect)
    first = build_stream(
        build_call_fragment("{}", id="a", name="look"), lambda: seen_mid_stream.append(started.wait(0.3))
    )
    events = [
        event async for event in Agent(start_server(first, build_completion("Done.")).model(), [look]).astream("go")
    ]
    assert seen_mid_stream == [effect == "read"]
    assert get_statuses(events[-1].result) == ["ok"]


async def test_speculative_read_does_not_overtake_write(start_server):
    shop = Shop()
    look = tool(lambda: list(shop.log), name="look", effect="read")
    first = build_stream(build_call_fragment("{}", 0, "a", "pay"), build_call_fragment("{}", 1, "b", "look"), 0.05)
    events = [
        event
        async for event in Agent(start_server(first, build_completion("Done.")).model(), [shop.pay, look]).astream("go")
    ]
    assert events[-1].result.calls[1].result == ["paid"]


async def test_speculative_read_with_changed_arguments_is_discarded(start_server):
    look = tool(lambda user="nobody": user, name="look", effect="read")
    first = build_stream(build_call_fragment("{}", id="a", name="look"), 0.05, build_call_fragment('{"user": "ada"}'))
    events = [
        event async for event in Agent(start_server(first, build_completion("Done.")).model(), [look]).astream("go")
    ]
    assert [record.result for record in events[-1].result.calls] == ["ada"]


async def test_speculative_read_of_broken_reply_is_discarded(start_server):
    look = tool(lambda user: user, name="look", effect="read")
    broken = ScriptedResponse(
        [build_chunk(build_call_fragment('{"user": "bo"}', id="a", name="look")), 0.03], chunked=True
    )
    server = start_server(
        broken, build_stream(build_call_fragment('{"user": "ada"}', id="a", name="look")), build_completion("Done.")
    )
    events = [event async for event in Agent(server.model(), [look]).astream("go")]
    assert [record.result for record in events[-1].result.calls] == ["ada"]


async def test_stream_closed_before_write_prevents_it():
    shop = Shop()
    agent = Agent(ScriptedModel(call("pay"), call("pay")), [shop.pay])
    events = agent.stream("go")
    next(event for event in events if isinstance(event, CallRunning))
    async_events = agent.astream("go")
    while not isinstance(await anext(async_events), CallRunning):
        pass
    await asyncio.sleep(0.05)
    events.close()
    await async_events.aclose()
    assert not shop.log


async def test_executor_without_model_or_turn_runs_calls():
    async with ToolExecutor(ExecutionConfig(ToolRegistry([add])), Dispatcher()) as executor:
        records = await executor.execute_calls([Call("a", "add", '{"a": 1, "b": 2}'), Call("b", "add")])
    assert [(record.status, record.result) for record in records] == [("ok", 3), ("refused", None)]
