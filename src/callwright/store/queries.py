"""The queries on conversations, leases and claims. Each runs in its caller's session, and none commits.

`id` is the application's name for a conversation. `uid` is the random key by which other tables refer to it.
"""

import json
import secrets

from ..errors import OwnerError
from ..results import CallRecord
from .database import Session
from .process_identity import get_process_identity
from .records import Claim, ConversationRow, ConversationSummary

_WHERE_CALL = "WHERE conversation = ? AND call_id = ?"
_SELECT_CLAIMS = (
    "SELECT c.id, c.owner, call_id, name, arguments, call_key, claimed, w.process, outcome, result, told "
    "FROM callwright_claims w JOIN callwright_conversations c ON c.uid = conversation"
)

# Conversations


def find_conversation(session: Session, id: str, owner: str) -> ConversationRow | None:
    """Raise OwnerError if the conversation has another owner. This is the only ownership check."""
    query = (
        "SELECT uid, owner, length AS message_count, COALESCE(holder, '') AS lease_token, "
        "COALESCE(process, '') AS lease_process, COALESCE(held_until - {now}, 0) AS lease_remaining_seconds "
        "FROM callwright_conversations WHERE id = ?"
    )
    for row in session.fetch_all(query, id):
        if row["owner"] != owner:
            raise OwnerError(f"Conversation {id!r} belongs to another owner.")
        return ConversationRow(**row)
    return None


def insert_conversation(
    session: Session, id: str, owner: str, token: str | None = None, seconds: float = 0
) -> str | None:
    """Create an empty conversation, with the lease `token` if it is given. Return its uid, or None if `id` exists."""
    uid = secrets.token_hex(12)
    statement = (
        "INSERT INTO callwright_conversations (id, uid, owner, created, updated, length, holder, process, held_until) "
        "VALUES (?, ?, ?, {now}, {now}, 0, ?, ?, {now} + ?) ON CONFLICT DO NOTHING"
    )
    is_inserted = session.execute(statement, id, uid, owner, token, get_process_identity(), seconds)
    return uid if is_inserted else None


def find_or_create_conversation(session: Session, id: str, owner: str) -> ConversationRow:
    while not (conversation := find_conversation(session, id, owner)):
        insert_conversation(session, id, owner)
    return conversation


def select_owner(session: Session, id: str) -> str | None:
    owner: str | None = session.fetch_value("owner", "SELECT owner FROM callwright_conversations WHERE id = ?", id)
    return owner


def select_conversation_ids(session: Session, owner: str) -> list[str]:
    return [row["id"] for row in session.fetch_all("SELECT id FROM callwright_conversations WHERE owner = ?", owner)]


def select_summaries(session: Session, owner: str | None, limit: int, offset: int) -> list[ConversationSummary]:
    """Return the conversations of `owner`, or of every owner if it is None, latest first."""
    select = "SELECT id, owner, created, updated, length - branch_length AS messages FROM callwright_conversations"
    page = "ORDER BY updated DESC, id LIMIT ? OFFSET ?"
    if owner is None:
        rows = session.fetch_all(f"{select} {page}", limit, offset)
    else:
        rows = session.fetch_all(f"{select} WHERE owner = ? {page}", owner, limit, offset)
    return [ConversationSummary(**row) for row in rows]


def select_latest_uids(session: Session, owner: str, excluded_prefix: str, limit: int) -> dict[str, str]:
    """Return the uids of the latest non-empty conversations of `owner`, by id."""
    query = (
        "SELECT id, uid FROM callwright_conversations WHERE owner = ? AND length > branch_length "
        "AND substr(id, 1, ?) <> ? ORDER BY updated DESC, id LIMIT ?"
    )
    rows = session.fetch_all(query, owner, len(excluded_prefix), excluded_prefix, limit)
    return {row["id"]: row["uid"] for row in rows}


def select_last_id_between(session: Session, low: str, high: str) -> str:
    query = "SELECT MAX(id) AS id FROM callwright_conversations WHERE id BETWEEN ? AND ?"
    return session.fetch_value("id", query, low, high) or ""


def select_expired_conversations(session: Session, prefix: str, idle_seconds: float) -> dict[str, str]:
    """Return the owners, by id, of the idle conversations under `prefix` that have no unresolved claim."""
    query = (
        "SELECT id, owner FROM callwright_conversations WHERE substr(id, 1, ?) = ? AND updated < {now} - ? "
        "AND uid NOT IN (SELECT conversation FROM callwright_claims WHERE outcome IS NULL)"
    )
    return {row["id"]: row["owner"] for row in session.fetch_all(query, len(prefix), prefix, idle_seconds)}


def touch_conversation(session: Session, uid: str) -> bool:
    """Lock the row and set its update time. Return False if it was deleted."""
    return session.execute("UPDATE callwright_conversations SET updated = {now} WHERE uid = ?", uid) > 0


def add_branch_length(session: Session, uid: str, message_count: int) -> None:
    statement = "UPDATE callwright_conversations SET branch_length = branch_length + ? WHERE uid = ?"
    session.execute(statement, message_count, uid)


def delete_conversation(session: Session, conversation: ConversationRow) -> bool:
    """Delete its rows from every table. Return False if the lease changed since `conversation` was read."""
    statement = "DELETE FROM callwright_conversations WHERE uid = ? AND COALESCE(holder, '') = ?"
    if not session.execute(statement, conversation.uid, conversation.lease_token):
        return False
    for table in ("messages", "claims", "queued", "files"):
        session.execute(f"DELETE FROM callwright_{table} WHERE conversation = ?", conversation.uid)
    session.execute("DELETE FROM callwright_approvals WHERE uid = ?", conversation.uid)
    return True


