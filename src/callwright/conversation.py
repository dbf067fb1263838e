"""A stored conversation: the same loop, with every step in the store."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from functools import partial
from typing import Any, TypeForm, Unpack, overload

from .concurrency.dispatcher import Dispatcher, Operation
from .concurrency.event_stream import stream_async
from .concurrency.sync_bridge import run_sync, stream_sync
from .errors import ConfigError, ConflictError, ToolError
from .events import Event
from .files import File
from .messages import Message
from .results import Approved, Decision, Denied, Pending, Result, Submitted
from .runner.config import KeyedArguments, KeyedOptions, Prompt, RunConfig, TurnOptions, parse_prompt, validate_options
from .runner.recorded_turn import has_deferred_decision, replay_result, slice_through_turn
from .runner.state import TurnState
from .runner.stored_turn import StoredTurn
from .runner.supervision import supervise_run
from .runner.turn import build_result
from .serialization.openai_format import from_openai
from .serialization.tool_result import ResultSerializationError, serialize_result
from .store import Claim, Store, validate_identifier


class DecisionOptions(TurnOptions, total=False):
    by: str | None  # who decides, for the record
    role: str | None  # the role that they have, which must be the request's `approver`


class ApprovalOptions(DecisionOptions, total=False):
    arguments: dict[str, Any] | None  # run the call with these instead


class Conversation[Output = Any]:
    """Made by `Agent.conversation`. It holds no state of its own, so make one for each request.

    Without a prompt, the four ways to run continue the last turn, as `resume` does.
    Each method that blocks has a twin for async code, with the prefix `a`.
    """

    def __init__(self, store: Store, create_config: Callable[[TurnOptions], RunConfig], id: str, owner: str) -> None:
        self.id = validate_identifier("conversation id", id)
        self.owner = validate_identifier("owner", owner)
        self._store = store
        self._create_config = create_config

    @overload
    def run(self, prompt: Prompt | None = None, **options: Unpack[KeyedArguments]) -> Result[Output]: ...
    @overload
    def run[T](
        self, prompt: Prompt | None = None, *, output: TypeForm[T], **options: Unpack[KeyedArguments]
    ) -> Result[T]: ...
    def run(self, prompt: Prompt | None = None, **options: Any) -> Result[Any]:
        """Run one turn to its answer, or to a call that waits for approval or for the client."""
        return run_sync(self._prepare_turn(prompt, options))

    @overload
    async def arun(self, prompt: Prompt | None = None, **options: Unpack[KeyedArguments]) -> Result[Output]: ...
    @overload
    async def arun[T](
        self, prompt: Prompt | None = None, *, output: TypeForm[T], **options: Unpack[KeyedArguments]
    ) -> Result[T]: ...
    async def arun(self, prompt: Prompt | None = None, **options: Any) -> Result[Any]:
        return await self._prepare_turn(prompt, options)(Dispatcher())

    def stream(self, prompt: Prompt | None = None, **options: Unpack[KeyedOptions]) -> Generator[Event]:
        return stream_sync(self._prepare_turn(prompt, options))

    def astream(self, prompt: Prompt | None = None, **options: Unpack[KeyedOptions]) -> AsyncGenerator[Event]:
        return stream_async(self._prepare_turn(prompt, options))

    def resume(self, **options: Unpack[TurnOptions]) -> Result[Output]:
        """Finish the last turn, repeating nothing that is recorded. A finished turn is returned as it was."""
        return run_sync(self._prepare_turn(None, options))

    async def aresume(self, **options: Unpack[TurnOptions]) -> Result[Output]:
        return await self._prepare_turn(None, options)(Dispatcher())

    def approve(self, id: str, **options: Unpack[ApprovalOptions]) -> Result[Output]:
        """Allow a pending call, once, and continue the conversation."""
        return run_sync(self._prepare_approval(id, options))

    async def aapprove(self, id: str, **options: Unpack[ApprovalOptions]) -> Result[Output]:
        return await self._prepare_approval(id, options)(Dispatcher())

    def deny(self, id: str, reason: str = "", **options: Unpack[DecisionOptions]) -> Result[Output]:
        """Refuse a pending call, and continue the conversation. The model reads `reason`."""
        return run_sync(self._prepare_denial(id, reason, options))

    async def adeny(self, id: str, reason: str = "", **options: Unpack[DecisionOptions]) -> Result[Output]:
        return await self._prepare_denial(id, reason, options)(Dispatcher())

    def astream_decision(
        self, id: str, *, approved: bool, reason: str = "", **options: Unpack[ApprovalOptions]
    ) -> AsyncGenerator[Event]:
        """`approve` or `deny`, with the rest of the turn streamed."""
        if approved is True:
            return stream_async(self._prepare_approval(id, options))
        options.pop("arguments", None)
        return stream_async(self._prepare_denial(id, reason, options))

    def submit_result(self, id: str, value: Any, **options: Unpack[TurnOptions]) -> Result[Output]:
        """Give a pending external call its result, and continue. A `ToolError` as `value` says that it failed."""
        return run_sync(self._prepare_turn(None, options, (id, create_submission(value))))

    async def asubmit_result(self, id: str, value: Any, **options: Unpack[TurnOptions]) -> Result[Output]:
        return await self._prepare_turn(None, options, (id, create_submission(value)))(Dispatcher())

    async def arecord_decision(self, id: str, decision: Decision) -> None:
        """Store a decision and run nothing. The next `resume` or prompt, in any process, carries it out."""
        async with self._store.open_turn_log(self.id, self.owner, create=False) as log:
            await StoredTurn(self._create_config({}), Dispatcher(), log).record_decision(id, decision)

    def import_messages(self, messages: Iterable[Mapping[str, Any]]) -> None:
        """Give an empty conversation a history of OpenAI messages, or of ours. None of its calls runs."""
        history = from_openai(messages)
        run_sync(lambda _: self.aimport_messages(history))

    async def aimport_messages(self, messages: Iterable[Mapping[str, Any]]) -> None:
        if not await self._store.seed_conversation(self.id, self.owner, from_openai(messages)):
            raise ConflictError(f"Conversation {self.id!r} already has messages. Import into a new one.")

    @property
    def messages(self) -> list[Message]:
        """The history as it is stored."""
        return self._store.load_messages(self.id, self.owner)

    async def amessages(self) -> list[Message]:
        return await self._store.run_operation(lambda: self.messages)

    @property
    def pending(self) -> list[Pending]:
        """The calls that wait for approval or for the client."""
        return self._store.load_pending_approvals(self.id, self.owner)

    async def apending(self) -> list[Pending]:
        return await self._store.run_operation(lambda: self.pending)

    @property
    def unknown(self) -> list[Claim]:
        """The writes, of any turn, that may or may not have happened."""
        return self._store.load_unresolved_claims(self.id, self.owner)

    async def aunknown(self) -> list[Claim]:
        return await self._store.run_operation(lambda: self.unknown)

    def recorded(self, key: str | None = None, **options: Unpack[TurnOptions]) -> Result[Output] | None:
        """Return a key's turn, or the last one, as it stands, with nothing run. None if it has not begun.

        One that has neither ended nor paused has the stop reason "error", like the result on an exception.
        """
        config = self._create_config(options)
        snapshot = self._store.load_snapshot(self.id, self.owner, _validate_optional("key", key))
        if not snapshot or not snapshot.stored_messages:
            return None
        stored = snapshot.stored_messages
        if key is None:
            result = replay_result(config, stored, snapshot.pending)
            if has_deferred_decision(stored, snapshot.pending):
                result.stop_reason = "error"
            return result
        if snapshot.key_position is None:
            return None
        return replay_result(
            config, slice_through_turn(stored, snapshot.key_position, snapshot.pending), snapshot.pending
        )

    async def arecorded(self, key: str | None = None, **options: Unpack[TurnOptions]) -> Result[Output] | None:
        return await self._store.run_operation(partial(self.recorded, key, **options))

    def export(self) -> dict[str, Any]:
        """Return everything that is stored of the conversation, as JSON data."""
        return self._store.export_conversation(self.id, self.owner)

    async def aexport(self) -> dict[str, Any]:
        return await self._store.run_operation(self.export)

    def delete(self) -> None:
        """Remove its messages, files, keys, approvals and unknown outcomes."""
        self._store.delete_conversation(self.id, self.owner)

    async def adelete(self) -> None:
        await self._store.run_operation(self.delete)

    def _prepare_approval(self, id: str, options: ApprovalOptions) -> Operation[Result]:
        arguments = options.pop("arguments", None)
        if not isinstance(arguments, dict | None):
            raise ConfigError(f"arguments must be a dict of the call's arguments, got {type(arguments).__name__}.")
        return self._prepare_turn(None, options, (id, Approved(arguments, *_pop_decider(options))))

    def _prepare_denial(self, id: str, reason: str, options: DecisionOptions) -> Operation[Result]:
        return self._prepare_turn(None, options, (id, Denied(str(reason or ""), *_pop_decider(options))))

    def _prepare_turn(
        self, prompt: Prompt | None, options: Any, decision: tuple[str, Decision] | None = None
    ) -> Operation[Result]:
        validate_options(options, KeyedOptions.__optional_keys__)
        message = None if prompt is None else parse_prompt(prompt)
        key = _validate_optional("key", options.get("key"))
        if key and prompt is None:
            raise ConfigError("A key names a prompt. Send the same prompt with it, or call resume().")
        config = self._create_config(options)
        config.require_handlers()

        async def run_turn(dispatcher: Dispatcher) -> Result:
            try:
                async with self._store.open_turn_log(self.id, self.owner, key=key, create=prompt is not None) as log:
                    turn = StoredTurn(config, dispatcher, log)
                    if decision:
                        await turn.record_decision(*decision)
                    return await turn.run_turn(message, key)
            except BaseException as error:
                if getattr(error, "result", None) is None:
                    vars(error)["result"] = build_result(TurnState([]), "error")
                raise

        return supervise_run(run_turn, config, self.owner, self.id)


def create_submission(value: Any) -> Submitted:
    if isinstance(value, ToolError):
        return Submitted(serialize_result(str(value)), is_error=True)
    files: list[File] = []
    try:
        content = serialize_result(value, files=files)
    except ResultSerializationError as error:
        raise ConfigError(str(error)) from None
    return Submitted(content, tuple(files))


def _pop_decider(options: DecisionOptions) -> tuple[str | None, str | None]:
    return _validate_optional("by", options.pop("by", None)), _validate_optional("role", options.pop("role", None))


def _validate_optional(parameter: str, value: object) -> str | None:
    return None if value is None else validate_identifier(parameter, value)
