"""The support desk through HTTP, with scripted models and real SQLite files."""

import asyncio
import base64
import contextlib
import json
import multiprocessing
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import event
from sqlalchemy.orm import Session

from callwright.errors import QuotaError
from callwright.testing import ScriptedModel, call
from examples.support_desk.app import create_app
from examples.support_desk.sample_data import insert_sample_data
from examples.support_desk.tables import Refund
from tests.support.stored_shop import close_stores

CONVERSATION_ID = str(uuid4())
MESSAGES_PATH = f"/conversations/{CONVERSATION_ID}/messages"
RESUME_PATH = f"/manager/customers/anna/conversations/{CONVERSATION_ID}/resume"
PHOTO = {"media_type": "image/png", "base64": base64.b64encode(b"\x89PNG\r\n\x1a\ncracked teapot").decode()}
PHOTO_URL = f"data:image/png;base64,{PHOTO['base64']}"


def build_refund(amount_cents, order_id=1001):
    return {"order_id": order_id, "amount_cents": amount_cents, "reason": "Cracked"}


SMALL_REFUND = call("refund_order", **build_refund(3_000))
LARGE_REFUND = call("refund_order", **build_refund(12_000))


class SupportDesk:
    def __init__(self, directory):
        self.directory = directory
        self.database_url = f"sqlite+aiosqlite:///{directory}/shop.db"
        self.tokens = asyncio.run(insert_sample_data(self.database_url))
        self._exit_stack = contextlib.ExitStack()

    def start_app(self, *replies, **model_options):
        """Start a new app on the same files, after stopping the one that runs."""
        self.stop_app()
        self.model = ScriptedModel(*replies, **model_options)
        app = create_app(self.model, self.database_url, str(self.directory / "chats.db"))
        self.client = self._exit_stack.enter_context(TestClient(app))

    def stop_app(self):
        self._exit_stack.close()
        close_stores()

    def send_request(self, account_id, method, path, body=None, key=None):
        headers = {"Authorization": f"Bearer {self.tokens[account_id]}", "Idempotency-Key": str(key or uuid4())}
        return self.client.request(method, path, json=body, headers=headers)

    def send_message(self, text, account_id="anna", key=None, path=MESSAGES_PATH, photos=()):
        return self.send_request(account_id, "POST", path, {"text": text, "photos": list(photos)}, key)

    def stream_message(self, text, key=None):
        response = self.send_message(text, key=key, path=f"{MESSAGES_PATH}/stream")
        blocks = response.text.strip().split("\n\n")
        events = [dict(line.split(": ", 1) for line in block.splitlines()) for block in blocks]
        return [(event["event"], json.loads(event["data"])) for event in events]

    def list_approvals(self):
        return self.send_request("maria", "GET", "/manager/approvals").json()

    def decide_request(self, request, action, account_id="maria", **body):
        path = "/manager/customers/{owner}/conversations/{conversation_id}/approvals/{id}/".format(**request)
        return self.send_request(account_id, "POST", path + action, body)

    def list_audit_entries(self):
        return self.send_request("maria", "GET", "/manager/customers/anna/audit-log").json()

    def list_tool_results(self):
        return [message["content"] for message in self.model.requests[-1]["messages"] if message["role"] == "tool"]

    def select_rows(self, query):
        with contextlib.closing(sqlite3.connect(self.directory / "shop.db")) as connection:
            return connection.execute(query).fetchall()

    def list_refunds(self):
        return self.select_rows("SELECT order_id, amount_cents FROM refunds")

    def read_store_bytes(self):
        return b"".join(path.read_bytes() for path in self.directory.glob("chats.db*"))


@pytest.fixture
def desk(tmp_path):
    desk = SupportDesk(tmp_path)
    yield desk
    desk.stop_app()


