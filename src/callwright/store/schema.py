"""The tables, as the migrations that create them."""

from ..errors import StoreError
from .database import Session

# Free text is stored as ASCII JSON, since neither database accepts every Python string.
_FORMAT_1 = """
CREATE TABLE callwright_format (version INTEGER NOT NULL);
INSERT INTO callwright_format VALUES (1);
CREATE TABLE callwright_conversations (
    id TEXT PRIMARY KEY, uid TEXT NOT NULL UNIQUE, owner TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL, length INTEGER NOT NULL,
    holder TEXT, process TEXT, held_until DOUBLE PRECISION);
CREATE INDEX callwright_by_owner ON callwright_conversations (owner);
CREATE TABLE callwright_messages (
    conversation TEXT NOT NULL, position INTEGER NOT NULL, message TEXT NOT NULL,
    written DOUBLE PRECISION NOT NULL, seconds DOUBLE PRECISION NOT NULL,
    tokens TEXT, request_key TEXT, stop_reason TEXT, PRIMARY KEY (conversation, position));
CREATE UNIQUE INDEX callwright_by_key ON callwright_messages (conversation, request_key)
    WHERE request_key IS NOT NULL;
CREATE TABLE callwright_claims (
    conversation TEXT NOT NULL, call_id TEXT NOT NULL, name TEXT NOT NULL, arguments TEXT NOT NULL,
    call_key TEXT NOT NULL, claimed DOUBLE PRECISION NOT NULL, process TEXT,
    outcome TEXT, result TEXT, told INTEGER NOT NULL, PRIMARY KEY (conversation, call_id));
CREATE TABLE callwright_approvals (
    conversation TEXT NOT NULL, call_id TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL,
    arguments TEXT NOT NULL, decision TEXT, reason TEXT, PRIMARY KEY (conversation, call_id));
CREATE TABLE callwright_queued (
    conversation TEXT NOT NULL, request_key TEXT NOT NULL, prompt TEXT NOT NULL,
    PRIMARY KEY (conversation, request_key))
"""

# A format-1 process that is still running cannot continue, decide on or delete a conversation, since each of those
# needs `conversation` in callwright_approvals, which is now `uid`. Nor can it read a queued prompt, whose files it
# would drop. Any row that it does add is valid, and callwright_claims is unchanged so that it can record a write's end.
# Tables are altered in the order in which a turn locks them, which prevents a deadlock with such a process.
_FORMAT_2 = """
ALTER TABLE callwright_conversations ADD COLUMN branch_length INTEGER NOT NULL DEFAULT 0;
ALTER TABLE callwright_messages ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE callwright_messages ADD COLUMN usage TEXT;
CREATE TABLE callwright_files (
    conversation TEXT NOT NULL, digest TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (conversation, digest));
ALTER TABLE callwright_approvals RENAME TO callwright_old_approvals;
CREATE TABLE callwright_approvals (
    uid TEXT NOT NULL, call_id TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL,
    arguments TEXT NOT NULL, reason TEXT NOT NULL, approver TEXT, external INTEGER NOT NULL, owner TEXT NOT NULL,
    requested DOUBLE PRECISION NOT NULL, decision TEXT, PRIMARY KEY (uid, call_id));
INSERT INTO callwright_approvals
    SELECT conversation, call_id, a.id, name, arguments, '""', NULL, 0, owner, updated, CASE decision
        WHEN 'approved' THEN '{"type": "approved"}'
        WHEN 'denied' THEN '{"type": "denied", "reason": ' || COALESCE(reason, '""') || '}' END
    FROM callwright_old_approvals a JOIN callwright_conversations ON uid = conversation;
DROP TABLE callwright_old_approvals;
CREATE INDEX callwright_queue ON callwright_approvals (requested, id) WHERE decision IS NULL AND external = 0;
CREATE INDEX callwright_queue_by_approver ON callwright_approvals (approver, requested, id)
    WHERE decision IS NULL AND external = 0;
CREATE INDEX callwright_queue_by_owner ON callwright_approvals (owner, requested, id)
    WHERE decision IS NULL AND external = 0;
ALTER TABLE callwright_queued RENAME COLUMN prompt TO message;
UPDATE callwright_queued SET message = '{"role": "user", "content": ' || message || '}';
UPDATE callwright_format SET version = 2
"""
_MIGRATIONS = (_FORMAT_1, _FORMAT_2)  # a released migration never changes
FORMAT_VERSION = len(_MIGRATIONS)


def migrate_schema(session: Session, *, has_tables: bool) -> None:
    """Create or upgrade the tables. The caller's transaction must exclude every other migration."""
    version = read_format_version(session) if has_tables else 0
    for migration in _MIGRATIONS[version:]:
        for statement in migration.split(";"):
            session.execute(statement)


def read_format_version(session: Session) -> int:
    """Raise StoreError unless the store has FORMAT_VERSION or an earlier one."""
    versions: list[int] = [row["version"] for row in session.fetch_all("SELECT version FROM callwright_format")]
    if len(versions) != 1 or versions[0] not in range(1, FORMAT_VERSION + 1):
        raise StoreError(
            f"The store {session.database.display_name} has format {max(versions, default='none')}, and this "
            f"callwright reads format {FORMAT_VERSION}. Upgrade callwright if the store is newer. "
            "It was left untouched."
        )
    return versions[0]
