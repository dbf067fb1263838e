"""Writes that a crash, a failure, a timeout or a cancellation left without a result."""

import asyncio
import threading

import pytest

from benchmarks import crashes
from callwright import Agent, tool
from callwright.errors import ConfigError, ConflictError
from callwright.events import CallRunning
from callwright.store import TurnLog
from callwright.testing import ScriptedModel, call
from tests.support.polling import wait_until
from tests.support.processes import kill_process
from tests.support.stored_shop import (
    ORDER,
    get_statuses,
    raise_connection_error,
    raise_not_found,
)


@pytest.fixture
def crashed_turn(shop, children):
    """A process died just after placing an order."""
    children.run_until_killed(lambda: shop.open_chat(ORDER, after=kill_process).run("Pizza", key="k"))


def test_claim_and_reply_are_committed_before_write(shop):
    observed = []

    def record_state():
        observed.extend(
            [
                len(shop.open_chat().messages),
                shop.fetch_rows("SELECT name FROM callwright_claims"),
                shop.store.unknown(),
            ]
        )

    shop.open_chat(ORDER, "Done.", before=record_state).run("Pizza")
    assert observed == [2, [("order",)], []]
    assert shop.fetch_rows("SELECT * FROM callwright_claims") == []


def test_resume_repeats_no_finished_step(shop, children):
    @tool(effect="read")
    def read_menu() -> str:
        return "pizza"

    children.run_until_killed(
        lambda: shop.open_chat([call("read_menu"), ORDER], kill_process, tools=[read_menu]).run("Pizza")
    )
    result = shop.open_chat("Done.", tools=[tool(raise_connection_error, name="read_menu", effect="read")]).resume()
    assert (get_statuses(result), len(shop.orders), len(shop.model.requests)) == (["ok", "ok"], 1, 1)


def test_interrupted_write_is_not_repeated(shop, crashed_turn):
    chat = shop.open_chat(ORDER, call("order", item="Pizza!"), "Unsure.", ORDER, "Still unsure.")
    assert [(claim.name, claim.arguments, claim.key) for claim in chat.unknown] == [
        ("order", {"item": "pizza"}, shop.orders[0])
    ]
    assert get_statuses(chat.run("Pizza", key="k")) == ["unknown", "refused", "refused"]
    assert "unknown" in shop.model.requests[0]["messages"][-1]["content"]
    assert get_statuses(chat.run("Try again")) == ["refused"]
    assert (len(shop.orders), len(chat.unknown)) == (1, 1)


def test_new_prompt_after_crash_skips_remaining_writes(shop, children):
    children.run_until_killed(
        lambda: shop.open_chat([ORDER, call("order", item="salad")], after=kill_process).run("Both")
    )
    result = shop.open_chat(ORDER, "Unsure.").run("Well?")
    assert [message.status for message in result.messages if message.role == "tool"] == [
        "unknown",
        "skipped",
        "refused",
    ]
    assert len(shop.orders) == 1


def test_claim_of_removed_tool_stays_unknown(shop, crashed_turn):
    chat = Agent(ScriptedModel("Unsure.", "Hi."), store=shop.location).conversation("chat", owner="alice")
    assert get_statuses(chat.resume()) == ["unknown"]
    assert chat.run("Hello").text == "Hi."


@pytest.mark.parametrize("resolver", ["operator", "hook"])
@pytest.mark.parametrize("scenario", ["same turn", "next turn", "after being told unknown"])
def test_claim_settled_as_happened_prevents_repeat(shop, children, crashed_turn, resolver, scenario):
    if scenario == "after being told unknown":
        shop.open_chat("Unsure.").resume()
    hook = {"reconcile": lambda ctx: ctx.key in shop.orders and "order 7"} if resolver == "hook" else {}
    if resolver == "operator":
        shop.settle_only_claim(happened=True, result="order 7")
    prompt = None if scenario == "same turn" else "Well?"
    children.run_until_killed(
        lambda: shop.open_chat(kill_process, **hook).run(prompt)
    )  # the outcome survives another crash
    chat = shop.open_chat(ORDER, "It came.", ORDER, "Done.")
    assert get_statuses(chat.resume())[-1] == "repeated"
    assert str(shop.model.requests[0]["messages"]).count("order 7") == 1
    assert (len(shop.orders), chat.unknown) == (1, [])
    assert get_statuses(chat.run("Another, please")) == ["ok"]
    assert shop.fetch_rows("SELECT * FROM callwright_claims") == []


