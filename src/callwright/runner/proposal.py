"""`propose`: a turn that stops at the model's first valid calls, with none of them run."""

from dataclasses import replace
from typing import override

from ..execution.validation import ValidCall
from ..results import Result, StopReason
from ..tools.registry import SEARCH_TOOL_NAME
from .turn import MAX_CORRECTIONS, Step, TurnRunner, build_result

_RESEND = "Not run yet. Send this call again, together with the corrected ones."


class ProposalRunner(TurnRunner):
    """A rejected call is asked for again, and never hides a valid one."""

    @override
    async def _run_steps(self, recorded_stop_reason: StopReason) -> Result:
        proposal: Result | None = None
        while True:
            step = await self._request_step()
            calls = step.message.calls
            if not calls or not self._are_tools_enabled():
                if proposal:
                    break
                if result := await self._finalize_turn(step):
                    return replace(result, calls=[])
            elif any(call.name == SEARCH_TOOL_NAME for call in calls):
                await self._execute_searches(step)
            else:
                checked_calls = [self._executor.runtime.checker.check_call(call, step.required_tool) for call in calls]
                valid_calls = [call for call in checked_calls if isinstance(call, ValidCall)]
                if valid_calls and (not proposal or len(valid_calls) >= len(proposal.calls)):
                    proposal = self._build_proposal(step, valid_calls)
                if proposal and (len(valid_calls) == len(calls) or self._state.correction_count):
                    break
                self._request_corrected_calls(step)
        return replace(proposal, usage=self._state.usage)

    async def _execute_searches(self, step: Step) -> None:
        """The tool search is the runtime's own tool, not the caller's, so it runs."""
        searches = [call for call in step.message.calls if call.name == SEARCH_TOOL_NAME]
        step.message = step.message.with_calls(searches)
        self._append_reply(step)
        await self._executor.execute_calls(searches, step.required_tool)

    def _build_proposal(self, step: Step, valid_calls: list[ValidCall]) -> Result:
        result = build_result(self._state, "proposed", step.message.text)
        result.calls = [replace(call.record, status="proposed", content="", reason="") for call in valid_calls]
        result.messages.append(step.message.with_calls([call.call for call in valid_calls]))
        return result

    def _request_corrected_calls(self, step: Step) -> None:
        state = self._state
        self._append_reply(step)
        self._executor.skip_calls(step.message.calls, step.required_tool, reason=_RESEND)
        state.correction_count += 1
        if state.correction_count > MAX_CORRECTIONS:  # the next request asks for an answer in words
            self._config = replace(self._config, max_steps=min(state.step_count, self._config.max_steps))

    @override
    def _must_enforce_tool_choice(self) -> bool:
        return True
