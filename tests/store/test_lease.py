"""Leases under concurrent, stalled and forked processes, and under clock changes."""

import asyncio
import os
import threading
import time

import pytest

from callwright.errors import ConflictError, StoreError
from callwright.store import BusyError, lease
from callwright.store.database import Session
from callwright.store.process_identity import get_process_identity, is_process_dead
from tests.support.polling import wait_until
from tests.support.processes import kill_process, suspend_process
from tests.support.stored_shop import (
    ORDER,
    Shop,
    close_stores,
    get_statuses,
    order_then_answer,
    raise_not_found,
)

EXPIRE_LEASES = "UPDATE callwright_conversations SET held_until = {now} - 1"


@pytest.fixture
def zero_acquire_timeout(monkeypatch):
    monkeypatch.setattr("callwright.store.turn_log.ACQUIRE_TIMEOUT_SECONDS", 0)


def test_lease_sixteen_processes_with_one_key_run_write_once(shop, children):
    shop.create_agent()  # the children also race to create the store
    texts = children.run_concurrently(
        16, lambda: shop.open_chat(ORDER, f"Done by {os.getpid()}.").run("Pizza", key="k").text
    )
    assert len(set(texts)) == 1 and texts[0].startswith("Done")
    assert (len(shop.orders), len(shop.open_chat().messages)) == (1, 4)


def test_lease_sixteen_processes_with_one_approval_run_write_once(shop, children):
    chat = shop.open_chat(ORDER, "Done.", approval=True)
    request = chat.run("Pizza").pending[0]
    outcomes = children.run_concurrently(16, lambda: chat.approve(request.id).text)
    assert outcomes.count("Done.") == len(shop.orders) == 1
    assert sum(type(outcome) is ConflictError for outcome in outcomes) == 15


def test_lease_concurrent_processes_never_interleave_turns(shop, children):
    chat = shop.open_chat(ORDER, "Done.")
    assert children.run_concurrently(4, lambda: chat.run("Pizza").text) == ["Done."] * 4
    assert [message.role for message in chat.messages] == ["user", "assistant", "tool", "assistant"] * 4


@pytest.mark.parametrize("count", [30, pytest.param(1000, marks=pytest.mark.real)])
async def test_lease_concurrent_turns_on_one_loop_each_write_once(shop, count):
    agent = shop.create_agent(*[order_then_answer] * 2 * count)
    chats = [agent.conversation(f"chat-{number}", owner="alice") for number in range(count)]
    results = await asyncio.gather(*(chat.arun("Pizza", key="k") for chat in chats + chats[:10]))
    assert {result.text for result in results} == {"Done."}
    assert len(shop.orders) == len(set(shop.orders)) == count


def test_lease_of_zombie_process_is_acquired_immediately(shop, children, zero_acquire_timeout):
    child = children.start_child(lambda: shop.open_chat(kill_process).run("Hello"))
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    assert shop.open_chat("Hi.").resume().text == "Hi."


def test_is_process_dead_reused_pid_returns_true():
    machine, pid, _ = get_process_identity().rsplit(" ", 2)
    assert not is_process_dead(get_process_identity()) and not is_process_dead(f"elsewhere {pid} 1")
    assert is_process_dead(f"{machine} {pid} 1")


def test_lease_lost_during_model_request_blocks_writes_and_messages(shop, children, zero_acquire_timeout):
    stalled = children.start_child(
        lambda: shop.open_chat(lambda _: suspend_process() or ORDER).run("Pizza", key="k")
    ).wait_until_suspended()
    chat = shop.open_chat(ORDER, "Done.")
    with pytest.raises(BusyError, match="busy"):
        chat.run("Pizza", key="k")
    shop.execute_sql(EXPIRE_LEASES)
    result = chat.run("Pizza", key="k")
    assert "taken over" in str(stalled.resume_and_wait())
    assert (len(shop.orders), chat.messages) == (1, result.messages)


@pytest.mark.parametrize("is_settled_incorrectly", [False, True])
def test_lease_lost_during_write_keeps_outcome_unknown_until_it_ends(shop, children, is_settled_incorrectly):
    stalled = children.start_child(
        lambda: shop.open_chat(ORDER, "Mine.", before=suspend_process).run("Pizza")
    ).wait_until_suspended()
    shop.execute_sql(EXPIRE_LEASES)
    chat = shop.open_chat(ORDER, "Unsure.", ORDER, "It came.", reconcile=raise_not_found)
    result = chat.resume()
    assert get_statuses(result) == ["unknown", "refused"]
    if is_settled_incorrectly:
        shop.settle_only_claim(happened=False)
    assert isinstance(stalled.resume_and_wait(), BusyError)
    assert (chat.messages, chat.unknown) == (result.messages, [])  # it recorded only its write's outcome
    assert (get_statuses(chat.run("Well?")), len(shop.orders)) == (["repeated"], 1)


