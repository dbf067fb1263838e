"""Stored conversations' turns on Temporal.

Temporal provides the queue, the retries and the failover. The store provides at-most-once writes, so a whole
turn is one activity that resumes the conversation. Prompts, decisions and results are passed through the
store, and Temporal receives only ids.
"""

import asyncio
import contextlib
import functools
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from . import errors
from .agent import Agent
from .concurrency.dispatcher import Dispatcher
from .conversation import create_submission
from .errors import CallwrightError, ConfigError, ConflictError, ModelError, StoreError, require_extra
from .results import Approved, Decision, Denied, Result
from .runner.config import Prompt, parse_prompt
from .runner.recorded_turn import has_deferred_decision
from .store import BusyError, LockTimeoutError, validate_identifier
from .tools.fingerprint import compute_fingerprint

with require_extra("temporal"):
    from temporalio import activity, workflow
    from temporalio.client import Client, WorkflowFailureError
    from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
    from temporalio.exceptions import ApplicationError
    from temporalio.service import RPCError
    from temporalio.worker import Worker

__all__ = ["TASK_QUEUE", "RemoteConversation", "worker"]

TASK_QUEUE = "callwright"
_TURN_NAME = "callwright.turn"  # of both the workflow and its activity
_HEARTBEAT_TIMEOUT = timedelta(seconds=15)  # after which Temporal schedules the turn on another worker
_HEARTBEAT_INTERVAL = _HEARTBEAT_TIMEOUT / 5
_ATTEMPT_TIMEOUT = timedelta(hours=24)
_RETRY_POLICY = RetryPolicy(maximum_interval=timedelta(seconds=60), maximum_attempts=20)
_MAX_APPLICATION_ERROR_ATTEMPTS = 3  # for an exception that is no CallwrightError, such as the context factory's
_MAX_WORKFLOW_EXECUTIONS = 10
_MAX_ERROR_LENGTH = 2000
_MAX_RETRY_AFTER_SECONDS = 3600
_ERROR_CLASSES = frozendict(
    (cls.__name__, cls)
    for cls in (BusyError, *vars(errors).values())
    if isinstance(cls, type) and issubclass(cls, CallwrightError)
)
_DEFAULT_WORKER_OPTIONS: dict[str, Any] = {
    "max_cached_workflows": 0,  # with no cache, no workflow waits on the sticky queue of a dead worker
    "graceful_shutdown_timeout": timedelta(seconds=30),
}


@dataclass
class TurnId:
    conversation: str
    owner: str
    key: str | None  # None selects the last turn


@workflow.defn(name=_TURN_NAME, sandboxed=False)
class TurnWorkflow:
    @workflow.run
    async def run(self, turn: TurnId) -> None:
        await workflow.execute_activity(
            _TURN_NAME,
            turn,
            start_to_close_timeout=_ATTEMPT_TIMEOUT,
            heartbeat_timeout=_HEARTBEAT_TIMEOUT,
            retry_policy=_RETRY_POLICY,
        )


def worker(
    client: Client,
    agent: Agent,
    *,
    context: Callable[[str], Any] | None = None,
    task_queue: str = TASK_QUEUE,
    **options: Any,
) -> Worker:
    """Return a Temporal worker for the turns of `agent`: `await worker(...).run()`.

    `context(owner)`, sync or async, returns each turn's `ctx.data`. `options` are passed to Temporal's `Worker`.
    """
    if context is not None and not callable(context):
        raise ConfigError(
            "context must be a function that takes the owner and returns the turn's context, "
            f"got {type(context).__name__}."
        )
    _ = agent.store  # a missing or unreachable store fails here, not in every turn

    @activity.defn(name=_TURN_NAME)
    async def run_turn_activity(turn: TurnId) -> None:
        heartbeat_task = asyncio.create_task(_send_heartbeats())
        try:
            await _run_turn(agent, turn, context)
        except Exception as error:
            raise _encode_error(error) from None
        finally:
            heartbeat_task.cancel()

    options = _DEFAULT_WORKER_OPTIONS | options
    return Worker(client, task_queue=task_queue, workflows=[TurnWorkflow], activities=[run_turn_activity], **options)


async def _send_heartbeats() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(_HEARTBEAT_INTERVAL.total_seconds())


async def _run_turn(agent: Agent, turn: TurnId, context_factory: Callable[[str], Any] | None) -> None:
    prompt = await agent.store.run_operation(_load_prompt, agent, turn)
    context = None
    if context_factory:
        context = await Dispatcher().call_hook(functools.partial(context_factory, turn.owner))
    conversation = await agent.aconversation(turn.conversation, owner=turn.owner, context=context)
    await conversation.arun(prompt, key=turn.key)


def _load_prompt(agent: Agent, turn: TurnId) -> Prompt | None:
    """Return the prompt of `turn`, or None if it has no key. Raise ConflictError if it is not in the store."""
    if turn.key is None:
        if agent.store.has_conversation(turn.conversation, turn.owner):
            return None
    elif (prompt := agent.store.load_prompt(turn.conversation, turn.owner, turn.key)) is not None:
        return [prompt.text, *prompt.files]
    raise ConflictError(
        f"The worker's store has no such turn of conversation {turn.conversation!r}. "
        "It was deleted, or the client uses another store."
    )


def _encode_error(error: Exception) -> ApplicationError:
    """Convert `error` for Temporal. The text of an application's exception stays in the worker's log."""
    if isinstance(error, CallwrightError):
        return _encode_callwright_error(error)
    error_type = type(error).__name__
    activity.logger.error("The turn failed.", exc_info=error)
    is_last_attempt = activity.info().attempt >= _MAX_APPLICATION_ERROR_ATTEMPTS
    return ApplicationError(f"The worker failed with {error_type}. See its log.", non_retryable=is_last_attempt)


