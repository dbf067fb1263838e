"""What the executor needs to know of a run."""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..results import CallRecord
from ..tools.context import Context
from ..tools.registry import ToolRegistry

type ApprovalCallback = Callable[[CallRecord], Any]
type CallWrapper = Callable[[Context[Any], CallRecord, Callable[[], Awaitable[Any]]], Any]


@dataclass(slots=True)
class ExecutionConfig:
    registry: ToolRegistry
    _: KW_ONLY
    context: Any = None  # what tools get as `ctx.data`
    max_concurrency: int = 16
    approve: ApprovalCallback | None = None
    wrap_call: CallWrapper | None = None
    checks_sources: bool = True  # False where the conversation stays with a client, so that no value has a source

    @property
    def allows_confirmation(self) -> bool:
        """Whether a repeat may be held for `confirm_call`. If not, it is refused."""
        return True
