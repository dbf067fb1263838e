"""The checks on a call that need the conversation: the tools on offer, and where its values came from."""

from collections.abc import Sequence

from ..messages import Call, Message
from .config import ExecutionConfig
from .provenance import ProvenanceChecker
from .state import ExecutionState
from .validation import CheckedCall, ValidCall, validate_call, validate_sources


class CallChecker:
    def __init__(self, config: ExecutionConfig, state: ExecutionState) -> None:
        self._config = config
        self._state = state
        self._provenance = ProvenanceChecker(state.root_tools or config.registry)

    def check_call(self, call: Call, required_tool: str | None = None) -> CheckedCall:
        """Validate `call` against its tool, the tool that `tool_choice` names, and the history."""
        state = self._state
        checked = validate_call(call, state.enabled_tools or self._config.registry, state.messages)
        checked.record.parent_id = state.parent_call_id
        if not isinstance(checked, ValidCall):
            return checked
        if required_tool and required_tool != checked.tool.spec.name:
            return checked.reject_call(f"Error: only {required_tool} may be called now.")
        return self.check_origins(checked)

    def check_origins(self, call: ValidCall, nested_messages: Sequence[Message] = ()) -> CheckedCall:
        """Reject a value that the model made up. For one with no trusted origin, set `call.record.reason`."""
        if not self._config.checks_sources or call.tool.is_delegate:  # its own calls are checked
            return call
        instructions = self._state.source_instructions
        messages = self._state.source_messages
        if nested_messages:
            messages = [*messages, *nested_messages]
        if call.tool.signature.needs_sources:
            checked = validate_sources(call, instructions, messages)
            if checked is not call:
                return checked
        call.record.reason = self._provenance.check_call(call, instructions, messages)
        return call
