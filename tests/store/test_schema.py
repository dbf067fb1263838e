"""Stores of each released format, and the migration. Never regenerate a fixture: it represents users' files."""

import shutil

import pytest

from callwright import Agent, File, Tool
from callwright.errors import StoreError
from callwright.results import Approved, Denied
from callwright.store import open_store, schema
from callwright.testing import ScriptedModel
from tests.support.processes import kill_process
from tests.support.stored_shop import FIXTURE_DIRECTORY, ORDER, connect_database, get_statuses

pytestmark = pytest.mark.usefixtures("close_stores_after_test")


def install_fixture(location, directory, version=1):
    fixture_path = FIXTURE_DIRECTORY / f"format-{version}.db"
    if "://" not in location:
        shutil.copy(fixture_path, location)
        return
    with connect_database(shutil.copy(fixture_path, directory)) as source, connect_database(location) as target:
        for (definition,) in source.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"):
            target.execute(definition)
        for (table,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for row in source.execute(f"SELECT * FROM {table}"):
                target.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)


def test_store_format_1_opens_and_continues_conversations(shop, tmp_path):
    install_fixture(shop.location, tmp_path)
    finished = shop.open_chat(id="finished").run("Pizza, proszę", key="k")
    assert (finished.text, get_statuses(finished), finished.usage.requests) == ("Zamówione.", ["ok"], 2)
    assert get_statuses(shop.open_chat(ORDER, "Unsure.", id="crashed").resume()) == ["unknown", "refused"]
    assert get_statuses(shop.open_chat(ORDER, "It came.", id="settled").run("Well?")) == ["repeated"]
    assert shop.open_chat(id="queued").export()["queued"] == ["Salad"]
    assert shop.orders == []
    retried = shop.open_chat("Done.", id="retried", effect="idempotent")
    (claim,) = retried.unknown
    assert (get_statuses(retried.resume()), shop.orders) == (["ok"], [claim.key])
    paused = shop.open_chat("Done.", id="paused", owner="bob", approval=True)
    assert get_statuses(paused.approve(paused.pending[0].id)) == ["ok"]


def test_store_format_2_opens_and_continues_conversations(shop, tmp_path):
    install_fixture(shop.location, tmp_path, version=2)
    photo = File(b"\x89PNG damaged box", "image/png", "box.png")
    finished = shop.open_chat(id="finished").run(["Pizza, proszę", photo], key="k")
    assert (finished.text, get_statuses(finished), finished.usage.requests) == ("Zamówione.", ["ok"], 2)
    assert get_statuses(shop.open_chat(ORDER, "Unsure.", id="crashed").resume()) == ["unknown", "refused"]
    assert shop.store.load_prompt("queued", "alice", "k").files == (photo,)
    assert len(shop.open_chat("Bye.", id="imported").run("Goodbye").messages) == 4
    definition = {"name": "take_photo", "description": "Take a photo.", "parameters": {"type": "object"}}
    external = shop.open_chat("Seen.", id="external", tools=[Tool.from_schema(definition, external=True)])
    assert external.submit_result(external.pending[0].id, photo).text == "Seen."
    assert shop.orders == []
    (decided,) = shop.open_chat("Done.", id="decided", approval=True, approver="manager").resume().calls
    assert (decided.status, decided.arguments, decided.decided_by) == ("ok", {"item": "salad"}, "maria")
    (request,) = shop.store.list_approvals("manager")
    waiting = shop.open_chat("Done.", id="waiting", owner="bob", approval=True, approver="manager")
    assert get_statuses(waiting.approve(request.id, role="manager")) == ["ok"]
    kitchen = shop.create_agent("Baked.", approval=True).as_tool(name="ask_kitchen", description="Cook.")
    delegated = Agent(ScriptedModel("Done."), [kitchen], store=shop.location).conversation("delegated", owner="alice")
    assert (delegated.approve(delegated.pending[0].id).text, len(shop.orders)) == ("Done.", 3)


