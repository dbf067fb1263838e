"""The tools of docs/databases.md, under the conditions that its prose describes."""

import asyncio
import re
import sys
import types
from pathlib import Path

import pytest
from sqlalchemy.exc import InvalidRequestError

from callwright import Agent
from callwright.errors import QuotaError
from callwright.testing import ScriptedModel, call

PAGE = Path(__file__).parents[2] / "docs" / "databases.md"


@pytest.fixture
async def recipes(tmp_path, monkeypatch, close_stores_after_test):
    """The page's code, as a module."""
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("recipes")
    monkeypatch.setitem(sys.modules, "recipes", module)
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    await asyncio.to_thread(exec, "\n".join(blocks), vars(module))  # it calls asyncio.run
    return module


@pytest.mark.parametrize(("joins_request", "expected_row_count"), [(True, 0), (False, 1)])
async def test_retried_write_has_row_only_if_tool_commits(recipes, joins_request, expected_row_count):
    model = ScriptedModel(call("refund_order", order_id=7), QuotaError("No credit."), "Refunded.")
    refund_tool = recipes.refund_in_request_transaction if joins_request else recipes.refund_order
    agent = Agent(model, [refund_tool], store="chats.db")

    async def handle_request(sessions):
        async with sessions.begin() as session:
            chat = await agent.aconversation("chat", owner="anna", context=session if joins_request else sessions)
            return await chat.arun("Refund order 7.", key="request-1")

    async with recipes.open_database() as sessions:
        with pytest.raises(QuotaError):
            await handle_request(sessions)
        result = await handle_request(sessions)
        assert (result.text, result.calls[0].status) == ("Refunded.", "ok")
        async with sessions() as session:
            assert await session.scalar(recipes.COUNT_REFUNDS, {"order_id": 7}) == expected_row_count


async def run_reads(count_tool, context, **options):
    model = ScriptedModel([call("count_refunds", order_id=order_id) for order_id in range(3)], "Done.")
    return (await Agent(model, [count_tool], **options).arun("Count them.", context=context)).calls


async def test_shared_session_fails_only_on_cold_pool(recipes):
    async with recipes.open_database() as sessions:
        async with sessions() as session:
            cold_calls = await run_reads(recipes.count_on_shared_session, session)
        async with sessions() as session:
            warm_calls = await run_reads(recipes.count_on_shared_session, session)
    assert [record.status for record in cold_calls] == ["ok", "error", "error"]
    assert isinstance(cold_calls[1].exception, InvalidRequestError)
    assert [record.status for record in warm_calls] == ["ok"] * 3


async def test_session_per_read_succeeds_on_cold_pool(recipes):
    async with recipes.open_database() as sessions:
        calls = await run_reads(recipes.count_refunds, sessions)
    assert [record.result for record in calls] == [0, 0, 1]


async def test_serial_reads_share_session_on_cold_pool(recipes):
    async with recipes.open_database() as sessions, sessions() as session:
        calls = await run_reads(recipes.count_on_shared_session, session, max_concurrency=1)
    assert [record.result for record in calls] == [0, 0, 1]