@pytest.mark.parametrize("resolver", ["operator", "hook"])
@pytest.mark.parametrize("prompt", [None, "Well?"])
def test_claim_settled_as_not_happened_allows_retry(shop, children, resolver, prompt):
    children.run_until_killed(lambda: shop.open_chat(ORDER, before=kill_process).run("Pizza"))
    if resolver == "operator":
        shop.settle_only_claim(happened=False)
    result = shop.open_chat(ORDER, "Done.", reconcile=raise_not_found if resolver == "hook" else None).run(prompt)
    assert "did not happen" in str(shop.model.requests[0]["messages"])
    assert (get_statuses(result)[-1], len(shop.orders), shop.store.unknown()) == ("ok", 1, [])


@pytest.mark.parametrize(
    "hook", [lambda: None, lambda: False, lambda item: [], raise_connection_error, lambda: asyncio.sleep(60)]
)
def test_reconcile_inconclusive_result_keeps_claim_unknown(shop, hook):
    shop.open_chat(ORDER, "Unsure.", after=raise_connection_error).run("Pizza")
    chat = shop.open_chat(ORDER, "Unsure.", reconcile=hook, timeout=0.02)
    assert (get_statuses(chat.run("Well?")), len(chat.unknown)) == (["refused"], 1)


def test_reconcile_not_found_keeps_remote_claim_unknown(shop, crashed_turn):
    shop.execute_sql("UPDATE callwright_claims SET process = 'elsewhere 1 1'")
    assert get_statuses(shop.open_chat("Unsure.", reconcile=raise_not_found).resume()) == ["unknown"]


def test_settle_invalid_or_repeated_outcome_raises(shop, crashed_turn):
    (claim,) = shop.store.unknown()
    with pytest.raises(ConfigError, match="True or False"):
        shop.store.settle("chat", claim.call_id, happened="no")
    shop.settle_only_claim(happened=True, result={"order": 7})
    with pytest.raises(ConflictError, match="no unknown outcome"):
        shop.store.settle("chat", claim.call_id, happened=False)
    assert shop.open_chat("Done.").resume().calls[0].content == '{"order":7}'


def test_settle_running_write_raises_conflict_error(shop):
    chat = shop.open_chat(ORDER, "Done.", before=lambda: shop.store.settle("chat", "call_1_0", happened=False))
    assert isinstance(chat.run("Pizza").calls[0].exception, ConflictError)


@pytest.mark.parametrize("prompt", [None, "Well?"])
def test_idempotent_call_after_crash_reuses_key(shop, children, prompt):
    children.run_until_killed(lambda: shop.open_chat(ORDER, after=kill_process, effect="idempotent").run("Pizza"))
    chat = shop.open_chat(ORDER, "Done.", ORDER, "Done.", effect="idempotent")
    assert set(get_statuses(chat.run(prompt))) == {"ok"}
    assert (len(set(shop.orders)), chat.unknown) == (1, [])
    chat.run("Another, please")
    assert len(set(shop.orders)) == 2


@pytest.mark.parametrize("prompt", [None, "Well?"])
def test_idempotent_retry_success_resolves_earlier_claims(shop, children, prompt):
    with pytest.raises(ConfigError):
        shop.open_chat(ORDER, after=raise_connection_error, effect="idempotent").run("Pizza")
    assert len(shop.store.unknown()) == 1
    children.run_until_killed(lambda: shop.open_chat(ORDER, kill_process, effect="idempotent").run(prompt))
    assert get_statuses(shop.open_chat(ORDER, "Done.", effect="idempotent").resume())[-2:] == ["ok", "ok"]
    assert (len(shop.orders), len(set(shop.orders))) == (4, 1)
    assert shop.fetch_rows("SELECT * FROM callwright_claims") == []


