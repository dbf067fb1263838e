"""Turns on a real Temporal server, with the store in PostgreSQL."""

import asyncio
import os
import secrets
import socket
import subprocess
import sys
from collections import Counter

import pytest
from click.testing import CliRunner

from callwright import Agent, Context, File, Tool
from callwright.cli import main
from callwright.errors import AuthError, CallwrightError, ConfigError, ConflictError, OwnerError, RoleError
from callwright.events import CallFinished
from callwright.testing import ScriptedModel, call
from tests.support.loopback import ScriptedResponse, build_completion, build_tool_call
from tests.support.stored_shop import (
    ORDER,
    Shop,
    get_statuses,
    order_then_answer,
)

pytestmark = pytest.mark.real

TOOLS_SOURCE = """
import os, signal, time
from callwright import Context

def _load_context(owner):
    return f"account-of-{owner}"

def order(ctx: Context, item: str) -> str:
    with open(os.environ["LEDGER"], "a") as file:
        file.write(f"{item} {ctx.data} {os.getpid()}\\n")
    if os.environ["SHOULD_CRASH"] and open(os.environ["LEDGER"]).read().count(f" {os.getpid()}\\n") >= 25:
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.1)
    return "ordered"
"""


class Cluster:
    def __init__(self, client, shop):
        self.client = client
        self.shop = shop
        self.queue = f"test-{secrets.token_hex(6)}"

    def create_worker(self, agent, **options):
        from callwright.temporal import worker

        return worker(self.client, agent, task_queue=self.queue, **options)

    def open_chat(self, id="chat", owner="alice"):
        from callwright.temporal import RemoteConversation

        agent = Agent(ScriptedModel(), store=self.shop.location)
        return RemoteConversation(self.client, agent, id, owner=owner, task_queue=self.queue)

    async def fetch_payloads(self):
        """Return the serialized histories of this test's workflows."""
        while not (runs := [run async for run in self.client.list_workflows(f"TaskQueue = '{self.queue}'")]):
            await asyncio.sleep(0.1)
        histories = [await self.client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history() for run in runs]
        return b"".join(event.SerializeToString() for history in histories for event in history.events)


@pytest.fixture
async def cluster(temporal_address, postgres_url, tmp_path):
    from temporalio.client import Client

    return Cluster(await Client.connect(temporal_address), Shop(postgres_url, tmp_path / "ledger"))


async def test_remote_turn_runs_on_worker_and_sends_only_ids(cluster):
    def get_account(ctx: Context) -> str:
        return ctx.data

    async def load_context(owner):
        return f"secret account of {owner}"

    prompt = "secret " * 500_000  # more than a payload may hold
    agent = cluster.shop.create_agent([call("get_account"), ORDER], "A secret answer.", tools=[get_account])
    async with cluster.create_worker(agent, context=load_context):
        first, duplicate = await asyncio.gather(*(cluster.open_chat().run(prompt, key="k") for _ in range(2)))
    assert (first.text, first.calls[0].content) == ("A secret answer.", "secret account of alice")
    assert first.to_dict() == duplicate.to_dict() == (await cluster.open_chat().run(prompt, key="k")).to_dict()
    assert (await cluster.open_chat().resume()).text == first.text
    assert len(cluster.shop.orders) == 1
    payloads = await cluster.fetch_payloads()
    assert b"alice" in payloads and b"secret" not in payloads
    with pytest.raises(ConflictError, match="another prompt"):
        await cluster.open_chat().run("Salad", key="k")
    with pytest.raises(OwnerError):
        cluster.open_chat(owner="bob")


async def test_remote_approval_decisions_continue_turn(cluster):
    chat = cluster.open_chat()
    async with cluster.create_worker(
        cluster.shop.create_agent([ORDER, call("order", item="salad")], "Done.", approval=True)
    ):
        paused = await chat.run("Both")
        assert (paused.stop_reason, paused.pending[0].arguments) == ("pending", {"item": "pizza"})
        decisions = await asyncio.gather(
            *(chat.approve(paused.pending[0].id) for _ in range(2)), return_exceptions=True
        )
        (second,) = [decision for decision in decisions if not isinstance(decision, ConflictError)]
        result = await chat.deny(second.pending[0].id, "a secret reason")
    assert (get_statuses(result), len(cluster.shop.orders)) == (["ok", "denied"], 1)
    assert "a secret reason" in result.calls[1].content and b"secret" not in await cluster.fetch_payloads()