def test_damaged_item_is_refunded_with_edited_amount_after_restart(desk):
    report = call("report_damage", order_id=1001, description="The teapot's spout is cracked.")
    desk.start_app(report, LARGE_REFUND, "Usually one day.")
    reply = desk.send_message("The teapot of order 1001 is cracked.", photos=[PHOTO]).json()
    assert reply == {"text": "", "awaits_manager": True}
    assert PHOTO_URL in json.dumps(desk.model.requests[0])
    assert "Anna Berg" in desk.model.requests[0]["messages"][0]["content"]
    assert desk.send_message("How long will it take?").json() == {"text": "Usually one day.", "awaits_manager": True}
    assert desk.list_refunds() == []

    desk.start_app("We refunded $80.")
    (request,) = desk.list_approvals()
    assert (request["owner"], request["arguments"]) == ("anna", build_refund(12_000))
    transcript = desk.send_request("maria", "GET", f"/manager/customers/anna{MESSAGES_PATH}").json()
    assert transcript[0]["photo_urls"] == [PHOTO_URL]
    response = desk.decide_request(request, "approve", arguments=build_refund(8_000))
    assert response.json() == {"text": "We refunded $80.", "awaits_manager": False}
    assert (desk.list_refunds(), desk.list_approvals()) == ([(1001, 8_000)], [])
    assert desk.select_rows("SELECT order_id FROM damage_reports") == [(1001,)]

    transcript = desk.send_request("anna", "GET", MESSAGES_PATH).json()
    assert [entry["role"] for entry in transcript].count("user") == 2
    assert transcript[-1]["text"] == "We refunded $80."
    entry = desk.list_audit_entries()[-1]
    assert (entry["status"], entry["decided_by"], entry["arguments"]) == ("ok", "maria", build_refund(8_000))
    assert entry["conversation_id"] == CONVERSATION_ID


def test_read_tools_run_concurrently_on_real_tables(desk):
    by_order = ("get_order", "track_shipment", "list_refunds", "list_damage_reports")
    reads = [
        call("list_orders"),
        call("search_products", text="MUG"),
        *(call(name, order_id=1001) for name in by_order),
    ]
    desk.start_app(SMALL_REFUND, reads, "Done.")
    desk.send_message("Refund $30 of order 1001, and show me everything.")
    _, orders, products, order, shipment, refunds, reports = map(json.loads, desk.list_tool_results())
    assert [order["id"] for order in orders] == [1002, 1001]
    assert [product["name"] for product in products] == ["Stoneware mug"]
    assert (order["refunded_cents"], order["items"][0]["product_name"]) == (3_000, "Porcelain teapot")
    assert shipment == {"status": "delivered", "tracking_number": "TRK-1001"}
    assert (refunds, reports) == ([{"amount_cents": 3_000, "reason": "Cracked"}], [])


def test_order_changes_apply_only_before_shipment(desk):
    change = call("change_address", order_id=1002, address="3 Elm Street")
    desk.start_app(change, call("cancel_order", order_id=1002), call("cancel_order", order_id=1001), "Done.")
    desk.send_message("Send 1002 to 3 Elm Street. No, cancel it, and 1001 too.")
    rows = desk.select_rows("SELECT status, address FROM orders WHERE customer_id = 'anna' ORDER BY id")
    assert rows == [("delivered", "12 Oak Street"), ("cancelled", "3 Elm Street")]
    assert "its status is 'delivered'" in desk.list_tool_results()[-1]


@pytest.mark.parametrize(
    ("account_id", "arguments", "expected_error"),
    [
        ("jan", build_refund(12_000), "no order with order_id=1001"),
        ("jan", build_refund(1_501, order_id=1003), "not yet refunded"),
        ("anna", build_refund(100, order_id=1002), "its status is 'placed'"),
        ("anna", build_refund(-100), "amount_cents"),
    ],
)
def test_invalid_refund_changes_nothing(desk, account_id, arguments, expected_error):
    desk.start_app(call("refund_order", **arguments), "I cannot.")
    desk.send_message("Refund it.", account_id)
    assert expected_error in desk.list_tool_results()[0]
    assert (desk.list_refunds(), desk.list_approvals()) == ([], [])


