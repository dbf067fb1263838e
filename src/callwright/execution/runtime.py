"""What tools and hooks reach through their `Context`: nested calls, resources and progress."""

import asyncio
import contextlib
import inspect
import logging
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..concurrency.dispatcher import Dispatcher
from ..events import CallProgress, CallRunning, CallStarted
from ..messages import Call, Message, generate_call_id
from ..serialization.arguments import serialize_arguments
from ..tools.context import Context
from ..tools.fingerprint import compute_fingerprint
from ..tools.registry import AnyTool
from .checks import CallChecker
from .config import ExecutionConfig
from .invocation import ToolInvoker
from .outcomes import NestedCallError, create_finished_event
from .resources import Opener, RunResources
from .state import ExecutionState
from .validation import CheckedCall, ValidCall, summarize_messages, validate_arguments

logger = logging.getLogger("callwright")


class ToolRuntime:
    """Runs the tools of one run, each with a `Context` that leads back here."""

    def __init__(self, config: ExecutionConfig, dispatcher: Dispatcher, state: ExecutionState) -> None:
        self.checker = CallChecker(config, state)
        self._config = config
        self._dispatcher = dispatcher
        self._state = state
        self._invoker = ToolInvoker(config, dispatcher, state)
        self._resources: RunResources | None = None
        self._loop = asyncio.get_running_loop()
        self._progress_events: deque[CallProgress] = deque()
        self._nested_messages: dict[str, list[Message]] = {}  # by the id of the call that made them

    def create_context(self, call: ValidCall | None = None) -> Context[Any]:
        """Return the context of `call`, or the one for a hook that concerns no call."""
        state = self._state
        owner = state.log.owner if state.log else None
        conversation_id = state.log.conversation_id if state.log else None
        if not call:
            return Context(self._config.context, "", owner, self, conversation_id=conversation_id)
        key = call.key or compute_fingerprint(state.idempotency_seed, call.call.id)
        return Context(self._config.context, key, owner, self, call.call.id, conversation_id, call.record.decided_by)

    def announce_call(self, call: ValidCall) -> None:
        if self._dispatcher.emit:
            record = call.record
            self._dispatcher.emit(CallRunning(record.id, record.name, record.arguments, record.parent_id))

    async def run_call(self, call: ValidCall) -> None:
        await self._invoker.invoke_tool(call, self.create_context(call))
        self._emit_progress()  # before its `CallFinished`
        if call.call.id in self._nested_messages:
            call.state["messages"] = summarize_messages(self._nested_messages[call.call.id])

    async def find_disabled_tools(self, tools: Sequence[AnyTool]) -> frozenset[str]:
        """Evaluate the `enabled` option of each tool. One whose predicate fails is disabled."""
        context = self.create_context()
        # One thread switch for all the predicates that block.
        verdicts = await self._dispatcher.call_hook(lambda: [_evaluate_enabled(tool, context) for tool in tools])
        names = set()
        for tool, verdict in zip(tools, verdicts, strict=True):
            if not await _await_verdict(tool, verdict):
                names.add(tool.name)
        return frozenset(names)

    async def admit_tool(self, call: ValidCall) -> bool:
        """Return whether the tool of `call` is enabled at this moment. If not, refuse the call."""
        if call.tool.enabled is True or not await self.find_disabled_tools([call.tool]):
            return True
        call.set_outcome("refused", f"Error: {call.tool.spec.name} is not available now.")
        return False

    async def call_with_context(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        return await self._dispatcher.call_hook(partial(hook, self.create_context(), *arguments))

    async def call_nested_tool(self, parent_id: str, tool: AnyTool, arguments: dict[str, Any]) -> Any:
        """Implement `ctx.call`."""
        emit = self._dispatcher.emit
        call_id = generate_call_id()
        if emit:
            emit(CallStarted(call_id, tool.name, parent_id))
        call = self._check_nested_call(Call(call_id, tool.spec.name), tool, arguments)
        record = call.record
        record.parent_id = parent_id
        if isinstance(call, ValidCall) and await self.admit_tool(call):
            self.announce_call(call)
            await self.run_call(call)
            request = Message("assistant", calls=[Call(call_id, record.name, serialize_arguments(record.arguments))])
            self._nested_messages.setdefault(parent_id, []).extend([request, call.create_result_message()])
        self._state.records.append(record)
        if emit:
            emit(create_finished_event(record))
        if record.status != "ok":
            raise NestedCallError(record.content.removeprefix("Error: "))
        return record.result

    def _check_nested_call(self, call: Call, tool: AnyTool, arguments: dict[str, Any]) -> CheckedCall:
        checked = validate_arguments(call, tool, arguments)
        if not isinstance(checked, ValidCall):
            return checked
        if tool.is_write or tool.approval or tool.external:
            return checked.reject_call(f"Error: {tool.name} is not read-only, so it must be called directly.")
        checked = self.checker.check_origins(checked, [*messages for messages in self._nested_messages.values()])
        if isinstance(checked, ValidCall) and checked.record.reason:
            return checked.reject_call(
                f"Error: {checked.record.reason} Call {tool.name} directly, to ask for approval."
            )
        return checked

    def report_progress(self, call_id: str, message: str, fraction: float | None) -> None:
        """Implement `ctx.report_progress`."""
        if not self._dispatcher.emit:
            return
        self._progress_events.append(CallProgress(call_id, str(message), fraction))
        with contextlib.suppress(RuntimeError):  # a detached write may outlive the event loop
            self._loop.call_soon_threadsafe(self._emit_progress)

    def _emit_progress(self) -> None:
        while self._progress_events and self._dispatcher.emit:
            self._dispatcher.emit(self._progress_events.popleft())

    async def enter_resource(self, opener: Opener) -> Any:
        """Implement `ctx.resource`."""
        self._resources = self._resources or RunResources()
        return await self._resources.enter_resource(opener)

    async def exit_resources(self) -> None:
        if self._resources:
            await self._resources.exit_resources(self._invoker.detached_writes)


def _evaluate_enabled(tool: AnyTool, context: Context[Any]) -> Any:
    try:
        return tool.enabled(context) if callable(tool.enabled) else tool.enabled
    except Exception as error:
        return error


async def _await_verdict(tool: AnyTool, verdict: Any) -> bool:
    try:
        if isinstance(verdict, Exception):
            raise verdict
        return bool(await verdict if inspect.isawaitable(verdict) else verdict)
    except Exception:
        logger.exception("The enabled predicate of %s failed, so the tool is disabled.", tool.name)
        return False
