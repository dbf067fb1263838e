"""One user turn: send a request, execute the reply's calls, and repeat until the model answers."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import telemetry
from ..concurrency.dispatcher import Dispatcher
from ..errors import AnswerError, BudgetError, CallwrightError, ConfigError, ReplyError, UnsourcedError
from ..events import RequestSent, Retrying, TextDelta
from ..execution.executor import ToolExecutor
from ..messages import Message, create_runtime_message
from ..models.types import OUTPUT_LIMIT_MESSAGE, TOOL_CHOICE_MODES, FinishReason, StreamCallbacks
from ..results import Pending, Result, StopReason
from ..tools.schema import ArgumentValidationError
from ..usage import NO_USAGE, Usage
from .config import RunConfig, validate_instructions
from .grounded_text import GroundedEmitter, find_unsourced, mask_unsourced
from .model_request import send_request
from .state import TurnState

MAX_CORRECTIONS = 2
_STEP_LIMIT_REACHED = "Not run: no more calls can be made in this turn."


@dataclass(slots=True)
class Step:
    """One reply, what it cost, and what it was asked for."""

    message: Message
    finish_reason: FinishReason
    usage: Usage = NO_USAGE
    seconds: float = 0.0
    required_tool: str | None = None  # the tool that `tool_choice` named


@dataclass(frozen=True, slots=True)
class Correction:
    """Why an answer is refused: what to tell the model, and what to raise if it never complies."""

    instruction: str
    error: CallwrightError


class TurnRunner:
    def __init__(self, config: RunConfig, dispatcher: Dispatcher, state: TurnState) -> None:
        self._config = config
        self._dispatcher = dispatcher
        self._state = state
        self._executor = ToolExecutor(config, dispatcher, state)

    async def run_turn(self, recorded_stop_reason: StopReason = "answer") -> Result:
        """Run the turn to its end or its pause. One that has already ended reports `recorded_stop_reason`."""
        log = self._state.log
        async with self._executor:
            try:
                if not self._state.messages:
                    raise ConfigError("There is nothing to continue. Give a prompt.")
                with telemetry.trace_turn(log.conversation_id if log else None):
                    return await self._run_steps(recorded_stop_reason)
            except BaseException as error:
                vars(error)["result"] = build_result(self._state, "error")
                raise

    async def _run_steps(self, recorded_stop_reason: StopReason) -> Result:
        state = self._state
        if state.answer or state.unfinished_calls:  # those may be under way, so `enabled` is checked as each runs
            await self._resolve_instructions()
        if state.answer:
            if self._dispatcher.emit and state.answer.text:  # a retried stream shows the answer too
                self._dispatcher.emit(TextDelta(state.answer.text))
            return build_recorded_result(self._config, state, recorded_stop_reason)
        outcome = state.unfinished_calls and await self._executor.execute_calls(state.unfinished_calls)
        while not isinstance(outcome, Pending):
            step = await self._request_step()
            if step.message.calls and self._are_tools_enabled():
                self._append_reply(step)
                outcome = await self._executor.execute_calls(step.message.calls, step.required_tool)
            elif result := await self._finalize_turn(step):
                return result
        return build_result(state, "pending", pending=outcome)

    async def _request_step(self) -> Step:
        config = self._config
        state = self._state
        await state.commit()
        self._check_token_budget()
        await self._resolve_instructions()
        await self._resolve_tools()
        state.step_count += 1
        start_time = time.perf_counter()
        tool_choice = self._get_tool_choice()
        required_tool = None if tool_choice in TOOL_CHOICE_MODES else tool_choice
        callbacks = StreamCallbacks(self._dispatcher.emit, on_usage=self._add_usage)
        if self._dispatcher.hooks:
            callbacks.on_request = self._publish_request
        # A provider that filters after the stream may still withdraw a call that looks complete.
        may_speculate = config.registry.has_reads and not config.model.profile.filters_after_stream
        if self._dispatcher.is_streaming and may_speculate and tool_choice != "none":
            callbacks.on_call_ready = partial(self._executor.start_speculative_read, required_tool=required_tool)
            callbacks.on_retry = self._executor.cancel_started_reads
        emitter = None
        if callbacks.emit and config.grounded:
            emitter = GroundedEmitter(callbacks.emit, state.source_instructions, state.source_messages)
            callbacks.emit = emitter.emit_event
        response = await send_request(config, state, tool_choice, callbacks, self._dispatcher.is_streaming)
        if emitter:
            emitter.flush_text()
        self._add_usage(response.usage)
        state.content_filter += response.content_filter
        seconds = time.perf_counter() - start_time
        return Step(response.message, response.finish_reason, response.usage, seconds, required_tool)

    async def _resolve_instructions(self) -> None:
        instructions = self._config.instructions
        if callable(instructions):
            instructions = validate_instructions(await self._executor.runtime.call_with_context(instructions))
        self._state.instructions = instructions

    async def _resolve_tools(self) -> None:
        registry = self._config.registry
        if registry.conditional_tools:
            disabled_names = await self._executor.runtime.find_disabled_tools(registry.conditional_tools)
            self._state.enabled_tools = registry.exclude_tools(disabled_names)

    def _add_usage(self, usage: Usage) -> None:
        self._state.usage += usage

    def _publish_request(self, event: RequestSent) -> None:
        for hook in self._dispatcher.hooks:
            hook.publish_event(event)

    def _check_token_budget(self) -> None:
        token_budget = self._config.token_budget
        token_count = self._state.usage.total_tokens
        if token_budget is not None and token_count >= token_budget:
            raise BudgetError(
                f"The run used {token_count} tokens of its budget of {token_budget} before it had "
                "an answer. Raise token_budget, or continue with run(history=error.result.messages)."
            )

    def _are_tools_enabled(self) -> bool:
        return self._state.step_count <= self._config.max_steps and self._config.tool_choice != "none"

    def _get_tool_choice(self) -> str | None:
        """A forced choice holds until the first valid call, or the turn could never end."""
        if not self._are_tools_enabled():
            return "none"
        tool_choice = self._config.tool_choice
        if tool_choice in (None, "auto"):
            return tool_choice
        if any(record.status != "refused" for record in self._state.records):
            return None
        enabled_tools = self._state.enabled_tools
        if enabled_tools and tool_choice != "required" and tool_choice not in enabled_tools.specs_by_name:
            return None
        return tool_choice

    def _append_reply(self, step: Step, stop_reason: StopReason | None = None) -> None:
        message = step.message
        if self._config.grounded and message.text and not stop_reason:  # a history is shown to users too
            message = mask_unsourced(message, self._state.source_instructions, self._state.source_messages)
        self._state.append_message(message, step.seconds, step.usage, stop_reason)

    async def _finalize_turn(self, step: Step) -> Result | None:
        """Return the result for a reply whose calls will not run, or None if the model must answer again."""
        self._executor.cancel_started_reads()
        if step.message.calls:  # tools were off, and the model called them regardless
            self._append_reply(step)
            self._executor.skip_calls(step.message.calls, reason=_STEP_LIMIT_REACHED)
            step = Step(Message("assistant", step.message.text), step.finish_reason)
        stop_reason = self._get_stop_reason(step)
        output = self._validate_answer(step.message.text, stop_reason)
        correction = output if isinstance(output, Correction) else await self._call_validator(step, stop_reason, output)
        if correction:
            await self._request_correction(step, correction)
            return None
        self._append_reply(step, stop_reason)
        await self._state.commit()
        return build_result(self._state, stop_reason, step.message.text, output)

    def _get_stop_reason(self, step: Step) -> StopReason:
        if self._state.step_count > self._config.max_steps:
            return "step_limit"
        if step.finish_reason == "stop":
            return "answer"
        return step.finish_reason

    def _validate_answer(self, text: str, stop_reason: StopReason) -> Correction | Any:
        """Return the typed value of the answer `text`, or the correction that it needs."""
        config = self._config
        if not text and stop_reason == "length":
            raise ReplyError(OUTPUT_LIMIT_MESSAGE)
        # Some models say nothing after a result. Their work is done, so a second silence ends the turn.
        if not text and stop_reason == "answer" and not (self._state.records and self._state.correction_count):
            return Correction("Now answer the user in words.", ReplyError("The model gave no answer."))
        if self._get_tool_choice() not in (None, "auto", "none") and self._must_enforce_tool_choice():
            error = ReplyError(f"The model made no call, although tool_choice is {config.tool_choice!r}.")
            return Correction("A call is required. Make it now.", error)
        output = None
        if config.output:
            try:
                output = config.output.parse_answer(text)
            except ArgumentValidationError as details:
                error = ReplyError("The model's answer does not match the output type.")
                return Correction(f"That answer is invalid: {details}. {config.output.instruction}", error)
        if config.grounded and (
            figures := find_unsourced(text, self._state.source_instructions, self._state.source_messages)
        ):
            return Correction(
                f"No tool result or message supports {', '.join(figures)}. "
                "Answer again with the exact figures from the results, or call a tool, or give no figure.",
                UnsourcedError("The model's answer held a figure that has no source."),
            )
        return output

    async def _call_validator(self, step: Step, stop_reason: StopReason, output: Any) -> Correction | None:
        if not self._config.validate_answer:
            return None
        draft = build_result(self._state, stop_reason, step.message.text, output)
        draft.messages.append(step.message)
        try:
            await self._executor.runtime.call_with_context(self._config.validate_answer, draft)
        except AnswerError as error:
            return Correction(f"That answer was not accepted: {error} Answer again.", error)
        return None

    def _must_enforce_tool_choice(self) -> bool:
        return not self._config.model.enforces_tool_choice

    async def _request_correction(self, step: Step, correction: Correction) -> None:
        state = self._state
        if state.correction_count >= MAX_CORRECTIONS:
            raise correction.error
        state.correction_count += 1
        step.message = Message("assistant", step.message.text or "…", status="refused", state=step.message.state)
        self._append_reply(step)
        state.append_message(create_runtime_message(correction.instruction))
        await state.commit()
        if self._dispatcher.emit:
            self._dispatcher.emit(Retrying(str(correction.error)))


def build_result(
    state: TurnState,
    stop_reason: StopReason,
    text: str = "",
    output: Any = None,
    pending: Pending | None = None,
) -> Result:
    return Result(
        text,
        output,
        state.records,
        list(state.messages),
        state.usage,
        stop_reason,
        [pending] if pending else [],
        state.content_filter,
        partial(find_unsourced, text, state.source_instructions, state.source_messages),
    )


def build_recorded_result(config: RunConfig, state: TurnState, stop_reason: StopReason) -> Result:
    """Build the result of a turn that had already ended."""
    text = state.messages[-1].text
    return build_result(state, stop_reason, text, config.output and config.output.parse_answer(text))