@pytest.mark.real
def test_lease_stalled_inside_postgres_transaction_is_taken_over(postgres_url, tmp_path, children):
    execute = Session.execute

    def suspend_after_claim(session, statement, *parameters):
        row_count = execute(session, statement, *parameters)
        if "INTO callwright_claims" in statement:
            suspend_process()
        return row_count

    def stall_in_claim():
        Session.execute = suspend_after_claim
        return shop.open_chat(ORDER, "Mine.").run("Pizza", key="k")

    shop = Shop(postgres_url, tmp_path / "ledger")
    stalled = children.start_child(stall_in_claim).wait_until_suspended()
    result = shop.open_chat(ORDER, "Done.").run("Pizza", key="k")  # waits for the lease to expire
    assert isinstance(stalled.resume_and_wait(), StoreError)
    assert (get_statuses(result), len(shop.orders), shop.open_chat().messages) == (["ok"], 1, result.messages)


def test_lease_lost_to_deletion_cannot_recreate_conversation(shop, children):
    stalled = children.start_child(
        lambda: shop.open_chat(lambda _: suspend_process() or ORDER).run("Pizza")
    ).wait_until_suspended()
    shop.execute_sql(EXPIRE_LEASES)
    shop.open_chat().delete()
    assert isinstance(stalled.resume_and_wait(), BusyError)
    assert shop.orders == shop.store.all_conversations() == []


@pytest.mark.parametrize(("remaining_seconds", "is_held"), [(10, True), (-1, False), (3600, False)])
def test_lease_of_other_machine_is_active_only_with_plausible_expiry(
    shop, zero_acquire_timeout, remaining_seconds, is_held
):
    chat = shop.open_chat("Hi.", "Hi again.")
    chat.run("Hello")
    set_lease = "UPDATE callwright_conversations SET holder = 'h', process = 'elsewhere 1 1', held_until = {now} + ?"
    shop.execute_sql(set_lease, remaining_seconds)
    if is_held:
        with pytest.raises(BusyError):
            chat.run("Hello")
    else:
        assert chat.run("Hello").text == "Hi again."


def test_lease_of_own_process_ignores_expiry(shop, zero_acquire_timeout):
    def start_second_turn():
        shop.execute_sql(EXPIRE_LEASES)
        shop.open_chat("Hi.").run("Hello")

    assert isinstance(
        shop.open_chat(ORDER, "Done.", before=start_second_turn).run("Pizza").calls[0].exception, BusyError
    )


async def test_heartbeat_with_blocked_event_loop_renews_lease(shop, monkeypatch):
    def block_until_renewed(request):
        shop.execute_sql(EXPIRE_LEASES)
        ((expired,),) = shop.fetch_rows("SELECT {now}")
        wait_until(
            lambda: shop.fetch_rows("SELECT 1 FROM callwright_conversations WHERE held_until > ?", expired + 0.03)
        )
        return "Renewed."

    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.03)
    monkeypatch.setattr(lease, "_heartbeat", lease._Heartbeat())  # the running one is in a longer sleep
    assert (await shop.open_chat(block_until_renewed).arun("Hello")).text == "Renewed."


def test_fork_child_commits_survive_parent_closing_store(shop, children):
    chat = shop.open_chat("One.", "Two.", "Three.")
    chat.run("1")
    child = children.start_child(
        lambda: (chat.run("2"), suspend_process(), chat.run("3"), kill_process())
    ).wait_until_suspended()
    shop.store.database.close_idle_connections()  # the last connection that SQLite knows of would delete the log
    child.resume_and_wait()
    close_stores()
    assert len(shop.open_chat().messages) == 6


def test_fork_during_transaction_leaves_store_usable(shop, children):
    chat = shop.open_chat("Hi.")
    transaction_started = threading.Event()

    def hold_transaction():
        with shop.store.database.open_transaction():
            transaction_started.set()
            time.sleep(0.05)

    threading.Thread(target=hold_transaction).start()
    transaction_started.wait()
    assert children.start_child(lambda: chat.run("Hello").text).wait_for_outcome() == "Hi."
    assert len(chat.messages) == 2
