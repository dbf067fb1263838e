"""The queries on approval requests. Each runs in its caller's session, and none commits."""

import json
from typing import Any

from ..files import File
from ..results import Approved, Decision, Denied, Pending, Submitted
from .database import Row, Session
from .documents import decode_documents, encode_document
from .records import StoredApproval

_SELECT_REQUESTS = (
    "SELECT a.id, call_id, name, arguments, reason, approver, external, requested, decision, a.owner, "
    "(SELECT c.id FROM callwright_conversations c WHERE c.uid = a.uid) AS conversation_id "
    "FROM callwright_approvals a"
)
_OLDEST_FIRST = "ORDER BY requested, a.id"
_WHERE_CALL = "WHERE uid = ? AND call_id = ?"


def select_approvals(session: Session, uid: str) -> list[StoredApproval]:
    rows = session.fetch_all(f"{_SELECT_REQUESTS} WHERE uid = ? {_OLDEST_FIRST}", uid)
    return [StoredApproval(_parse_request(row), _load_decision(session, uid, row["decision"])) for row in rows]


def select_pending_approvals(session: Session, uid: str) -> list[Pending]:
    query = f"{_SELECT_REQUESTS} WHERE uid = ? AND decision IS NULL {_OLDEST_FIRST}"
    return list(map(_parse_request, session.fetch_all(query, uid)))


def select_approval_queue(
    session: Session, approver: str | None, owner: str | None, limit: int, offset: int
) -> list[Pending]:
    """Return the undecided requests, except external ones, that match every filter that is not None."""
    candidates = {"approver = ?": approver, "a.owner = ?": owner}
    filters = {condition: value for condition, value in candidates.items() if value is not None}
    conditions = " AND ".join(["decision IS NULL AND external = 0", *filters])
    query = f"{_SELECT_REQUESTS} WHERE {conditions} {_OLDEST_FIRST} LIMIT ? OFFSET ?"
    return list(map(_parse_request, session.fetch_all(query, *filters.values(), limit, offset)))


def replace_request(session: Session, uid: str, request: Pending, timestamp: float) -> None:
    """Insert `request` in place of any earlier request for its call."""
    delete_request(session, uid, request.call_id)
    statement = (
        "INSERT INTO callwright_approvals "
        "(uid, call_id, id, name, arguments, reason, approver, external, owner, requested) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    )
    call = (request.call_id, request.id, request.name, json.dumps(request.arguments))
    details = (json.dumps(request.reason), request.approver, int(request.external), request.owner, timestamp)
    session.execute(statement, uid, *call, *details)


def record_decision(session: Session, uid: str, call_id: str, decision: Decision) -> None:
    document = encode_document(session, uid, _serialize_decision(decision))
    session.execute(f"UPDATE callwright_approvals SET decision = ? {_WHERE_CALL}", document, uid, call_id)


def delete_request(session: Session, uid: str, call_id: str) -> None:
    session.execute(f"DELETE FROM callwright_approvals {_WHERE_CALL}", uid, call_id)


def _parse_request(row: Row) -> Pending:
    return Pending(
        id=row["id"],
        call_id=row["call_id"],
        name=row["name"],
        arguments=json.loads(row["arguments"]),
        reason=json.loads(row["reason"]),
        approver=row["approver"],
        external=bool(row["external"]),
        conversation_id=row["conversation_id"],
        owner=row["owner"],
    )


def _serialize_decision(decision: Decision) -> dict[str, Any]:
    match decision:
        case Approved(arguments, by, role):
            return {"type": "approved", "arguments": arguments, "by": by, "role": role}
        case Denied(reason, by, role):
            return {"type": "denied", "reason": reason, "by": by, "role": role}
        case Submitted(content, files, is_error):
            file_dicts = [file.to_dict() for file in files]
            return {"type": "submitted", "content": content, "files": file_dicts, "is_error": is_error}


def _load_decision(session: Session, uid: str, text: str | None) -> Decision | None:
    if text is None:
        return None
    (fields,) = decode_documents(session, uid, [text])
    match fields.pop("type"):
        case "approved":
            return Approved(**fields)
        case "submitted":
            return Submitted(fields["content"], tuple(map(File.from_dict, fields["files"])), fields["is_error"])
        case _:
            return Denied(**fields)
