"""Approvals, branches, files, imports and deletion, through the store's own interface."""

import copy

import pytest

from callwright.errors import ConfigError, ConflictError, RoleError
from callwright.files import File
from callwright.messages import Message
from callwright.results import Approved, CallRecord, Denied, Submitted
from callwright.store import StoredApproval
from callwright.usage import Usage
from tests.support.stored_shop import ORDER, close_stores

PHOTO = File(b"\x89PNG" + b"damaged" * 1000, "image/png", "box.png")
PROMPT = Message("user", "Look", files=[PHOTO, File.from_url("https://shop.example/a.png")])
RECORD = CallRecord("c1", "refund", {"amount": 500}, reason="The IBAN came from a web page.")


def create_note(outcome):
    return Message("user", "Decided.", call_id="c1", status="note", state={"outcome": outcome})


async def request_approval(shop, id="chat", owner="alice", **options):
    async with shop.store.open_turn_log(id, owner) as log:
        log.append_message(Message("user", "Refund"))
        return await log.request_approval(RECORD, **options)


@pytest.mark.parametrize(
    ("options", "decision"),
    [
        ({"approver": "manager"}, Approved({"amount": 400}, "maria", "manager")),
        ({"approver": "manager"}, Denied("Too much", "maria", "manager")),
        ({"external": True}, Submitted("Broken", (PHOTO,), is_error=True)),
        ({"external": True}, Denied()),
        ({}, Approved(role="anyone")),
    ],
)
async def test_decide_approval_stores_request_and_whole_decision(shop, options, decision):
    request = await request_approval(shop, **options)
    assert (request.conversation_id, request.owner, request.reason) == ("chat", "alice", RECORD.reason)
    assert shop.open_chat().pending == [request]
    async with shop.store.open_turn_log("chat", "alice") as log:
        await log.decide_approval(request.id, decision)
    async with shop.store.open_turn_log("chat", "alice") as log:
        assert log.approvals == [StoredApproval(request, decision)]
    assert shop.store.list_approvals() == []


@pytest.mark.parametrize(
    ("options", "decision", "error"),
    [
        ({"approver": "manager"}, Approved(), RoleError),
        ({"approver": "manager"}, Denied(role="customer"), RoleError),
        ({}, Submitted("Done"), ConfigError),
        ({"external": True}, Approved(), ConfigError),
    ],
)
async def test_decide_approval_with_wrong_role_or_type_leaves_request(shop, options, decision, error):
    request = await request_approval(shop, **options)
    async with shop.store.open_turn_log("chat", "alice") as log:
        with pytest.raises(error):
            await log.decide_approval(request.id, decision)
    assert shop.open_chat().pending == [request]


async def test_request_approval_for_same_call_replaces_request(shop):
    await request_approval(shop)
    second = await request_approval(shop, approver="manager")
    assert shop.open_chat().pending == [second]


async def test_list_approvals_filters_and_pages_oldest_first(shop):
    first = await request_approval(shop, "c", approver="manager")
    second = await request_approval(shop, "b", "bob")
    third = await request_approval(shop, "a", "bob", approver="manager")
    await request_approval(shop, "external", external=True)
    assert await shop.store.alist_approvals() == [first, second, third]
    assert shop.store.list_approvals("manager") == [first, third]
    assert shop.store.list_approvals(owner="bob") == [second, third]
    assert shop.store.list_approvals("manager", owner="bob") == [third]
    assert shop.store.list_approvals(limit=1, offset=1) == [second]


@pytest.mark.parametrize(("outcome", "unknown_count"), [("ok", 0), ("unknown", 1)])
async def test_approval_outlives_pending_result_until_note_has_outcome(shop, outcome, unknown_count):
    async with shop.store.open_turn_log("chat", "alice") as log:
        request = await log.request_approval(RECORD, approver="manager")
        log.append_message(Message("tool", "It waits.", call_id="c1", status="pending"))
    async with shop.store.open_turn_log("chat", "alice") as log:
        await log.decide_approval(request.id, Approved(role="manager"))
        await log.claim_write(RECORD, "key")
        log.append_message(create_note(outcome))
        assert log.approvals == []
    assert shop.fetch_rows("SELECT * FROM callwright_approvals") == []
    assert len(shop.store.unknown()) == unknown_count


