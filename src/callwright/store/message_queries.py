"""The queries on messages and queued prompts. Each runs in its caller's session, and none commits."""

import json
from collections.abc import Sequence

from ..errors import StoreError
from ..messages import Message, parse_message
from .database import Row, Session
from .documents import decode_documents, encode_document
from .records import StoredMessage, serialize_usage

_WHERE_REQUEST_KEY = "WHERE conversation = ? AND request_key = ?"


def insert_message(session: Session, uid: str, position: int, stored: StoredMessage) -> None:
    usage = stored.usage and json.dumps(serialize_usage(stored.usage))
    details = (stored.written, stored.seconds, usage, stored.key, stored.stop_reason, stored.branch)
    statement = (
        "INSERT INTO callwright_messages "
        "(conversation, position, message, written, seconds, usage, request_key, stop_reason, branch) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    )
    session.execute(statement, uid, position, encode_document(session, uid, stored.message), *details)


def select_message_rows(session: Session, uid: str, start: int, stop: int) -> list[Row]:
    query = (
        "SELECT message, written, seconds, tokens, usage, request_key, stop_reason, branch FROM callwright_messages "
        "WHERE conversation = ? AND position >= ? AND position < ? ORDER BY position"
    )
    return session.fetch_all(query, uid, start, stop)


def decode_message_rows(session: Session, uid: str, rows: Sequence[Row]) -> list[StoredMessage]:
    try:
        return list(map(StoredMessage.from_row, rows, _decode_messages(session, uid, rows), strict=True))
    except ValueError, LookupError, TypeError, AttributeError:
        store_name = session.database.display_name
        raise StoreError(f"A message in {store_name} is corrupt. Restore it from a backup.") from None


def select_first_text(session: Session, uid: str) -> str:
    """Return the text of the first message outside a branch, without reading its files."""
    query = "SELECT message FROM callwright_messages WHERE conversation = ? AND branch = '' ORDER BY position LIMIT 1"
    return str(json.loads(session.fetch_value("message", query, uid) or "{}").get("content", ""))


def select_key_position(session: Session, uid: str, key: str) -> int | None:
    query = f"SELECT position FROM callwright_messages {_WHERE_REQUEST_KEY}"
    position: int | None = session.fetch_value("position", query, uid, key)
    return position


def select_prompt(session: Session, uid: str, key: str) -> Message | None:
    """Return the prompt that was sent with `key`, whether its turn has started or is only queued."""
    for table in ("callwright_messages", "callwright_queued"):
        rows = session.fetch_all(f"SELECT message FROM {table} {_WHERE_REQUEST_KEY}", uid, key)
        if rows:
            return _decode_messages(session, uid, rows)[0]
    return None


def insert_queued_prompt(session: Session, uid: str, key: str, prompt: Message) -> None:
    statement = (
        "INSERT INTO callwright_queued (conversation, request_key, message) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    )
    session.execute(statement, uid, key, encode_document(session, uid, prompt))


def select_queued_prompts(session: Session, uid: str) -> dict[str, Message]:
    rows = session.fetch_all("SELECT request_key, message FROM callwright_queued WHERE conversation = ?", uid)
    keys = [row["request_key"] for row in rows]
    return dict(zip(keys, _decode_messages(session, uid, rows), strict=True))


def _decode_messages(session: Session, uid: str, rows: Sequence[Row]) -> list[Message]:
    return list(map(parse_message, decode_documents(session, uid, (row["message"] for row in rows))))