def test_store_new_file_has_format_2_schema(tmp_path):
    def read_schema(path):
        with connect_database(str(path)) as connection:
            return sorted(connection.execute("SELECT name, sql FROM sqlite_master"))

    open_store(tmp_path / "new.db")
    assert read_schema(tmp_path / "new.db") == read_schema(shutil.copy(FIXTURE_DIRECTORY / "format-2.db", tmp_path))


def test_store_format_1_approval_and_unknown_outcome_can_be_settled(shop, tmp_path):
    install_fixture(shop.location, tmp_path)
    (request,) = shop.store.list_approvals()
    assert (request.conversation_id, request.owner, request.arguments) == ("paused", "bob", {"item": "pizza"})
    assert get_statuses(shop.open_chat("No.", id="paused", owner="bob", approval=True).deny(request.id)) == ["denied"]
    crashed = shop.open_chat("It came.", id="crashed")
    shop.store.settle("crashed", crashed.unknown[0].call_id, happened=True, result="order 7")
    assert [(record.status, record.content) for record in crashed.resume().calls] == [("ok", "order 7")]
    assert shop.orders == []


@pytest.mark.parametrize(("decision", "expected"), [("approved", Approved()), ("denied", Denied("Za drogo: 5 zł"))])
async def test_migration_keeps_decision(shop, tmp_path, decision, expected):
    install_fixture(shop.location, tmp_path)
    with connect_database(shop.location) as connection:
        connection.execute(f"""UPDATE callwright_approvals SET decision = '{decision}', reason = '"Za drogo: 5 zł"'""")
    async with shop.store.open_turn_log("paused", "bob") as log:
        assert [approval.decision for approval in log.approvals] == [expected]


def test_migration_in_concurrent_processes_runs_once(shop, tmp_path, children):
    install_fixture(shop.location, tmp_path)
    assert children.run_concurrently(6, lambda: shop.open_chat(id="queued").export()["queued"]) == [["Salad"]] * 6


def test_migration_killed_before_commit_leaves_format_1(shop, tmp_path, children):
    def migrate_and_crash():
        schema._MIGRATIONS = (schema._FORMAT_1, f"{schema._FORMAT_2};CRASH")
        execute = schema.Session.execute
        schema.Session.execute = lambda *arguments: kill_process() if "CRASH" in arguments else execute(*arguments)
        open_store(shop.location)

    install_fixture(shop.location, tmp_path)
    children.run_until_killed(migrate_and_crash)
    with connect_database(shop.location) as connection:
        assert connection.execute("SELECT version, prompt FROM callwright_format, callwright_queued").fetchall() == [
            (1, '"Salad"')
        ]
    assert len(shop.store.list_approvals()) == 1


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT id, call_id, name, arguments, decision, reason FROM callwright_approvals WHERE conversation = 'a'",
        "UPDATE callwright_approvals SET decision = 'approved', reason = '' WHERE conversation = 'a'",
        "DELETE FROM callwright_approvals WHERE conversation = 'a'",
        "SELECT prompt FROM callwright_queued WHERE conversation = 'a'",
    ],
)
def test_format_1_process_cannot_continue_decide_or_delete(shop, statement):
    with pytest.raises(StoreError, match="column"):
        shop.execute_sql(statement)


def test_format_1_row_added_after_migration_is_read(shop):
    shop.open_chat("Hi.").run("Hello")
    shop.execute_sql(
        "INSERT INTO callwright_messages (conversation, position, message, written, seconds, tokens) "
        "SELECT uid, 2, ?, 0, 0, '[1, 2, 0, 0, 1]' FROM callwright_conversations",
        '{"role": "assistant", "content": "Bye."}',
    )
    shop.execute_sql("UPDATE callwright_conversations SET length = 3")
    export = shop.open_chat().export()
    assert (export["messages"][2].text, export["details"][2]["usage"]["output_tokens"]) == ("Bye.", 2)