def test_second_small_refund_over_limit_waits_for_manager(desk):
    desk.start_app(SMALL_REFUND, "Refunded.", SMALL_REFUND)
    assert not desk.send_message("Refund $30.").json()["awaits_manager"]
    assert desk.send_message("And another $30.").json()["awaits_manager"]
    assert desk.list_refunds() == [(1001, 3_000)]


@pytest.fixture
def pending_request(desk):
    desk.start_app(LARGE_REFUND)
    desk.send_message("Refund the cracked teapot.", photos=[PHOTO])
    (request,) = desk.list_approvals()
    desk.start_app("It is decided.")
    return request


def test_denied_refund_does_not_run(desk, pending_request):
    assert desk.decide_request(pending_request, "deny", reason="The photo shows no damage.").status_code == 200
    assert "The photo shows no damage." in json.dumps(desk.model.requests[0])
    entry = desk.list_audit_entries()[-1]
    assert (entry["status"], entry["decided_by"], desk.list_refunds()) == ("denied", "maria", [])


def test_concurrent_approvals_refund_once(desk, pending_request):
    with ThreadPoolExecutor() as pool:
        responses = pool.map(lambda _: desk.decide_request(pending_request, "approve"), range(4))
    assert sorted(response.status_code for response in responses) == [200, 409, 409, 409]
    assert desk.list_refunds() == [(1001, 12_000)]


def test_invalid_decision_leaves_request_in_queue(desk, pending_request):
    assert desk.decide_request(pending_request, "approve", account_id="anna").status_code == 401
    assert desk.decide_request(pending_request | {"owner": "jan"}, "approve").status_code == 404
    assert desk.decide_request(pending_request | {"owner": "nobody"}, "approve").status_code == 404
    assert desk.decide_request(pending_request | {"id": "missing"}, "approve").status_code == 409
    response = desk.decide_request(pending_request, "approve", arguments=build_refund(0))
    assert (response.status_code, "amount_cents" in response.text) == (422, True)
    assert (desk.list_approvals(), desk.list_refunds()) == ([pending_request], [])


def test_edited_arguments_run_with_owner_context(desk, pending_request):
    desk.decide_request(pending_request, "approve", arguments=build_refund(1_000, order_id=1003))
    assert (desk.list_audit_entries()[-1]["status"], desk.list_refunds()) == ("error", [])


def test_approved_refund_survives_model_outage(desk, pending_request):
    desk.start_app(QuotaError("No credit."), "We refunded $120.")
    assert desk.decide_request(pending_request, "approve").status_code == 503
    assert desk.decide_request(pending_request, "approve").status_code == 409
    assert desk.send_request("maria", "POST", RESUME_PATH).json() == {
        "text": "We refunded $120.",
        "awaits_manager": False,
    }
    assert desk.list_refunds() == [(1001, 12_000)]


def test_conversation_of_another_customer_is_not_found(desk, pending_request):
    assert desk.send_request("jan", "GET", MESSAGES_PATH).status_code == 404
    assert desk.send_message("Hello.", "jan").status_code == 404
    assert desk.send_message("Hello.", "jan", path=f"{MESSAGES_PATH}/stream").status_code == 404
    assert desk.send_request("jan", "GET", "/manager/approvals").status_code == 401
    assert desk.client.get(MESSAGES_PATH).status_code == 401


def test_account_deletion_removes_only_that_customer(desk, pending_request):
    jan_path = f"/conversations/{uuid4()}/messages"
    desk.send_message("Hello.", "jan", path=jan_path)
    assert b"cracked teapot" in desk.read_store_bytes()
    assert desk.send_request("anna", "DELETE", "/account").status_code == 204
    assert desk.send_request("anna", "GET", MESSAGES_PATH).status_code == 401
    assert (desk.list_approvals(), desk.list_audit_entries()) == ([], [])
    assert desk.select_rows("SELECT order_id FROM order_items") == [(1003,)]
    assert b"cracked teapot" not in desk.read_store_bytes()
    assert PHOTO["base64"].encode() not in desk.read_store_bytes()
    assert len(desk.send_request("jan", "GET", jan_path).json()) == 2