def test_detached_write_records_late_result(shop):
    may_finish = threading.Event()
    chat = shop.open_chat(
        ORDER, "Unsure.", "Unsure.", ORDER, "It came.", before=may_finish.wait, timeout=0.02, reconcile=raise_not_found
    )
    assert get_statuses(chat.run("Pizza")) == ["unknown"]
    chat.run("Well?")
    assert [claim.has_stopped for claim in chat.unknown] == [False]  # so the hook's ToolError was ignored
    may_finish.set()
    wait_until(lambda: not chat.unknown)
    assert (get_statuses(chat.run("And now?")), len(shop.orders)) == (["repeated"], 1)


async def test_cancelled_turn_records_result_of_running_write(shop):
    started = threading.Event()
    may_finish = threading.Event()
    chat = shop.open_chat(ORDER, "Done.", before=started.set, after=may_finish.wait)
    task = asyncio.create_task(chat.arun("Pizza"))
    await asyncio.to_thread(started.wait)
    task.cancel()
    await asyncio.wait([task])
    may_finish.set()
    await asyncio.to_thread(wait_until, lambda: not chat.unknown)
    assert (get_statuses(await chat.aresume()), len(shop.orders)) == (["ok"], 1)


@pytest.mark.parametrize("commit_number", range(1, 5))
async def test_commit_with_repeated_cancellation_loses_nothing(shop, monkeypatch, commit_number):
    chat = shop.open_chat(ORDER, "Done.")
    loop = asyncio.get_running_loop()
    write_changes = TurnLog._write_changes
    commits = []

    def cancel_during_commit(*arguments):
        commits.append(arguments)
        for _ in range(3 * (len(commits) == commit_number)):
            loop.call_soon_threadsafe(task.cancel)
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()
        write_changes(*arguments)

    monkeypatch.setattr(TurnLog, "_write_changes", cancel_during_commit)
    task = asyncio.create_task(chat.arun("Pizza", key="k"))
    await asyncio.wait([task])
    assert task.cancelled()
    assert shop.fetch_rows("SELECT holder FROM callwright_conversations") == [(None,)]
    result = await chat.arun("Pizza", key="k")
    assert (result.text, get_statuses(result), len(shop.orders)) == ("Done.", ["ok"], 1)


def test_stream_closed_before_write_keeps_reply(shop):
    chat = shop.open_chat(ORDER, "Done.")
    stream = chat.stream("Pizza")
    next(event for event in stream if isinstance(event, CallRunning))
    stream.close()
    assert shop.orders == []
    assert get_statuses(chat.resume()) == ["ok"]


def test_keyboard_interrupt_in_write_marks_claim_stopped(shop):
    def raise_interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        shop.open_chat(ORDER, before=raise_interrupt).run("Pizza")
    assert get_statuses(shop.open_chat("Sorry.", reconcile=raise_not_found).resume()) == ["error"]


@pytest.mark.real
def test_random_kills_repeat_no_write_and_lose_no_step(store_location, tmp_path):
    counts = crashes.run_benchmark(
        tmp_path, kill_count=60, seed=2, url=store_location if "://" in store_location else None
    )
    assert counts["kills"] >= 60
    assert counts["repeated writes"] == counts["lost steps"] == counts["false outcomes"] == 0


@pytest.mark.real
def test_crash_audit_without_claims_reports_violations(tmp_path, monkeypatch):
    async def skip_claim(self, record, key):
        pass

    monkeypatch.setattr(TurnLog, "claim_write", skip_claim)
    counts = crashes.run_benchmark(tmp_path, kill_count=100, seed=2)
    assert counts["repeated writes"] and counts["lost steps"]
