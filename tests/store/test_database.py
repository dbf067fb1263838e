"""The store's file, its format, and database failures."""

import contextlib
import os
import resource
import shutil
import socket
import sqlite3
import stat
import traceback

import pytest

from callwright import Agent, tool
from callwright.errors import ConfigError, StoreError
from callwright.store import open_store, registry
from callwright.store.database import Session
from callwright.testing import ScriptedModel, call
from tests.support.processes import kill_process
from tests.support.stored_shop import (
    FIXTURE_DIRECTORY,
    ORDER,
    Shop,
    close_stores,
    get_statuses,
    order_then_answer,
)

pytestmark = pytest.mark.usefixtures("close_stores_after_test")

FORMAT_1_PATH = FIXTURE_DIRECTORY / "format-1.db"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store" / "chats.db"


def execute_script(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_store_newer_format_raises_store_error(shop):
    shop.execute_sql("UPDATE callwright_format SET version = 3")
    close_stores()
    with pytest.raises(StoreError, match=r"format 3.*Upgrade"):
        shop.open_chat()


@pytest.mark.parametrize("initial_content", ["nothing", "an empty file", "a backup"])
def test_sqlite_file_is_private_with_wal_and_full_sync(path, tmp_path, initial_content):
    if initial_content == "an empty file":
        path.touch(0o666)
    elif initial_content == "a backup":
        execute_script(shutil.copy(FORMAT_1_PATH, path), "PRAGMA journal_mode=DELETE")
        path.chmod(0o600)
    shop = Shop(path, tmp_path / "ledger")
    shop.open_chat("Hi.").run("Hello")
    assert [stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()] == [0o600] * 3
    assert shop.fetch_rows("SELECT * FROM pragma_journal_mode, pragma_synchronous") == [("wal", 2)]


def test_sqlite_commits_after_lease_are_synced(path, tmp_path, monkeypatch):
    chat = Shop(path, tmp_path / "ledger").open_chat(*[ORDER, "Done."] * 2)
    execute = Session.execute
    levels = []

    def record_sync_level(session, statement, *parameters):
        if statement == "COMMIT":
            levels.append(session.fetch_value("synchronous", "PRAGMA synchronous"))
        return execute(session, statement, *parameters)

    monkeypatch.setattr(Session, "execute", record_sync_level)
    chat.run("Pizza")
    chat.run("Another")
    assert levels == [1, 2, 2, 2, 2] * 2


def test_sqlite_without_wal_support_raises_store_error(path, monkeypatch):
    connect = sqlite3.connect  # SQLite's dot-file locking has no shared memory, like a network file system
    monkeypatch.setattr(sqlite3, "connect", lambda name, **options: connect(f"{name}&vfs=unix-dotfile", **options))
    with pytest.raises(StoreError, match="cannot use WAL"):
        open_store(path)


def write_corrupt_copy(path, offset):
    data = FORMAT_1_PATH.read_bytes()
    path.write_bytes(data[:offset] + b"\xff" * 600 + data[offset + 600 :])


def crash_with_a_log(path, children):
    def write_and_crash():
        connection = sqlite3.connect(path)
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE users (name)")
        kill_process()

    children.run_until_killed(write_and_crash)


BAD_FILES = {
    "text": lambda path, _: path.write_text("name,item\n" * 500),
    "one byte": lambda path, _: path.write_text("\n"),
    "foreign": lambda path, _: execute_script(path, "CREATE TABLE users (name)"),
    "foreign, in WAL mode": lambda path, _: execute_script(path, "PRAGMA journal_mode=WAL; CREATE TABLE users (name)"),
    "foreign, with a log": crash_with_a_log,
    "newer": lambda path, _: execute_script(
        shutil.copy(FORMAT_1_PATH, path), "UPDATE callwright_format SET version = 3"
    ),
    "cut short": lambda path, _: path.write_bytes(FORMAT_1_PATH.read_bytes()[:10_000]),
    "bad header": lambda path, _: write_corrupt_copy(path, 16),
    "bad schema": lambda path, _: write_corrupt_copy(path, 3000),
    "bad page": lambda path, _: write_corrupt_copy(path, 4096 * 6),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_sqlite_newer_foreign_or_corrupt_file_is_unmodified(path, children, kind):
    def read_files():  # the -shm file is only an index of the log, which every reader rebuilds
        return {f.name: (f.read_bytes(), f.stat().st_mode) for f in path.parent.iterdir() if f.suffix != ".db-shm"}

    BAD_FILES[kind](path, children)
    before = read_files()
    with pytest.raises(StoreError, match=r"chats\.db.*left untouched"):
        open_store(path)
    assert read_files() == before


@pytest.mark.parametrize(
    "statement", ["UPDATE callwright_messages SET message = '[1'", "DELETE FROM callwright_messages WHERE position = 0"]
)
def test_turn_with_corrupt_message_rows_raises_store_error(shop, children, statement):
    children.start_child(lambda: shop.open_chat("Hi.").run("Hello").text).wait_for_outcome()
    shop.execute_sql(statement)
    with pytest.raises(StoreError, match="Restore it"):
        shop.open_chat(ORDER).run("Pizza")
    assert shop.fetch_rows("SELECT holder FROM callwright_conversations") == [(None,)]


def test_message_cache_after_restore_reloads_history(shop, children):
    chat = shop.open_chat("Hi.")
    chat.run("Hello")
    shop.execute_sql("DELETE FROM callwright_messages")
    shop.execute_sql("UPDATE callwright_conversations SET length = 0")
    children.start_child(lambda: shop.open_chat("Bye.").run("Goodbye").text).wait_for_outcome()
    assert [message.text for message in chat.messages] == ["Goodbye", "Bye."]


def test_delete_removes_text_from_disk(path, tmp_path):
    chat = Shop(path, tmp_path / "ledger").open_chat("Hi.")
    chat.run("my secret address " * 1000)
    chat.delete()
    assert not any(b"secret address" in file.read_bytes() for file in path.parent.iterdir())


def test_sqlite_file_deleted_during_turn_prevents_write(path, tmp_path):
    shop = Shop(path, tmp_path / "ledger")
    with pytest.raises(StoreError, match="deleted or replaced"):
        shop.open_chat(lambda _: path.unlink() or ORDER).run("Pizza")
    assert shop.orders == []
    assert len(shop.open_chat("Hi.").run("Hello").messages) == 2


def test_store_location_survives_change_of_directory(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    agent = Agent(ScriptedModel("Hi."), store="a #1?%20.db")
    agent.conversation("chat", owner="alice").run("Hello", key="k")
    monkeypatch.chdir("..")
    assert agent.conversation("chat", owner="alice").run("Hello", key="k").text == "Hi."


@pytest.mark.parametrize("location", ["", ":memory:", "mysql://u:hunter2@h/d", "host=h password=hunter2", 7, True])
def test_store_unsupported_location_raises_config_error(location):
    with pytest.raises(ConfigError, match="store= takes") as raised:
        Agent(ScriptedModel(), store=location)
    assert "hunter2" not in str(raised.value)


def test_sqlite_missing_directory_raises_store_error(path):
    with pytest.raises(StoreError, match="existing directory"):
        open_store(path / "deeper.db")


@pytest.mark.parametrize("password", ["hunter2", "a@hunter2", "a/hunter2", "hunter2%zz", "hunter2%ff", "a/b?hunter2"])
def test_postgres_connection_error_omits_password(password):
    with socket.socket() as unused_socket, pytest.raises(StoreError) as raised:
        unused_socket.bind(("127.0.0.1", 0))
        open_store(f"postgresql://shop:{password}@127.0.0.1:{unused_socket.getsockname()[1]}/chats")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_sqlite_full_disk_prevents_write(path, tmp_path, children):
    def fill_disk(request):
        resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(f"{path}-wal"),) * 2)
        return ORDER

    shop = Shop(path, tmp_path / "ledger")
    error = children.start_child(lambda: shop.open_chat(fill_disk).run("Pizza")).wait_for_outcome()
    assert isinstance(error, StoreError) and "Check the disk" in str(error)
    assert shop.orders == []
    assert get_statuses(shop.open_chat(order_then_answer, "Done.").resume()) == ["ok"]


def test_sqlite_full_database_reports_cause(path, tmp_path):
    shop = Shop(path, tmp_path / "ledger")
    chat = shop.open_chat(call("order", item="pizza " * 5000))
    shop.store.database._idle_sessions[-1].fetch_all("PRAGMA max_page_count=1")
    with pytest.raises(StoreError, match="disk is full"):
        chat.run("Pizza")
    assert shop.orders == []


@pytest.mark.parametrize("commit_number", range(1, 6))
@pytest.mark.parametrize("failure", ["lost", "unacknowledged", "persistent"])
def test_commit_failure_at_any_step_repeats_no_write(shop, monkeypatch, commit_number, failure):
    """The five commits are the lease, the prompt, the reply with its claim, the result and the answer."""
    chat = shop.open_chat(ORDER, "Done.")
    execute = Session.execute
    commits = []

    def fail_commit(session, statement, *parameters):
        if statement == "COMMIT":
            commits.append(statement)
        if (
            statement != "COMMIT"
            or len(commits) < commit_number
            or (len(commits) > commit_number and failure != "persistent")
        ):
            return execute(session, statement, *parameters)
        if failure == "unacknowledged":
            execute(session, statement)
        raise OSError("the connection was lost")

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="connection was lost"):
        patch.setattr(Session, "execute", fail_commit)
        chat.run("Pizza", key="k")
    assert len(shop.orders) == (commit_number > 3)
    result = shop.open_chat(order_then_answer, "Done.").run("Pizza", key="k")
    assert [message.role for message in result.messages] == ["user", "assistant", "tool", "assistant"]
    assert (get_statuses(result), len(shop.orders)) == (
        ["unknown" if (commit_number, failure) == (4, "persistent") else "ok"],
        1,
    )