def test_sensitive_fields_are_redacted(desk):
    desk.start_app(call("get_profile"), call("update_phone", phone="+1 202 555 0199"), "Done.")
    desk.send_message("My new number is +1 202 555 0199.")
    assert json.loads(desk.list_tool_results()[0]) == {"name": "Anna Berg", "phone": "****0143", "iban": "****3000"}
    assert b"DE89370400440532013000" not in desk.read_store_bytes()
    assert desk.list_audit_entries()[-1]["arguments"] == {"phone": "****0199"}
    assert desk.select_rows("SELECT phone FROM customers WHERE id = 'anna'") == [("+1 202 555 0199",)]


def test_retry_after_outage_and_restart_refunds_once(desk):
    key = uuid4()
    desk.start_app(SMALL_REFUND, QuotaError("Account 42 has no credit."))
    response = desk.send_message("Refund $30.", key=key)
    assert (response.status_code, "Account 42" in response.text) == (503, False)

    desk.start_app("Refunded.")
    assert desk.send_message("Refund $30.", key=key).json()["text"] == "Refunded."
    assert desk.send_message("Refund $30.", key=key).json()["text"] == "Refunded."
    assert desk.stream_message("Refund $30.", key=key)[-1] == ("reply", {"text": "Refunded.", "awaits_manager": False})
    assert desk.send_message("Another text.", key=key).status_code == 409
    assert desk.list_refunds() == [(1001, 3_000)]
    assert [entry["status"] for entry in desk.list_audit_entries()] == ["running", "ok"]


def crash_during_refund(desk, session_event, key):
    """In a child process: send a message, and exit at `session_event` of the refund's transaction."""
    event.listen(Refund, "after_insert", lambda *_: event.listen(Session, session_event, lambda *_: os._exit(9)))
    desk.start_app(SMALL_REFUND)
    desk.send_message("Refund $30.", key=key)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("session_event", "expected_refunds"),
    [("after_flush", []), ("after_commit", [(1001, 3_000)])],
)
def test_retry_after_crash_in_refund_reports_true_outcome(desk, session_event, expected_refunds):
    key = uuid4()
    child = multiprocessing.get_context("fork").Process(target=crash_during_refund, args=(desk, session_event, key))
    child.start()
    child.join()
    assert child.exitcode == 9
    desk.start_app("Done.")
    assert desk.send_message("Refund $30.", key=key).status_code == 200
    (content,) = desk.list_tool_results()
    assert ("did not happen" in content, "unknown" in content) == (not expected_refunds, False)
    assert desk.list_refunds() == expected_refunds


def test_stream_continues_on_fallback_model_without_repeating_refund(desk):
    desk.start_app(SMALL_REFUND, QuotaError("No credit."), fallback=ScriptedModel("Refunded."))
    assert desk.stream_message("Refund $30.") == [
        ("tool", {"name": "refund_order"}),
        ("retry", {}),
        ("text", {"text": "Refunded."}),
        ("reply", {"text": "Refunded.", "awaits_manager": False}),
    ]
    assert desk.list_refunds() == [(1001, 3_000)]


def test_stream_ends_with_error_event_after_outage(desk):
    desk.start_app(QuotaError("No credit."))
    ((name, data),) = desk.stream_message("Hello.")
    assert (name, data["status"]) == ("error", 503)


@pytest.mark.parametrize("photo", [PHOTO | {"base64": "%%%"}, {"media_type": "text/plain", "base64": "aGk="}])
def test_invalid_photo_is_rejected(desk, photo):
    desk.start_app()
    assert desk.send_message("Look.", photos=[photo]).status_code == 422
