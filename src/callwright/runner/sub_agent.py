"""An agent as a tool of another. Its turn shares the parent's context, origins, record of writes and store."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, override

from ..concurrency.dispatcher import Dispatcher
from ..errors import ConfigError
from ..events import CallFinished, CallProgress, CallRunning, CallStarted, Event
from ..execution.config import ExecutionConfig
from ..execution.delegation import Delegate
from ..execution.executor import ToolExecutor
from ..execution.state import ExecutionState
from ..execution.validation import ValidCall, summarize_messages
from ..execution.wrapped_call import chain_wrappers
from ..messages import Message
from ..results import Pending
from .config import RunConfig
from .state import TurnState
from .supervision import supervise_run
from .turn import TurnRunner


class SubAgent(Delegate):
    def __init__(self, create_config: Callable[[Any], RunConfig]) -> None:
        self._create_config = create_config
        self.registry = create_config(None).registry

    async def __call__(self, request: str) -> str:
        """Answer one request.

        Args:
            request: What to do, with every detail that it needs. It sees nothing else of the conversation.
        """
        raise ConfigError("A sub-agent runs only as a tool of an Agent. Pass agent.as_tool(...) itself, unwrapped.")

    def create_config(self, parent: ExecutionConfig) -> RunConfig:
        """The parent's wrapper applies too, since the parent's events and store get the inner results."""
        config = self._create_config(parent.context)
        config.approve = config.approve or parent.approve
        config.wrap_call = chain_wrappers(parent.wrap_call, config.wrap_call)
        config.checks_sources = parent.checks_sources
        return config

    @override
    async def run_delegated_turn(
        self, call: ValidCall, config: ExecutionConfig, dispatcher: Dispatcher, parent: ExecutionState
    ) -> str | Pending:
        inner_config = self.create_config(config)
        if isinstance(config, RunConfig) and config.token_budget is not None:
            remaining_tokens = config.token_budget - parent.usage.total_tokens
            inner_config.token_budget = min(remaining_tokens, inner_config.token_budget or remaining_tokens)
        log = parent.log and parent.log.open_branch(call.call.id)
        request = Message("user", call.values["request"])
        if log and not log.messages:
            log.append_message(request)
        state = TurnState.from_delegation(log.messages if log else [request], self.registry, parent, call.call.id, log)
        state.root_tools = parent.root_tools or config.registry
        conversation = (log.owner, log.conversation_id) if log else ()
        operation = supervise_run(
            lambda nested: TurnRunner(inner_config, nested, state).run_turn(), inner_config, *conversation
        )
        try:
            result = await operation(_NestedDispatcher(dispatcher, call.call.id))
        except BaseException as error:
            vars(error).pop("result", None)  # the caller gets the parent's
            raise
        finally:
            parent.usage += state.usage
            _record_progress(call, state, parent)
        if result.pending and not log:
            raise ConfigError(
                f"The external tool {result.pending[0].name!r} of a sub-agent needs a stored conversation."
            )
        return result.pending[0] if result.pending else result.text

    @override
    def abandon_delegated_turn(
        self, call: ValidCall, config: ExecutionConfig, dispatcher: Dispatcher, parent: ExecutionState
    ) -> None:
        log = parent.log and parent.log.open_branch(call.call.id)
        if log and log.messages:
            state = TurnState.from_delegation(log.messages, self.registry, parent, call.call.id, log)
            ToolExecutor(self.create_config(config), dispatcher, state).skip_calls(state.unfinished_calls)
            _record_progress(call, state, parent)


def _record_progress(call: ValidCall, state: TurnState, parent: ExecutionState) -> None:
    """Give `call` the outcome that is true unless the sub-agent has answered."""
    parent.records += state.records
    call.state["messages"] = summarize_messages(state.messages)
    outcomes = ", ".join(f"{record.name} ({record.status})" for record in state.records) or "none"
    has_effect = any(record.status in ("ok", "unknown", "pending") for record in state.records)
    call.set_outcome("unknown" if has_effect else "skipped", f"It did not finish. Its calls so far: {outcomes}.")


class _NestedDispatcher(Dispatcher):
    """Passes on the events of a sub-agent's calls, but not its text, which is not the answer."""

    def __init__(self, parent: Dispatcher, parent_call_id: str) -> None:
        self._parent = parent
        self._parent_call_id = parent_call_id
        self.hooks = parent.hooks
        self.runs_on_calling_thread = parent.runs_on_calling_thread
        if parent.emit:
            self.emit = self._forward_event

    def _forward_event(self, event: Event) -> None:
        if isinstance(event, CallStarted) and not event.parent_id:
            event = replace(event, parent_id=self._parent_call_id)
        if self._parent.emit and isinstance(event, CallStarted | CallRunning | CallProgress | CallFinished):
            self._parent.emit(event)

    @override
    def submit_blocking[T](self, function: Callable[[], T]) -> Future[T]:
        return self._parent.submit_blocking(function)

    @override
    async def wait_for_consumer(self) -> None:
        await self._parent.wait_for_consumer()