@pytest.mark.real
@pytest.mark.parametrize("is_reachable", [True, False])
def test_postgres_lost_connection_is_replaced_or_prevents_write(postgres_url, tmp_path, is_reachable):
    import psycopg

    shop = Shop(postgres_url, tmp_path / "ledger")
    parameters = shop.store.database._parameters
    port = parameters["port"]

    def drop_connections(request):
        with psycopg.connect(postgres_url, application_name="test") as admin:
            query = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = %s"
            assert admin.execute(query, [parameters["application_name"]]).fetchall()
        parameters["port"] = port if is_reachable else unused_socket.getsockname()[1]
        return ORDER

    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        if not is_reachable:
            with pytest.raises(StoreError, match="No write starts"):
                shop.open_chat(drop_connections).run("Pizza", key="k")
            assert shop.orders == []
            parameters["port"] = port
        assert get_statuses(
            shop.open_chat(drop_connections if is_reachable else ORDER, "Done.").run("Pizza", key="k")
        ) == ["ok"]


def test_export_with_corrupt_approval_raises_store_error(path):
    def pay_invoice(): ...

    chat = Agent(ScriptedModel(call("pay_invoice")), [tool(pay_invoice, approval=True)], store=path).conversation(
        "a", owner="a"
    )
    chat.run("Pay.")
    execute_script(path, "UPDATE callwright_approvals SET arguments = '{'")
    execute_script(path, "UPDATE callwright_conversations SET holder = 'x', process = 'x', held_until = updated + 30")
    with pytest.raises(StoreError, match="corrupt"):
        chat.export()


def test_registry_evicted_store_closes_descriptors(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_active_stores", registry._ActiveStores(1))
    descriptor_counts = []
    for name in "abcab":
        Agent(ScriptedModel("Hello."), store=tmp_path / name).conversation("a", owner="a").run("Hi.")
        descriptor_counts.append(len(os.listdir("/dev/fd")))
    assert max(descriptor_counts) <= descriptor_counts[0]
