"""Blocking tools under an event loop."""

import asyncio
import threading
import time

import pytest

from callwright import Agent, tool
from callwright.testing import ScriptedModel, call


async def test_blocking_tool_does_not_block_event_loop():
    released = threading.Event()
    wait = tool(lambda: released.wait(5), name="wait")
    asyncio.get_running_loop().call_later(0.02, released.set)
    assert (await Agent(ScriptedModel(call("wait"), "Done."), [wait]).arun("go")).calls[0].result is True


@pytest.mark.parametrize("run_count", [1, 5])
async def test_result_arrives_for_any_tool_duration(run_count):
    def pause(microseconds: int):
        time.sleep(microseconds / 1e6)
        return microseconds

    pauses = range(0, 600, 5)
    script = [call("pause", microseconds=each) for each in pauses], "Done."
    async with asyncio.timeout(20):
        results = await asyncio.gather(*(Agent(ScriptedModel(*script), [pause]).arun("go") for _ in range(run_count)))
    assert all([each.result for each in result.calls] == list(pauses) for result in results)