async def test_remote_keyed_prompt_with_file_and_surrogate_pair_runs_once(cluster):
    photo = File(b"\x89PNG secret", "image/png")
    prompt = [f"Is this a {chr(0xD83C)}{chr(0xDF55)}?", photo]
    async with cluster.create_worker(cluster.shop.create_agent("Yes.")):
        results = [await cluster.open_chat().run(prompt, key="k") for _ in range(2)]
    assert [(result.text, result.messages[0].files) for result in results] == [("Yes.", (photo,))] * 2
    assert photo.base64 in str(cluster.shop.model.requests[0])
    assert photo.base64.encode() not in await cluster.fetch_payloads()


async def test_remote_turn_runs_hooks_on_worker(cluster):
    async def redact_result(ctx, record, execute):
        return (await execute()).replace("1234", "****")

    def get_card() -> str:
        return "card 1234"

    events = []
    model = ScriptedModel(call("get_card"), "Done.")
    agent = Agent(model, [get_card], store=cluster.shop.location, on_event=events.append, wrap_call=redact_result)
    async with cluster.create_worker(agent):
        result = await cluster.open_chat().run("Which card?")
    assert result.calls[0].content == "card ****"
    assert sum(isinstance(event, CallFinished) for event in events) == 1


@pytest.mark.parametrize("is_approved", [True, False])
async def test_remote_late_decision_by_manager_starts_new_turn(cluster, is_approved):
    chat = cluster.open_chat()
    replies = (ORDER, "It waits.", "An hour.", "It is decided.")
    async with cluster.create_worker(cluster.shop.create_agent(*replies, approval=True, approver="manager")):
        (request,) = (await chat.run("Pizza")).pending
        assert (await chat.run("How long?")).text in replies[1:3]
        with pytest.raises(RoleError):
            await chat.approve(request.id)
        if is_approved:
            result = await chat.approve(request.id, by="maria", role="manager", arguments={"item": "salad"})
        else:
            result = await chat.deny(request.id, "Closed", by="maria", role="manager")
    (record,) = result.calls
    expected = ("ok", {"item": "salad"}, 1) if is_approved else ("denied", {"item": "pizza"}, 0)
    assert (record.status, record.arguments, len(cluster.shop.orders)) == expected
    assert (record.decided_by, result.stop_reason, cluster.shop.store.list_approvals()) == ("maria", "answer", [])


async def test_remote_external_tool_takes_submitted_result(cluster):
    definition = {"name": "get_location", "description": "Where the user is.", "parameters": {"type": "object"}}
    tools = [Tool.from_schema(definition, external=True)]
    chat = cluster.open_chat()
    async with cluster.create_worker(cluster.shop.create_agent(call("get_location"), "In Kraków.", tools=tools)):
        (request,) = (await chat.run("Where am I?")).pending
        result = await chat.submit_result(request.id, {"city": "secret"})
    assert (request.external, result.text, result.calls[0].content) == (True, "In Kraków.", '{"city":"secret"}')
    assert b"secret" not in await cluster.fetch_payloads()


async def test_remote_sub_agent_write_runs_after_approval(cluster):
    kitchen = cluster.shop.create_agent(ORDER, "Baked.", approval=True).as_tool(name="ask_kitchen", description="Cook.")
    model = ScriptedModel(call("ask_kitchen", request="One pizza"), "Done.")
    chat = cluster.open_chat()
    async with cluster.create_worker(Agent(model, [kitchen], store=cluster.shop.location)):
        (request,) = (await chat.run("Pizza")).pending
        result = await chat.approve(request.id)
    assert (request.name, result.text, len(cluster.shop.orders)) == ("order", "Done.", 1)


async def test_worker_retries_only_transient_errors(cluster, start_server):
    busy = [ScriptedResponse({"error": {"message": "busy"}}, 503)] * 8
    server = start_server(ScriptedResponse({"error": {"message": "bad key"}}, 401), *busy, build_completion("Hi."))
    async with cluster.create_worker(Agent(server.model(), store=cluster.shop.location)):
        with pytest.raises(AuthError) as raised:
            await cluster.open_chat().run("Hello", key="k")
        assert (len(server.received), len(raised.value.result.messages)) == (1, 1)
        assert raised.value.status == 401
        assert (await cluster.open_chat().run("Hello", key="k")).text == "Hi."


async def test_worker_schedules_retry_after_providers_delay(cluster, start_server):
    server = start_server(ScriptedResponse({"error": {"message": "slow down"}}, 429, {"retry-after": "300"}))
    async with cluster.create_worker(Agent(server.model(), store=cluster.shop.location)):
        turn = asyncio.create_task(cluster.open_chat().run("Hello"))
        await cluster.fetch_payloads()
        (run,) = [run async for run in cluster.client.list_workflows(f"TaskQueue = '{cluster.queue}'")]
        handle = cluster.client.get_workflow_handle(run.id)
        retries = []
        while not retries:
            await asyncio.sleep(0.1)
            activities = (await handle.describe()).raw_description.pending_activities
            retries = [activity for activity in activities if activity.attempt > 1]
        await handle.terminate()
    delay = retries[0].scheduled_time.seconds - retries[0].last_attempt_complete_time.seconds
    assert (delay, len(server.received)) == (pytest.approx(300, abs=2), 1)
    with pytest.raises(CallwrightError, match="did not finish"):
        await turn


