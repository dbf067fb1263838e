"""Batched commits, lock waits, and the threads and descriptors that concurrent turns use."""

import asyncio
import contextlib
import os
import threading

import pytest

from callwright import Agent
from callwright.errors import OwnerError, StoreError
from callwright.messages import Message
from callwright.store import registry
from callwright.store.database import Session
from callwright.store.work_queue import MAX_THREAD_COUNT
from callwright.testing import ScriptedModel
from tests.support.polling import wait_until
from tests.support.stored_shop import ORDER, Shop, connect_database, get_statuses, order_then_answer

pytestmark = pytest.mark.usefixtures("close_stores_after_test")


@contextlib.contextmanager
def lock_database(location):
    with connect_database(location) as connection:
        if "://" in location:
            connection.execute("BEGIN; LOCK callwright_conversations IN EXCLUSIVE MODE")
        else:
            connection.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
def statements(monkeypatch):
    """The id of the thread and the text of each statement that is executed."""
    execute = Session.execute
    executed = []

    def record_statement(session, statement, *parameters):
        executed.append((threading.get_ident(), statement))
        return execute(session, statement, *parameters)

    monkeypatch.setattr(Session, "execute", record_statement)
    return executed


async def test_concurrent_turns_share_commits_and_threads(shop, statements):
    agent = shop.create_agent(*["Hi."] * 200)
    chats = [agent.conversation(f"chat-{number}", owner="alice") for number in range(200)]
    results = await asyncio.gather(*(chat.arun("Hello") for chat in chats))
    assert {result.text for result in results} == {"Hi."}
    assert sum(statement == "COMMIT" for _, statement in statements) < 300  # half of the turns' 600 transactions
    assert len({thread_id for thread_id, _ in statements}) <= 2 * MAX_THREAD_COUNT


@pytest.mark.parametrize("failure", ["statement", "commit", "encoding"])
async def test_batch_with_failing_transaction_commits_all_others(shop, monkeypatch, failure):
    execute = Session.execute
    failing_sessions = set()

    def fail_marked_message(session, statement, *parameters):
        if "marked" in str(parameters):
            failing_sessions.add(session)
        if session in failing_sessions and (failure == "statement" or statement == "COMMIT"):
            raise OSError("the disk is full")
        return execute(session, statement, *parameters)

    async def commit_message(log, message):
        log.append_message(message)
        await log.commit()

    messages = [Message("user", "Hello")] * 20
    messages[7] = Message("user", "marked", state={"value": {1}} if failure == "encoding" else None)
    monkeypatch.setattr(Session, "execute", fail_marked_message)
    async with contextlib.AsyncExitStack() as stack:
        logs = [await stack.enter_async_context(shop.store.open_turn_log(str(n), "alice")) for n in range(20)]
        errors = await asyncio.gather(*map(commit_message, logs, messages, strict=True), return_exceptions=True)
    assert [index for index, error in enumerate(errors) if error] == [7]
    assert [len(shop.store.load_messages(str(n), "alice")) for n in range(20)] == [1] * 7 + [0] + [1] * 12
    assert shop.fetch_rows("SELECT 1 FROM callwright_conversations WHERE holder IS NOT NULL") == []


async def test_batch_with_two_owners_of_one_id_runs_other_turns(shop):
    agent = shop.create_agent(*[order_then_answer] * 40)
    chats = [agent.conversation(str(number % 10), owner=str(number)) for number in range(12)]
    outcomes = await asyncio.gather(*(chat.arun("Pizza") for chat in chats), return_exceptions=True)
    assert (sum(isinstance(outcome, OwnerError) for outcome in outcomes), len(shop.orders)) == (2, 10)


async def test_turn_log_with_concurrent_commits_keeps_order(shop):
    async def commit_message(text):
        log.append_message(Message("user", text), branch="c1")
        await log.commit()

    async with shop.store.open_turn_log("chat", "alice") as log:
        await asyncio.gather(*map(commit_message, "abcde"))
    assert [message.text for message in shop.open_chat().export()["messages"]] == list("abcde")


async def test_locked_database_fails_every_queued_call_after_one_timeout(shop, monkeypatch):
    monkeypatch.setattr("callwright.store.scheduler.LOCK_TIMEOUT_SECONDS", 0.3)
    shop.open_chat("Hi.").run("Hello")
    chats = [shop.open_chat(id=str(number)) for number in range(200)]
    calls = [chat.arun("Hello") for chat in chats] + [shop.store.adelete_owner("alice") for _ in range(200)]
    with lock_database(shop.location):
        async with asyncio.timeout(20):  # if the waits added up, they would take 120 s
            errors = await asyncio.gather(*calls, return_exceptions=True)
    assert all(isinstance(error, StoreError) and "lock" in str(error) for error in errors)
    assert len(set(map(id, errors))) == 400  # each carries its own turn's result


async def test_turn_cancelled_during_lock_wait_ends_and_records_result_later(shop):
    with contextlib.ExitStack() as stack:
        is_locked = threading.Event()

        def acquire_lock():
            stack.enter_context(lock_database(shop.location))
            is_locked.set()

        chat = shop.open_chat(ORDER, "Done.", after=acquire_lock)
        task = asyncio.create_task(chat.arun("Pizza"))
        await asyncio.to_thread(is_locked.wait)
        await asyncio.wait([task], timeout=0.3)
        task.cancel()
        await asyncio.wait([task], timeout=20)  # less than the lock timeout
        assert task.cancelled()
    await asyncio.to_thread(wait_until, lambda: not chat.unknown)
    assert (get_statuses(await chat.aresume()), len(shop.orders)) == (["ok"], 1)


@pytest.mark.real
async def test_postgres_locked_row_blocks_only_its_conversation(postgres_url, tmp_path):
    agent = Shop(postgres_url, tmp_path / "ledger").create_agent(*["Hi."] * 31)
    chats = [agent.conversation(str(number), owner="alice") for number in range(30)]
    await chats[5].arun("Hello")
    with connect_database(postgres_url) as connection:
        connection.execute("BEGIN; SELECT 1 FROM callwright_conversations FOR UPDATE")
        tasks = [asyncio.create_task(chat.arun("Hello")) for chat in chats]
        blocked_task = tasks.pop(5)
        assert {result.text for result in await asyncio.gather(*tasks)} == {"Hi."}
        assert not blocked_task.done()
    assert (await blocked_task).text == "Hi."


async def test_evicted_stores_used_by_running_turns_close_descriptors(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_active_stores", registry._ActiveStores(2))
    descriptor_count = len(os.listdir("/dev/fd"))
    agents = [Agent(ScriptedModel("Hi."), store=tmp_path / f"{number}.db") for number in range(20)]
    chats = [agent.conversation("chat", owner="alice") for agent in agents]
    await asyncio.gather(*(chat.arun("Hello") for chat in chats))
    # Each store has a database, its log and the log's index. A lease renewal may still be running.
    wait_until(lambda: len(os.listdir("/dev/fd")) <= descriptor_count + 2 * 3)
