"""What a tool's result or exception means for its call."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from ..errors import ToolError
from ..events import CallFinished
from ..files import File
from ..messages import UNKNOWN_OUTCOME_MESSAGE, Status
from ..results import CallRecord
from ..serialization.tool_result import ResultSerializationError, serialize_result
from .validation import ValidCall

logger = logging.getLogger("callwright")

RESULT_WITHHELD = "Done, but the result cannot be shown."
_INPUT_ERRORS = (LookupError, ValueError, TypeError, AttributeError)


class NestedCallError(ToolError):
    """A failed `ctx.call`. It says nothing of what the calling tool had already done."""


@dataclass(slots=True)
class Outcome:
    status: Status
    content: str
    result: Any = None
    exception: BaseException | None = None
    files: tuple[File, ...] = ()

    @property
    def is_input_error(self) -> bool:
        return self.status == "unknown" and isinstance(self.exception, _INPUT_ERRORS)

    def update_record(self, record: CallRecord) -> CallRecord:
        record.status = self.status
        record.content = self.content
        record.result = self.result
        record.exception = self.exception
        record.files = self.files
        return record


def describe_success(call: ValidCall, result: Any) -> Outcome:
    files: list[File] = []
    try:
        content = serialize_result(result, files=files)
    except ResultSerializationError as error:
        logger.error("The result of %s cannot be sent to the model. %s", call.record.name, error)
        if call.is_write:  # it has happened, and must not look undone
            return Outcome("ok", RESULT_WITHHELD, result, error)
        return Outcome("error", "Error: the tool's result cannot be shown.", result, error)
    return Outcome("ok", content, result, files=tuple(files))


def describe_failure(call: ValidCall, error: BaseException, *, has_started: bool = True) -> Outcome:
    if rules_out_effect(call, error):
        return Outcome("error", serialize_result(f"Error: {error}"), exception=error)
    logger.error("Tool %s failed.", call.record.name, exc_info=error)
    if call.is_write and has_started:
        return Outcome("unknown", UNKNOWN_OUTCOME_MESSAGE, exception=error)
    cause = "timed out" if isinstance(error, TimeoutError) else "failed"
    return Outcome("error", f"Error: the tool {cause}.", exception=error)


def create_finished_event(record: CallRecord) -> CallFinished:
    """A result that comes with an exception is one that the model did not get, and may be unredacted."""
    return CallFinished(replace(record, result=None) if record.exception else record)


def rules_out_effect(call: ValidCall, error: BaseException | None) -> bool:
    """Whether `error` says that nothing happened."""
    return isinstance(error, ToolError) and not (call.is_write and isinstance(error, NestedCallError))
