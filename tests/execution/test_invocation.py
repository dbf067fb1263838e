"""Running one tool: threads, failures, nested calls and results."""

import contextvars
import sqlite3
import sys
import threading

import pytest

from callwright import Agent, Context, ToolError, tool
from callwright.testing import ScriptedModel, call
from tests.support.turns import (
    Shop,
    get_statuses,
    run_for_statuses,
    run_script,
)


def test_read_exception_text_is_hidden_from_model():
    result = Shop().run_script(call("order", item="cursed"), effect="read")
    assert (get_statuses(result), result.calls[0].content) == (["error"], "Error: the tool failed.")


async def test_sync_tool_runs_on_calling_thread_unless_timed():
    request = contextvars.ContextVar("request")
    request.set("r1")

    def where():
        return threading.get_ident(), request.get()

    tools = [tool(where, effect="read"), tool(where, name="timed", timeout=5)]
    agent = Agent(ScriptedModel(*[[call("where"), call("where"), call("timed")], "Done."] * 3), tools)
    here = threading.get_ident()
    results = [agent.run("go"), list(agent.stream("go"))[-1].result, await agent.arun("go")]
    on_caller = [[record.result[0] == here for record in result.calls] for result in results]
    assert on_caller == [[True, True, False], [True, True, False], [False, False, False]]
    assert {record.result[1] for result in results for record in result.calls} == {"r1"}


def test_nested_read_failure_leaves_write_unknown():
    @tool(effect="read")
    def receipt():
        raise ToolError("No printer.")

    async def charge(ctx: Context):
        await ctx.call(receipt, {})

    assert run_for_statuses([charge], call("charge"), call("charge")) == ["error", "unknown", "refused"]


def test_system_exit_in_async_tool_is_failure():
    async def leave():
        sys.exit(2)

    assert run_for_statuses([leave, tool(leave, name="look", effect="read")], call("leave"), call("look")) == [
        "unknown",
        "error",
    ]


def test_cursor_and_huge_integer_results_are_ok():
    connection = sqlite3.connect(":memory:")
    tools = [tool(lambda: connection.execute("SELECT 1"), name="rows"), tool(lambda: 10**5000, name="huge")]
    rows, huge = run_script(tools, [call("rows"), call("huge")]).calls
    connection.close()
    assert (rows.content, huge.status) == ("[[1]]", "ok")


@pytest.mark.parametrize("is_async", [False, True])
def test_returned_generator_is_consumed(is_async):
    async def generate_async():
        yield "sent"

    async def send_async():
        return (word for word in ["sent"])

    tools = [tool(send_async if is_async else lambda: generate_async(), name="send")]
    assert run_script(tools, call("send")).calls[0].content == '["sent"]'


def test_result_repr_hides_exception_text():
    assert "secret detail" not in repr(Shop().run_script(call("order", item="cursed")))