def _encode_callwright_error(error: CallwrightError) -> ApplicationError:
    message = str(error)[:_MAX_ERROR_LENGTH]
    attributes = {}
    retry_delay = None
    if isinstance(error, ModelError):  # `details` stays in the worker, since a provider may quote the prompt in it
        attributes = {"status": error.status, "retryable": error.retryable, "retry_after": error.retry_after}
        if error.details:
            activity.logger.warning("The turn failed with %s: %s", type(error).__name__, error.details)
            message += " Through Temporal, `.details` is only in the worker's log."
        if error.retry_after:
            retry_delay = timedelta(seconds=min(error.retry_after, _MAX_RETRY_AFTER_SECONDS))
    return ApplicationError(
        message,
        attributes,
        type=next(cls.__name__ for cls in type(error).__mro__ if cls in _ERROR_CLASSES.values()),
        non_retryable=not _is_retryable(error),
        next_retry_delay=retry_delay,
    )


def _is_retryable(error: CallwrightError) -> bool:
    if isinstance(error, ModelError):
        return error.retryable or isinstance(error, errors.RateLimitError | errors.TransportError)
    return type(error) in (StoreError, BusyError, LockTimeoutError)


def _decode_error(failure: BaseException) -> CallwrightError:
    """Rebuild the error that `_encode_error` converted on the worker."""
    while failure.__cause__ and not isinstance(failure, ApplicationError):
        failure = failure.__cause__
    if not isinstance(failure, ApplicationError):
        return CallwrightError(f"Temporal did not finish the turn: {failure}. Send the same key again to resume it.")
    error = _ERROR_CLASSES.get(failure.type or "", CallwrightError)(failure.message)
    for attributes in failure.details:
        vars(error).update(attributes)
    return error


class RemoteConversation:
    """A stored conversation whose turns run on workers. `agent` needs the workers' store, and runs nothing here."""

    def __init__(self, client: Client, agent: Agent, id: str, *, owner: str, task_queue: str = TASK_QUEUE) -> None:
        self._client = client
        self._task_queue = task_queue
        self._store = agent.store
        self._conversation = agent.conversation(id, owner=owner)
        self.id = self._conversation.id
        self.owner = self._conversation.owner

    async def run(self, prompt: Prompt, *, key: str | None = None) -> Result:
        """Run one turn to its answer, or to a call that waits for approval. It continues if this process stops."""
        message = parse_prompt(prompt)
        if key is None:
            key = secrets.token_hex(16)
        key = validate_identifier("key", key)
        await self._store.run_operation(self._store.enqueue_prompt, self.id, self.owner, key, message)
        return await self._finish_turn(key)

    async def resume(self) -> Result:
        """Finish the last turn. A finished turn is returned unchanged."""
        return await self._finish_turn(None)

    async def approve(
        self, id: str, *, by: str | None = None, role: str | None = None, arguments: dict[str, Any] | None = None
    ) -> Result:
        """Allow a pending call, once, and let a worker continue. `arguments` replace the model's."""
        if not isinstance(arguments, dict | None):
            raise ConfigError(f"arguments must be a dict of the call's arguments, got {type(arguments).__name__}.")
        return await self._apply_decision(id, Approved(arguments, *_validate_decider(by, role)))

    async def deny(self, id: str, reason: str = "", *, by: str | None = None, role: str | None = None) -> Result:
        """Refuse a pending call, and let a worker continue. The model reads `reason`."""
        return await self._apply_decision(id, Denied(reason, *_validate_decider(by, role)))

    async def submit_result(self, id: str, value: Any) -> Result:
        """Give a pending external call its result, and let a worker continue. A `ToolError` says that it failed."""
        return await self._apply_decision(id, create_submission(value))

    async def _apply_decision(self, request_id: str, decision: Decision) -> Result:
        await self._conversation.arecord_decision(request_id, decision)
        return await self._finish_turn(await self._store.run_operation(self._find_decided_turn_key))

    def _find_decided_turn_key(self) -> str | None:
        """Return the key of the turn that the decision continues, so that a later prompt's result is not returned.

        A decision on a call of an earlier turn starts a new turn, which has no key.
        """
        snapshot = self._store.load_snapshot(self.id, self.owner)
        if not snapshot or has_deferred_decision(snapshot.stored_messages, snapshot.pending):
            return None
        history = reversed(snapshot.stored_messages)
        return next((stored.key for stored in history if stored.message.starts_turn and not stored.branch), None)

    async def _finish_turn(self, key: str | None) -> Result:
        # One execution may not suffice: it can join a workflow that was just pausing for the approval.
        for _ in range(_MAX_WORKFLOW_EXECUTIONS):
            result = await self._conversation.arecorded(key)
            if result and result.stop_reason != "error":
                return result
            await self._execute_workflow(key)
        raise BusyError(f"Other requests keep changing conversation {self.id!r}. resume() gives the turn's result.")

    async def _execute_workflow(self, key: str | None) -> None:
        try:
            await self._client.execute_workflow(
                TurnWorkflow.run,
                TurnId(self.id, self.owner, key),
                id=f"callwright-{compute_fingerprint(self._task_queue, self.id, self.owner, key)}",
                task_queue=self._task_queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
        except (WorkflowFailureError, RPCError) as failure:
            error = _decode_error(failure)
            with contextlib.suppress(StoreError):
                error.result = await self._conversation.arecorded(key)
            raise error from failure


def _validate_decider(by: str | None, role: str | None) -> tuple[str | None, str | None]:
    if by is not None:
        by = validate_identifier("by", by)
    if role is not None:
        role = validate_identifier("role", role)
    return by, role
