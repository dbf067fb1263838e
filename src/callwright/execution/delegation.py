"""A tool whose work is another agent's turn. The runner implements it, since execution knows nothing of models."""

from abc import ABC, abstractmethod

from ..concurrency.dispatcher import Dispatcher
from ..messages import Message, parse_message
from ..results import Pending
from ..tools.registry import AnyTool, ToolRegistry
from .config import ExecutionConfig
from .state import ExecutionState
from .validation import ValidCall


class Delegate(ABC):
    """The function of such a tool. Its own calls are claimed and deduplicated, so the call to it is neither."""

    registry: ToolRegistry

    @abstractmethod
    async def run_delegated_turn(
        self, call: ValidCall, config: ExecutionConfig, dispatcher: Dispatcher, parent: ExecutionState
    ) -> str | Pending:
        """Start or resume the turn. Return its answer, or the request at which it paused."""

    @abstractmethod
    def abandon_delegated_turn(
        self, call: ValidCall, config: ExecutionConfig, dispatcher: Dispatcher, parent: ExecutionState
    ) -> None:
        """Close the turn where it stands, if it had begun."""


def get_delegate(tool: AnyTool | None) -> Delegate | None:
    if tool and tool.is_delegate and isinstance(tool.function, Delegate):
        return tool.function
    return None


def read_delegated_turn(tool: AnyTool | None, result: Message) -> tuple[list[Message], ToolRegistry] | None:
    """Return the calls and results that a sub-agent's result has saved, and the tools that they were for."""
    delegate = get_delegate(tool)
    if not delegate or not result.state or not result.state.get("messages"):
        return None
    return list(map(parse_message, result.state["messages"])), delegate.registry