async def test_worker_context_factory_error_text_stays_out_of_temporal(cluster):
    async with cluster.create_worker(cluster.shop.create_agent(order_then_answer), context=lambda owner: {}["secret"]):
        with pytest.raises(CallwrightError, match="KeyError"):
            await cluster.open_chat().run("Pizza")
    assert b"secret" not in await cluster.fetch_payloads()
    with pytest.raises(ConfigError, match="takes the owner"):
        cluster.create_worker(cluster.shop.create_agent(), context={"one": "for all"})


async def test_worker_skips_conversation_deleted_while_queued(cluster):
    turn = asyncio.create_task(cluster.open_chat().run("Pizza"))
    await cluster.fetch_payloads()
    cluster.shop.open_chat().delete()
    async with cluster.create_worker(cluster.shop.create_agent(ORDER)):
        with pytest.raises(ConflictError, match="deleted"):
            await turn
    assert cluster.shop.orders == cluster.shop.store.all_conversations() == []


async def test_workers_with_one_killed_finish_200_conversations_without_repeats(
    cluster, temporal_address, start_server, tmp_path
):
    def request_each_order_twice(request):
        messages = request.json["messages"]
        order = build_tool_call("order", {"item": messages[0]["content"]}, id=f"call_{len(messages)}")
        return build_completion(calls=[order]) if len(messages) < 5 else build_completion("Done.")

    (tmp_path / "kitchen.py").write_text(TOOLS_SOURCE)
    command = [sys.executable, "-m", "callwright", "worker", tmp_path / "kitchen.py", "--turns", "10"]
    command += ["--context", "kitchen:_load_context", "--address", temporal_address, "--task-queue", cluster.queue]
    command += ["--model", "test", "--base-url", start_server(request_each_order_twice).url]
    environment = os.environ | {"CALLWRIGHT_STORE": cluster.shop.location, "LEDGER": str(tmp_path / "ledger")}
    logs = [tmp_path / "crashing.log", tmp_path / "survivor.log"]
    workers = []
    try:
        for log, should_crash in zip(logs, ("yes", ""), strict=True):
            with log.open("w") as file:
                workers.append(subprocess.Popen(command, env=environment | {"SHOULD_CRASH": should_crash}, stderr=file))
        async with asyncio.timeout(400):
            while not all("Taking turns" in log.read_text() for log in logs):
                assert [worker.poll() for worker in workers] == [None, None], logs[0].read_text()
                await asyncio.sleep(0.1)
            turns = [cluster.open_chat(f"chat-{n}", f"user-{n}").run(f"pizza-{n}") for n in range(200)]
            results = await asyncio.gather(*turns)
        workers[1].terminate()
        assert [worker.wait(60) for worker in workers] == [-9, 0]
    finally:
        for worker in workers:
            worker.kill()
    orders = [line.split() for line in (tmp_path / "ledger").read_text().splitlines()]
    order_counts = Counter(item for item, *_ in orders)
    outcomes = Counter(tuple(get_statuses(result)) for result in results)
    print(f"orders: {len(orders)}, outcomes: {outcomes}")
    assert {result.text for result in results} == {"Done."}
    assert set(order_counts.values()) == {1}
    assert set(outcomes) == {("ok", "repeated"), ("unknown", "refused")}
    assert all(order_counts[f"pizza-{n}"] for n, result in enumerate(results) if get_statuses(result)[0] == "ok")
    assert all(account == item.replace("pizza", "account-of-user") for item, account, _ in orders)
    assert len(cluster.shop.store.unknown()) == outcomes["unknown", "refused"]


@pytest.mark.parametrize(
    ("factory", "message"),
    [("order", "also a tool"), ("missing", "was not found"), ("_load_context", "cannot be reached")],
)
def test_worker_command_invalid_option_reports_cause(tmp_path, monkeypatch, factory, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (file := tmp_path / f"kitchen_{factory}.py").write_text(TOOLS_SOURCE)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused_socket.getsockname()[1]}"
        arguments = ["worker", str(file), "--store", str(tmp_path / "chats.db"), "--context", f"{file.stem}:{factory}"]
        arguments += ["--address", address, "--model", "test", "--base-url", f"http://{address}"]
        assert message in CliRunner().invoke(main, arguments).stderr
