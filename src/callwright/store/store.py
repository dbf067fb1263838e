"""The interface to stored conversations. A running turn writes through a TurnLog."""

import contextlib
import functools
import json
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import asdict
from typing import Any, Concatenate

from ..errors import ConfigError, ConflictError
from ..messages import Message
from ..results import Pending
from ..serialization.tool_result import serialize_result
from . import approval_queries, message_queries, queries
from .database import Database, Session
from .errors import BusyError, create_key_conflict_error
from .identifiers import validate_identifier
from .lease import is_lease_active
from .message_cache import MessageCache
from .records import Claim, ConversationSnapshot, ConversationSummary, StoredMessage, serialize_usage
from .scheduler import Scheduler
from .schema import FORMAT_VERSION
from .turn_log import TurnLog


def _create_async_method[**P, T](
    method: Callable[Concatenate[Store, P], T],
) -> Callable[Concatenate[Store, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def run_method(store: Store, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return await store.run_operation(functools.partial(method, store, *arguments, **keywords))

    return run_method


class Store:
    """The conversations in one database. Methods block on I/O unless they are async."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._scheduler = Scheduler(database)
        self._message_cache = MessageCache()

    async def run_operation[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Run `function(*arguments)`, a blocking method of this store, on a store thread.

        It is called again after a lock timeout, so it must commit at most once.
        """
        return await self._scheduler.run_operation(functools.partial(function, *arguments))

    # Listing and settling

    def conversations(self, owner: str, *, limit: int = 100, offset: int = 0) -> list[ConversationSummary]:
        """Return the conversations of `owner`, latest first."""
        return self._list_summaries(validate_identifier("owner", owner), limit, offset)

    def all_conversations(self, *, limit: int = 100, offset: int = 0) -> list[ConversationSummary]:
        """For an operator: return the conversations of every owner, latest first."""
        return self._list_summaries(None, limit, offset)

    def list_approvals(
        self, approver: str | None = None, *, owner: str | None = None, limit: int = 100, offset: int = 0
    ) -> list[Pending]:
        """Return the requests that wait for approval, oldest first. A filter that is None matches every request."""
        _validate_page(limit, offset)
        if approver is not None:
            approver = validate_identifier("approver", approver)
        if owner is not None:
            owner = validate_identifier("owner", owner)
        with self.database.open_session() as session:
            return approval_queries.select_approval_queue(session, approver, owner, limit, offset)

    def unknown(self) -> list[Claim]:
        """For an operator: return every write whose outcome is unknown, oldest first."""
        with self.database.open_session() as session:
            return _find_unresolved_claims(session)

    def settle(self, conversation: str, call_id: str, *, happened: bool, result: Any = "") -> None:
        """For an operator: record whether a write happened. The model is told when the conversation continues."""
        if not isinstance(happened, bool):
            raise ConfigError(f"happened must be True or False, got {happened!r}.")
        id = validate_identifier("conversation id", conversation)
        call_id = validate_identifier("call id", call_id)
        outcome = "ok" if happened else "error"
        with self.database.open_transaction() as session:
            is_unresolved = bool(_find_unresolved_claims(session, id=id, call_id=call_id))
            if not is_unresolved or not queries.settle_claim(session, id, call_id, outcome, serialize_result(result)):
                raise ConflictError(
                    f"Conversation {conversation!r} has no unknown outcome for call {call_id!r}. "
                    "It may be settled already, or its turn may still be running."
                )

    def get_owner(self, id: str) -> str | None:
        """For an operator: return the owner of conversation `id`, or None if it does not exist."""
        id = validate_identifier("conversation id", id)
        with self.database.open_session() as session:
            return queries.select_owner(session, id)

    def list_first_prompts(self, owner: str, *, without: str, limit: int) -> dict[str, str]:
        """Return the first message of each recent conversation of `owner`, except ids with the prefix `without`."""
        with self.database.open_session() as session:
            uids = queries.select_latest_uids(session, owner, without, limit)
            return {id: message_queries.select_first_text(session, uid) for id, uid in uids.items()}

    def get_last_id_between(self, low: str, high: str) -> str:
        """Return the greatest conversation id from `low` to `high`, or an empty string if there is none."""
        with self.database.open_session() as session:
            return queries.select_last_id_between(session, low, high)

    def _list_summaries(self, owner: str | None, limit: int, offset: int) -> list[ConversationSummary]:
        _validate_page(limit, offset)
        with self.database.open_session() as session:
            return queries.select_summaries(session, owner, limit, offset)

    # Reading one conversation

    def check_owner(self, id: str, owner: str) -> None:
        """Raise OwnerError if conversation `id` exists and has another owner."""
        self.has_conversation(id, owner)

    def has_conversation(self, id: str, owner: str) -> bool:
        with self.database.open_session() as session:
            return queries.find_conversation(session, id, owner) is not None

    def load_messages(self, id: str, owner: str) -> list[Message]:
        with self.database.open_session() as session:
            conversation = queries.find_conversation(session, id, owner)
            if conversation is None:
                return []
            history = self._message_cache.load_history(session, conversation.uid, conversation.message_count)
        return [stored.message for stored in history if not stored.branch]

    def load_pending_approvals(self, id: str, owner: str) -> list[Pending]:
        with self.database.open_session() as session:
            conversation = queries.find_conversation(session, id, owner)
            if conversation is None:
                return []
            return approval_queries.select_pending_approvals(session, conversation.uid)

    def load_unresolved_claims(self, id: str, owner: str) -> list[Claim]:
        with self.database.open_session() as session:
            return _find_unresolved_claims(session, id=id, owner=owner)

    def load_snapshot(self, id: str, owner: str, key: str | None = None) -> ConversationSnapshot | None:
        """Return the history, the pending approvals and the position of `key`, or None if `id` does not exist."""
        with self.database.open_session() as session:
            conversation = queries.find_conversation(session, id, owner)
            if conversation is None:
                return None
            history = self._message_cache.load_history(session, conversation.uid, conversation.message_count)
            pending = approval_queries.select_pending_approvals(session, conversation.uid)
            key_position = None
            if key is not None:
                key_position = message_queries.select_key_position(session, conversation.uid, key)
        if key_position is not None and key_position >= len(history):  # its turn started after the history was read
            key_position = None
        return ConversationSnapshot(history, pending, key_position)

    def load_prompt(self, id: str, owner: str, key: str) -> Message | None:
        """Return the prompt that was queued or run with `key`, or None if there is none."""
        with self.database.open_session() as session:
            conversation = queries.find_conversation(session, id, owner)
            if conversation is None:
                return None
            return message_queries.select_prompt(session, conversation.uid, key)

    def export_conversation(self, id: str, owner: str) -> dict[str, Any]:
        """Return everything stored for conversation `id` as JSON data."""
        history: list[StoredMessage] = []
        claims: list[Claim] = []
        pending: list[Pending] = []
        queued_prompts: dict[str, Message] = {}
        with self.database.open_session() as session:
            if conversation := queries.find_conversation(session, id, owner):
                history = self._message_cache.load_history(session, conversation.uid, conversation.message_count)
                claims = _find_unresolved_claims(session, id=id, owner=owner)
                pending = approval_queries.select_pending_approvals(session, conversation.uid)
                queued_prompts = message_queries.select_queued_prompts(session, conversation.uid)
        unstarted_keys = queued_prompts.keys() - {stored.key for stored in history}
        return {
            "format": FORMAT_VERSION,
            "id": id,
            "owner": owner,
            "messages": [stored.message for stored in history],
            "details": [_export_details(stored) for stored in history],
            "pending": [asdict(request) for request in pending],
            "unknown": [claim.call_id for claim in claims],
            "queued": [_export_prompt(queued_prompts[key]) for key in sorted(unstarted_keys)],
        }

    # Changing conversations

    def open_turn_log(self, id: str, owner: str, *, key: str | None = None, create: bool = True) -> TurnLog:
        """Return an async context manager that holds the lease on conversation `id`.

        `key` is the request key of the turn to find or start. If `create` is false, a missing conversation is not
        created, and the log is empty.
        """
        return TurnLog(self._scheduler, self._message_cache, id, owner, key=key, create=create)

    async def seed_conversation(
        self, id: str, owner: str, messages: Sequence[Message], *, key: str | None = None
    ) -> bool:
        """Store `messages` if the conversation is empty.

        Without `key` they are a finished history, and the result is False unless the conversation was empty.
        With `key` their last turn is left to resume, and the result is False if the conversation has another key.
        """
        async with self.open_turn_log(id, owner, key=key) as turn_log:
            if turn_log.stored_messages:
                return key is not None and all(stored.key in (None, key) for stored in turn_log.stored_messages)
            for count, message in enumerate(messages, 1):
                is_finished = key is None and count == len(messages)
                turn_log.append_message(message, stop_reason="answer" if is_finished else None)
            await turn_log.commit()
        return True

    def enqueue_prompt(self, id: str, owner: str, key: str, prompt: Message | str) -> None:
        """Store `prompt` for a worker, which is sent only `key`."""
        if isinstance(prompt, str):
            prompt = Message("user", prompt)
        with self.database.open_transaction() as session:
            conversation = queries.find_or_create_conversation(session, id, owner)
            # The row lock keeps a concurrent deletion from leaving this prompt behind.
            if not queries.touch_conversation(session, conversation.uid):
                raise BusyError(f"Conversation {id!r} was being deleted. Try again.")
            message_queries.insert_queued_prompt(session, conversation.uid, key, prompt)
            # Compared as JSON, in which a surrogate pair equals the character that it is decoded to.
            if json.dumps(message_queries.select_prompt(session, conversation.uid, key)) != json.dumps(prompt):
                raise create_key_conflict_error(key)

    def delete_conversation(self, id: str, owner: str) -> None:
        self._delete_conversations([id], owner)

    def delete_owner(self, owner: str) -> int:
        """Delete every conversation of `owner`, and return their number. If one has a running turn, delete none."""
        owner = validate_identifier("owner", owner)
        with self.database.open_session() as session:
            ids = queries.select_conversation_ids(session, owner)
        return self._delete_conversations(ids, owner)

    def _delete_conversations(self, ids: Sequence[str], owner: str) -> int:
        deleted_uids = []
        with self.database.open_transaction() as session:
            for id in sorted(ids):  # every process locks rows in this order
                conversation = queries.find_conversation(session, id, owner)
                if conversation is None:
                    continue
                if is_lease_active(conversation) or not queries.delete_conversation(session, conversation):
                    raise BusyError(f"Conversation {id!r} has a running turn. Delete it when that turn ends.")
                deleted_uids.append(conversation.uid)
        for uid in deleted_uids:
            self._message_cache.evict_history(uid)
        if deleted_uids:
            self.database.purge_deleted_rows()
        return len(deleted_uids)

    def expire_conversations(self, prefix: str, seconds: float) -> None:
        """Delete the conversations under `prefix` that were idle for `seconds` and have no unresolved claim."""
        with self.database.open_session() as session:
            owners_by_id = queries.select_expired_conversations(session, prefix, seconds)
        for id, owner in owners_by_id.items():
            with contextlib.suppress(BusyError):
                self.delete_conversation(id, owner)

    aconversations = _create_async_method(conversations)
    aall_conversations = _create_async_method(all_conversations)
    alist_approvals = _create_async_method(list_approvals)
    aunknown = _create_async_method(unknown)
    asettle = _create_async_method(settle)
    adelete_owner = _create_async_method(delete_owner)

    # Process resources

    def release_resources(self) -> None:
        """Close idle connections and drop cached histories. Both are recreated on demand."""
        self.database.close_idle_connections()
        self._message_cache.clear()

    def reset_after_fork(self) -> None:
        """Replace the locks and the queues, since a forked child has none of its parent's threads."""
        self.database.reset_pool()
        self._scheduler = Scheduler(self.database)
        self._message_cache = MessageCache()


def _validate_page(limit: int, offset: int) -> None:
    if limit < 0 or offset < 0:
        raise ConfigError(f"limit and offset cannot be negative, got limit={limit} and offset={offset}.")


def _find_unresolved_claims(
    session: Session, *, id: str | None = None, owner: str | None = None, call_id: str | None = None
) -> list[Claim]:
    """Return the claims without an outcome, except those that a running turn still awaits."""
    claims = queries.select_claims_without_outcome(session, id=id, owner=owner, call_id=call_id)
    return [claim for claim in claims if not _is_claim_running(session, claim)]


def _is_claim_running(session: Session, claim: Claim) -> bool:
    if claim.process is None:
        return False
    conversation = queries.find_conversation(session, claim.conversation, claim.owner)
    return conversation is not None and conversation.lease_process == claim.process and is_lease_active(conversation)


def _export_details(stored: StoredMessage) -> dict[str, Any]:
    return {
        "written": stored.written,
        "seconds": stored.seconds,
        "key": stored.key,
        "stop_reason": stored.stop_reason,
        "usage": stored.usage and serialize_usage(stored.usage),
        "branch": stored.branch,
    }


def _export_prompt(prompt: Message) -> Message | str:
    return prompt if prompt.files else prompt.text