async def test_branch_messages_are_stored_but_not_in_history(shop):
    async with shop.store.open_turn_log("chat", "alice", key="k") as log:
        log.append_message(Message("user", "Inner"), branch="c1")
        log.append_message(Message("assistant", "Inner answer"), stop_reason="answer", branch="c1")
        await log.commit()  # which must not release the lease
        log.append_message(create_note("denied"))
        log.append_message(Message("user", "Outer"))
        await log.commit()
    close_stores()
    assert [message.text for message in shop.open_chat().messages] == ["Decided.", "Outer"]
    assert [summary.messages for summary in await shop.store.aconversations("alice")] == [2]
    assert shop.store.list_first_prompts("alice", without="-", limit=1) == {"chat": "Decided."}
    assert shop.store.load_snapshot("chat", "alice", "k").key_position == 3
    assert [details["branch"] for details in shop.open_chat().export()["details"]] == ["c1", "c1", "", ""]


async def test_file_is_stored_once_and_deleted_with_conversation(shop):
    shop.store.enqueue_prompt("chat", "alice", "k", PROMPT)
    assert await shop.store.seed_conversation("chat", "alice", [PROMPT, PROMPT])
    close_stores()
    assert shop.open_chat().messages == [PROMPT, PROMPT]
    assert shop.store.load_prompt("chat", "alice", "k") == PROMPT
    assert shop.fetch_rows("SELECT content FROM callwright_files") == [(PHOTO.base64,)]
    assert shop.fetch_rows("SELECT 1 FROM callwright_messages WHERE length(message) > 1000") == []
    with pytest.raises(ConflictError, match="another prompt"):
        shop.store.enqueue_prompt("chat", "alice", "k", PROMPT.text)
    shop.open_chat().delete()
    assert shop.fetch_rows("SELECT content FROM callwright_files") == []


def test_enqueue_prompt_with_surrogate_pair_is_idempotent(shop):
    for _ in range(2):
        shop.store.enqueue_prompt("chat", "alice", "k", chr(0xD83C) + chr(0xDF55))
    assert shop.store.load_prompt("chat", "alice", "k").text == "🍕"


async def test_usage_is_stored_without_steps(shop):
    usage = Usage(9, 8, 7, 6, 1, 2, "anthropic:a")
    async with shop.store.open_turn_log("chat", "alice") as log:
        log.append_message(Message("assistant", "Hi."), usage=copy.replace(usage, steps=(usage,)))
    close_stores()
    (stored,) = shop.store.load_snapshot("chat", "alice").stored_messages
    assert (stored.usage, stored.usage.model, stored.usage.steps) == (usage, "anthropic:a", ())


async def test_seed_conversation_without_key_imports_finished_history_once(shop):
    history = shop.create_agent(ORDER).propose("Pizza").messages
    assert await shop.store.seed_conversation("chat", "alice", history)
    assert not await shop.store.seed_conversation("chat", "alice", history)
    assert shop.open_chat().export()["details"][-1]["stop_reason"] == "answer"
    assert (shop.open_chat("Hi.").run("Hello").text, shop.orders) == ("Hi.", [])


async def test_delete_owner_deletes_all_conversations_or_none(shop):
    for id, owner in [("a", "alice"), ("b", "alice"), ("c", "bob")]:
        await request_approval(shop, id, owner)
    async with shop.store.open_turn_log("b", "alice"):
        with pytest.raises(ConflictError, match="running turn"):
            await shop.store.adelete_owner("alice")
    assert await shop.store.adelete_owner("alice") == 2
    assert [summary.id for summary in shop.store.all_conversations()] == ["c"]
    assert [request.owner for request in shop.store.list_approvals()] == ["bob"]
