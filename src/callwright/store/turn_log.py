"""One turn's changes to a stored conversation, buffered in memory and committed under its lease.

A claim is committed before its write starts, and deleted with the write's result. A claim with no result remains
until it is resolved, its outcome is reported to the model, and the turn that reported it has ended.
"""

import asyncio
import contextlib
import copy
import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Concatenate, Self

from ..errors import ConflictError, StoreError
from ..messages import Message
from ..results import CallRecord, Decision, Denied, Pending, StopReason
from ..usage import Usage
from . import approval_queries, message_queries, queries
from .database import Session
from .errors import BusyError, LockTimeoutError
from .lease import Lease
from .message_cache import MessageCache
from .records import Claim, StoredApproval, StoredMessage
from .scheduler import Scheduler, Transaction, UncancellableFuture

logger = logging.getLogger("callwright")

ACQUIRE_TIMEOUT_SECONDS = 120.0
_MIN_POLL_SECONDS = 0.005
_MAX_POLL_SECONDS = 0.25
_POLL_BACKOFF_FACTOR = 1.5

_closing_tasks: set[asyncio.Task[None]] = set()  # the event loop keeps only weak references

type _Operation = Callable[[Session], object]


@dataclass(slots=True)
class _WriteTracker:
    """The progress of the writes that a turn has claimed."""

    unstarted_call_id: str | None = None  # its claim is being committed
    running_keys: dict[str, str] = field(default_factory=dict)  # by call id, until the result is committed
    detached_call_ids: set[str] = field(default_factory=set)  # still running after their timeout or their turn
    unresolved_keys: set[str] = field(default_factory=set)  # of the claims, from any turn, that got no result


