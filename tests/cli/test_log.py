import json
import re

import pytest
from click.testing import CliRunner

from callwright.cli import main
from callwright.files import File
from callwright.messages import Message
from callwright.results import CallRecord
from callwright.testing import call
from tests.support.loopback import build_completion, build_tool_call
from tests.support.stored_shop import (
    ORDER,
    get_statuses,
    raise_connection_error,
)


@pytest.fixture
def run_log(shop):
    return lambda *arguments: CliRunner().invoke(main, ["log", *arguments], env={"CALLWRIGHT_STORE": shop.location})


def test_log_list_filters_and_orders_conversations(shop, run_log):
    shop.open_chat("Hi.", id="first").run("Hello")
    shop.open_chat("Hi.", id="second", owner="bob").run("Hello")
    assert re.findall(r"^(\w+) +(\w+) .* 2$", run_log("list").stdout, re.M) == [("second", "bob"), ("first", "alice")]
    assert [summary["id"] for summary in json.loads(run_log("list", "--owner", "alice", "--json").stdout)] == ["first"]
    assert "no conversations" in run_log("list", "--owner", "carol").stderr


def test_log_show_prints_calls_results_timings_and_tokens(shop, run_log, start_server):
    agent = shop.create_agent()
    agent.model = start_server(
        build_completion(calls=[build_tool_call("order", {"item": "pizza"})]), build_completion("Done.")
    ).model()
    chat = agent.conversation("chat", owner="alice")
    chat.run("Pizza", key="k")
    output = run_log("show", "chat").stdout
    assert '→ order(item="pizza")' in output
    assert re.search(r"order \[call_1\]  ok  \d+\.\d{3} s\n    pizza ordered", output)
    assert "10 tokens in, 5 out  answer\n    Done.\nIn all: 2 requests, 20 tokens in, 10 out" in output
    assert json.loads(run_log("show", "chat", "--json").stdout) == chat.export()


async def test_log_show_prints_decisions_branches_and_files(shop, run_log):
    edit = {"outcome": "ok", "decided_by": "maria", "arguments": {"amount": 400}}
    async with shop.store.open_turn_log("chat", "alice") as log:
        log.append_message(Message("user", "Look", files=[File(b"%PDF", "application/pdf", "bill.pdf")]), branch="c0")
        log.append_message(Message("tool", call_id="c1", name="refund", status="denied", state={"decided_by": "jan"}))
        log.append_message(Message("user", "Paid.", call_id="c2", status="note", state=edit))
        await log.request_approval(CallRecord("c3", "refund", {}), approver="manager")
        await log.request_approval(CallRecord("c4", "locate", {}), external=True)
    output = run_log("show", "chat").stdout
    assert "sub-agent of [c0]:  user\n    Look\n    [application/pdf] bill.pdf\n" in output
    assert "refund [c1]  denied  decided by jan\n" in output
    assert "user [c2]  note  ok  decided by maria  edited to (amount=400)\n" in output
    assert "Waiting for approval by manager: c3\nWaiting for the client's result: c4\n" in output


def test_log_output_escapes_control_characters_and_indents_text(shop, run_log):
    shop.open_chat(call("order", item="\x1b[2J\x9b"), "\x1b]0;x\x07", after=raise_connection_error).run(
        "Hi\nIn all: forged\r\x1b[1A"
    )
    for arguments in (["show", "chat"], ["show", "chat", "--json"], ["unknown"]):
        assert not re.search("[\x1b\x9b\x07\r]|^In all: forged", run_log(*arguments).stdout, re.M)


@pytest.mark.parametrize(("flag", "status"), [("--happened", "repeated"), ("--did-not-happen", "ok")])
def test_log_settle_resolves_listed_unknown_outcome(shop, run_log, flag, status):
    shop.open_chat(ORDER, "Unsure.", after=raise_connection_error).run("Pizza")
    (claim,) = json.loads(run_log("unknown", "--json").stdout)
    assert f'{shop.orders[0]}  yes      order(item="pizza")' in run_log("unknown").stdout
    assert f"Outcome unknown: {claim['call_id']}" in run_log("show", "chat").stdout
    assert run_log("settle", "chat", claim["call_id"]).exit_code == 2
    assert run_log("settle", "chat", claim["call_id"], flag, "--result", "order 7").exit_code == 0
    assert run_log("settle", "chat", claim["call_id"], flag).exit_code == 1
    assert get_statuses(shop.open_chat(ORDER, "Done.").run("Well?")) == [status]


def test_log_missing_store_or_conversation_is_reported_without_creating_it(shop, run_log, tmp_path):
    assert "There is no store" in run_log("list", "--store", str(tmp_path / "typo.db")).stderr
    assert not (tmp_path / "typo.db").exists()
    shop.open_chat()
    assert "no conversation 'typo'" in run_log("show", "typo").stderr