# Leases


def acquire_lease(session: Session, conversation: ConversationRow, token: str, seconds: float) -> bool:
    """Return False if the length or the lease changed since `conversation` was read."""
    statement = (
        "UPDATE callwright_conversations SET holder = ?, process = ?, held_until = {now} + ? "
        "WHERE uid = ? AND length = ? AND COALESCE(holder, '') = ?"
    )
    expected = (conversation.uid, conversation.message_count, conversation.lease_token)
    return session.execute(statement, token, get_process_identity(), seconds, *expected) > 0


def renew_lease(session: Session, id: str, token: str, seconds: float) -> None:
    statement = "UPDATE callwright_conversations SET held_until = {now} + ? WHERE id = ? AND holder = ?"
    session.execute(statement, seconds, id, token)


def advance_length(
    session: Session, uid: str, token: str, positions: range, next_token: str | None, seconds: float
) -> bool:
    """Extend the history over `positions`. Return False unless `token` holds the lease and they are the next ones."""
    statement = (
        "UPDATE callwright_conversations SET length = ?, holder = ?, updated = {now}, held_until = {now} + ? "
        "WHERE uid = ? AND holder = ? AND length = ?"
    )
    return session.execute(statement, positions.stop, next_token, seconds, uid, token, positions.start) > 0


def release_lease(session: Session, uid: str, token: str) -> bool:
    statement = "UPDATE callwright_conversations SET holder = NULL WHERE uid = ? AND holder = ?"
    return session.execute(statement, uid, token) > 0


# Claims


def select_claims(session: Session, uid: str) -> list[Claim]:
    rows = session.fetch_all(f"{_SELECT_CLAIMS} WHERE conversation = ? ORDER BY claimed", uid)
    return [Claim.from_row(row) for row in rows]


def select_claims_without_outcome(
    session: Session, *, id: str | None = None, owner: str | None = None, call_id: str | None = None
) -> list[Claim]:
    """Return the claims that match every filter that is not None, oldest first."""
    candidates = {"c.id = ?": id, "c.owner = ?": owner, "call_id = ?": call_id}
    filters = {condition: value for condition, value in candidates.items() if value is not None}
    conditions = " AND ".join(["outcome IS NULL", *filters])
    rows = session.fetch_all(f"{_SELECT_CLAIMS} WHERE {conditions} ORDER BY claimed", *filters.values())
    return [Claim.from_row(row) for row in rows]


def insert_claim(session: Session, uid: str, record: CallRecord, key: str, *, is_retry: bool) -> None:
    statement = (
        "INSERT INTO callwright_claims (conversation, call_id, name, arguments, call_key, claimed, process, told) "
        "VALUES (?, ?, ?, ?, ?, {now}, ?, 0)"
    )
    if is_retry:
        statement += " ON CONFLICT (conversation, call_id) DO UPDATE SET process = excluded.process"
    session.execute(statement, uid, record.id, record.name, json.dumps(record.arguments), key, get_process_identity())


def delete_claim(session: Session, uid: str, call_id: str) -> None:
    session.execute(f"DELETE FROM callwright_claims {_WHERE_CALL}", uid, call_id)


def delete_reported_claims(session: Session, uid: str) -> None:
    session.execute("DELETE FROM callwright_claims WHERE conversation = ? AND told = 1", uid)


def mark_claim_stopped(session: Session, uid: str, call_id: str) -> None:
    session.execute(f"UPDATE callwright_claims SET process = NULL {_WHERE_CALL}", uid, call_id)


def resolve_claim(
    session: Session, uid: str, call_id: str, outcome: str, result: str, *, is_reported_to_model: bool
) -> None:
    """Set the outcome, unless the claim already has a different one."""
    statement = (
        f"UPDATE callwright_claims SET outcome = ?, result = ?, told = ? {_WHERE_CALL} AND COALESCE(outcome, ?) = ?"
    )
    session.execute(statement, outcome, json.dumps(result), int(is_reported_to_model), uid, call_id, outcome, outcome)


def resolve_retried_claims(session: Session, uid: str, key: str, result: str) -> None:
    """Mark every claim with the idempotency key `key` as successful and reported."""
    statement = (
        "UPDATE callwright_claims SET outcome = 'ok', result = ?, told = 1 WHERE conversation = ? AND call_key = ?"
    )
    session.execute(statement, json.dumps(result), uid, key)


def settle_claim(session: Session, id: str, call_id: str, outcome: str, result: str) -> bool:
    """Set an operator's outcome. Return False if the claim already has one."""
    statement = (
        "UPDATE callwright_claims SET outcome = ?, result = ? WHERE outcome IS NULL "
        "AND conversation = (SELECT uid FROM callwright_conversations WHERE id = ?) AND call_id = ?"
    )
    return session.execute(statement, outcome, json.dumps(result), id, call_id) > 0


def record_write_end(session: Session, uid: str, call_id: str, status: str | None, result: str | None) -> None:
    """Record that a write of this process has stopped. It needs no lease, and a success overrides an operator."""
    process = get_process_identity()
    where = f"{_WHERE_CALL} AND COALESCE(process, ?) = ?"
    claim = (uid, call_id, process, process)
    session.execute(f"UPDATE callwright_claims SET process = NULL {where}", *claim)
    if status in ("ok", "error"):
        statement = (
            f"UPDATE callwright_claims SET outcome = ?, result = ?, told = 0 {where} "
            "AND COALESCE(outcome, '') NOT IN ('ok', ?)"
        )
        session.execute(statement, status, json.dumps(result), *claim, status)