class TurnLog:
    """Made by `Store.open_turn_log`. Entering it acquires the lease and loads the conversation."""

    def __init__(
        self,
        scheduler: Scheduler,
        message_cache: MessageCache,
        conversation_id: str,
        owner: str,
        *,
        key: str | None,
        create: bool,
    ) -> None:
        self.conversation_id = conversation_id
        self.owner = owner
        self.stored_messages: list[StoredMessage] = []  # the committed ones, of every branch
        self.claims: list[Claim] = []  # as loaded when the lease was acquired
        self.key_position: int | None = None  # the index of the message that already has `key`
        self._scheduler = scheduler
        self._message_cache = message_cache
        self._lease = Lease(scheduler.database, conversation_id)
        self._has_lease = False
        self._unused_key = key
        self._should_create = create
        self._uid = ""
        self._buffered_messages: list[StoredMessage] = []
        self._buffered_operations: list[_Operation] = []
        self._approvals_by_call_id: dict[str, StoredApproval] = {}
        self._writes = _WriteTracker()
        self._commit_lock = asyncio.Lock()  # sub-agents that run in parallel share this log

    async def __aenter__(self) -> Self:
        self._lease.start_heartbeat()
        try:
            await self._wait_for_lease()
        except BaseException as error:
            await self.__aexit__(type(error), error, None)
            raise
        return self

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        """Flush and release. After a cancellation or a lock timeout, a wait for a lock continues in the background."""
        if not self._has_lease:
            self._finish_turn()
            return
        first_attempt: asyncio.Future[None] = UncancellableFuture()

        def end_first_attempt(*_: object) -> None:
            if not first_attempt.done():
                first_attempt.set_result(None)

        task = asyncio.create_task(self._close_log(end_first_attempt), eager_start=True)
        _closing_tasks.add(task)
        task.add_done_callback(_closing_tasks.discard)
        task.add_done_callback(end_first_attempt)
        await first_attempt
        if not isinstance(error, asyncio.CancelledError | LockTimeoutError):
            await asyncio.shield(task)

    @property
    def approvals(self) -> list[StoredApproval]:
        """The requests whose calls have no outcome yet, oldest first."""
        return list(self._approvals_by_call_id.values())

    def get_idempotency_seed(self, turn_start: int) -> str:
        """Return a string that is unique to the turn at index `turn_start`, and the same when it is resumed."""
        return f"{self._uid} {turn_start}"

    def append_message(
        self,
        message: Message,
        seconds: float = 0.0,
        usage: Usage | None = None,
        stop_reason: StopReason | None = None,
        *,
        branch: str = "",
    ) -> None:
        """Buffer `message`, and the changes that it implies for claims and approvals, until the next commit.

        For a sub-agent's message, `branch` is the id of the call that started the sub-agent.
        """
        stored = StoredMessage(message, time.time(), seconds, usage, None, stop_reason, branch)
        self._buffered_messages.append(stored)
        if branch:
            self._buffer_query(queries.add_branch_length, 1)
        elif message.is_prompt:
            stored.key = self._unused_key
            self._unused_key = None
        if _is_final_outcome(message):
            if self._approvals_by_call_id.pop(message.call_id, None):
                self._buffer_query(approval_queries.delete_request, message.call_id)
            if message.call_id in self._writes.running_keys:
                self._buffer_write_result(message)
        if stored.ends_turn and self._writes.unresolved_keys:
            self._buffer_query(queries.delete_reported_claims)

    async def commit(self) -> None:
        if self._buffered_messages:
            await self._commit_buffer()

    async def claim_write(self, record: CallRecord, key: str) -> None:
        """Commit the buffer, and in the same transaction a claim on `record` with the idempotency key `key`."""
        is_retry = any(claim.call_id == record.id for claim in self.claims)  # only an idempotent call is retried
        self._writes.unstarted_call_id = None if is_retry else record.id
        await self._commit_query(queries.insert_claim, record, key, is_retry=is_retry)
        self._writes.unstarted_call_id = None
        self._writes.running_keys[record.id] = key

    def resolve_claim(self, claim: Claim, status: str, result: str, *, is_reported_to_model: bool) -> None:
        """Buffer the outcome of `claim`. It is ignored if a different outcome is committed first."""
        self._buffer_query(
            queries.resolve_claim, claim.call_id, status, result, is_reported_to_model=is_reported_to_model
        )

    def detach_write(self, call_id: str) -> Callable[[str | None], None]:
        """Mark a write as left running. Return a blocking callback for its result, which is None if it fails."""
        self._writes.detached_call_ids.add(call_id)

        def record_result(result: str | None) -> None:
            status = None if result is None else "ok"
            with contextlib.suppress(StoreError), self._scheduler.database.open_transaction() as session:
                queries.record_write_end(session, self._uid, call_id, status, result)

        return record_result

    def get_approval_state(self, record: CallRecord) -> Decision | Pending | None:
        """Return the decision or the open request for `record`, or None if none matches its name and arguments."""
        approval = self._approvals_by_call_id.get(record.id)
        if approval is None or not approval.matches_call(record):
            return None
        return approval.decision or approval.request

    async def request_approval(
        self, record: CallRecord, *, approver: str | None = None, external: bool = False
    ) -> Pending:
        """Commit the buffer with a request for `record`, which replaces any earlier request for that call."""
        call = (record.id, record.name, record.arguments, record.reason)
        request = Pending(f"a{secrets.token_hex(12)}", *call, approver, external, self.conversation_id, self.owner)
        await self._commit_query(approval_queries.replace_request, request, time.time())
        self._approvals_by_call_id.pop(record.id, None)  # so that it is ordered last
        self._approvals_by_call_id[record.id] = StoredApproval(request)
        return request

    async def decide_approval(self, request_id: str, decision: Decision) -> None:
        """Commit `decision`. Raise ConflictError unless the request `request_id` is pending."""
        approval = self._get_pending_approval(request_id)
        approval.validate_decision(decision)
        request = approval.request
        if isinstance(decision, Denied):  # the reason may come straight from a client's JSON
            decision = copy.replace(decision, reason=str(decision.reason or ""))
        await self._commit_query(approval_queries.record_decision, request.call_id, decision)
        self._approvals_by_call_id[request.call_id] = StoredApproval(request, decision)

    def _get_pending_approval(self, request_id: str) -> StoredApproval:
        for approval in self._approvals_by_call_id.values():
            if approval.request.id == request_id and approval.decision is None:
                return approval
        raise ConflictError(
            f"This conversation has no approval {request_id!r} waiting: it was already decided or withdrawn, "
            "or its id is not from `pending`. resume() finishes the last turn, and recorded(key) reads any."
        )

    def _buffer_write_result(self, result: Message) -> None:
        key = self._writes.running_keys[result.call_id]
        if result.outcome in ("ok", "error"):
            self._buffer_query(queries.delete_claim, result.call_id)
            if result.outcome == "ok" and key in self._writes.unresolved_keys:
                self._buffer_query(queries.resolve_retried_claims, key, result.text)
            return
        self._writes.unresolved_keys.add(key)
        if result.call_id not in self._writes.detached_call_ids:
            self._buffer_query(queries.mark_claim_stopped, result.call_id)

    def _buffer_query[**P](
        self, query: Callable[Concatenate[Session, str, P], object], *arguments: P.args, **keywords: P.kwargs
    ) -> None:
        """Run `query` on this conversation in the next commit."""
        self._buffered_operations.append(lambda session: query(session, self._uid, *arguments, **keywords))

    async def _commit_query[**P](
        self, query: Callable[Concatenate[Session, str, P], object], *arguments: P.args, **keywords: P.kwargs
    ) -> None:
        """Commit the buffer with `query`. Unlike the buffer, `query` is discarded if the commit fails."""
        await self._commit_buffer(lambda session: query(session, self._uid, *arguments, **keywords))

    async def _commit_buffer(
        self, *extra_operations: _Operation, on_lock_timeout: Callable[[], None] | None = None
    ) -> None:
        async with self._commit_lock:
            messages = self._buffered_messages.copy()
            operations = [*self._buffered_operations, *extra_operations]
            if not messages and not operations:
                return
            # Releasing the lease here saves a transaction. A decision that is not yet carried out may still need it.
            has_decision = any(approval.decision for approval in self._approvals_by_call_id.values())
            should_release = bool(messages) and messages[-1].ends_turn and not has_decision
            transaction = Transaction(
                partial(self._write_changes, messages, operations, should_release),
                self.conversation_id,
                on_commit=partial(self._mark_committed, messages, len(self._buffered_operations), should_release),
                on_lock_timeout=on_lock_timeout,
            )
            await self._scheduler.run_transaction(transaction)

    def _mark_committed(self, messages: list[StoredMessage], operation_count: int, is_released: bool) -> None:
        self.stored_messages += messages
        del self._buffered_messages[: len(messages)]
        del self._buffered_operations[:operation_count]
        self._has_lease = not is_released
        for call_id in _index_outcomes(messages):
            self._writes.running_keys.pop(call_id, None)

    async def _wait_for_lease(self) -> None:
        deadline = time.monotonic() + ACQUIRE_TIMEOUT_SECONDS
        poll_seconds = _MIN_POLL_SECONDS
        # Not durable, since no lease holder survives a power loss.
        transaction = Transaction(self._try_acquire_lease, self.conversation_id, is_durable=False)
        while (message_count := await self._scheduler.run_transaction(transaction)) is None:
            if time.monotonic() > deadline:
                raise BusyError(f"Conversation {self.conversation_id!r} is busy with another turn. Try again.")
            await asyncio.sleep(poll_seconds)
            poll_seconds = min(poll_seconds * _POLL_BACKOFF_FACTOR, _MAX_POLL_SECONDS)
        if message_count:  # a long history is read without the write lock
            self.stored_messages = await self._scheduler.run_operation(partial(self._load_history, message_count))

    async def _close_log(self, on_lock_timeout: Callable[[], None]) -> None:
        """Commit what an error or a cancellation left buffered, record how each write ended, and release the lease."""
        try:
            if self._buffered_messages:
                with contextlib.suppress(Exception):  # the turn's own error is the one to report
                    await self._commit_buffer(on_lock_timeout=on_lock_timeout)
        finally:
            try:
                release = Transaction(self._release_lease, self.conversation_id, on_lock_timeout=on_lock_timeout)
                await self._scheduler.run_transaction(release)
            except StoreError as error:
                logger.warning("The lease was not released, so other processes must wait until it expires. %s", error)
            finally:
                self._finish_turn()

    def _finish_turn(self) -> None:
        self._lease.stop_heartbeat()
        if self.stored_messages:
            self._message_cache.cache_history(self._uid, self.stored_messages)

    # The methods below block, and run on a store thread.

    def _try_acquire_lease(self, session: Session) -> int | None:
        """Return the number of stored messages, or None if another turn holds the lease."""
        if self._should_create and (uid := self._lease.try_create_conversation(session, self.owner)):
            self._uid = uid
            self._has_lease = True
            return 0
        conversation = queries.find_conversation(session, self.conversation_id, self.owner)
        if conversation is None:  # if it was to be created, it has just been deleted
            return None if self._should_create else 0
        if not self._lease.try_acquire(session, conversation):
            return None
        self._uid = conversation.uid
        self._has_lease = True  # even if the commit fails, since only its acknowledgement may have been lost
        if conversation.message_count:
            self._load_turn_state(session)
        return conversation.message_count

    def _load_history(self, message_count: int) -> list[StoredMessage]:
        with self._scheduler.database.open_session() as session:
            return self._message_cache.load_history(session, self._uid, message_count)

    def _load_turn_state(self, session: Session) -> None:
        self.claims = queries.select_claims(session, self._uid)
        self._writes.unresolved_keys = {claim.key for claim in self.claims}
        if self._unused_key:
            self.key_position = message_queries.select_key_position(session, self._uid, self._unused_key)
        approvals = approval_queries.select_approvals(session, self._uid)
        self._approvals_by_call_id = {approval.request.call_id: approval for approval in approvals}

    def _write_changes(
        self, messages: list[StoredMessage], operations: list[_Operation], should_release: bool, session: Session
    ) -> None:
        positions = range(len(self.stored_messages), len(self.stored_messages) + len(messages))
        self._lease.reserve_positions(session, self._uid, positions, should_release=should_release)
        for position, stored in enumerate(messages, positions.start):
            message_queries.insert_message(session, self._uid, position, stored)
        for operation in operations:
            operation(session)

    def _release_lease(self, session: Session) -> None:
        results = _index_outcomes(self._buffered_messages)
        if self._lease.release(session, self._uid) and self._writes.unstarted_call_id:
            queries.delete_claim(session, self._uid, self._writes.unstarted_call_id)
        for call_id in self._writes.running_keys.keys() - self._writes.detached_call_ids:
            if call_id in results:
                queries.record_write_end(session, self._uid, call_id, results[call_id].outcome, results[call_id].text)
            else:
                queries.record_write_end(session, self._uid, call_id, status=None, result=None)


def _is_final_outcome(message: Message) -> bool:
    """Whether `message` is a result or a note that says how call `message.call_id` ended."""
    return bool(message.call_id) and message.outcome not in (None, "pending")


def _index_outcomes(stored_messages: list[StoredMessage]) -> dict[str, Message]:
    return {stored.message.call_id: stored.message for stored in stored_messages if _is_final_outcome(stored.message)}
