"""Running turns: how many there may be, and how one is stopped. Nothing here depends on a connection."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from typing import Any

from ..agent import Agent
from ..events import CallFinished, CallRunning, Event
from ..execution.delegation import get_delegate
from ..tools.registry import ToolRegistry
from .error_mapping import ApiError

type TurnFunction = Callable[[RunningTurn], Coroutine[Any, Any, None]]


class RunningTurn:
    """A turn in its own task, which only `request_stop` cancels, and never during a write."""

    def __init__(self, run_turn: TurnFunction) -> None:
        self.has_started_write = False
        self._active_write_id: str | None = None
        self._is_stop_requested = False
        self.task = asyncio.create_task(run_turn(self))

    @property
    def is_writing(self) -> bool:
        return self._active_write_id is not None

    def request_stop(self) -> None:
        """Cancel the turn now, or after the result of the write in progress is recorded."""
        if not self._is_stop_requested and not self._active_write_id:
            self.task.cancel()
        self._is_stop_requested = True

    async def track_writes(self, agent: Agent, events: AsyncGenerator[Event]) -> AsyncGenerator[Event]:
        """Yield `events`, recording when a write starts and finishes."""
        async with aclosing(events):
            async for event in events:
                if isinstance(event, CallRunning) and _is_direct_write(agent.registry, event.name):
                    self._active_write_id = event.id
                    self.has_started_write = True
                elif isinstance(event, CallFinished) and event.call.id == self._active_write_id:
                    self._active_write_id = None
                    if self._is_stop_requested:
                        raise asyncio.CancelledError
                yield event


class TurnPool:
    """Starts turns, up to `max_turns` concurrently."""

    def __init__(self, max_turns: int) -> None:
        self._max_turns = max_turns
        self._tasks: set[asyncio.Task[None]] = set()

    def start_turn(self, run_turn: TurnFunction) -> RunningTurn:
        if len(self._tasks) >= self._max_turns:
            message = f"The server is at its limit of {self._max_turns} concurrent turns. Try again shortly."
            raise ApiError(429, message, "too_many_turns", {"retry-after": "1"})
        turn = RunningTurn(run_turn)
        self._tasks.add(turn.task)
        turn.task.add_done_callback(self._tasks.discard)
        return turn


def is_write_tool(agent: Agent, name: str) -> bool:
    tool = agent.registry.find_tool(name)
    return tool is not None and tool.is_write


def _is_direct_write(registry: ToolRegistry, name: str) -> bool:
    """Whether `name` is a write of `registry` or of a sub-agent. A sub-agent can be stopped between its own writes."""
    tool = registry.find_tool(name)
    if tool and tool.is_write and not get_delegate(tool):
        return True
    delegates = filter(None, map(get_delegate, registry.tools))
    return any(_is_direct_write(delegate.registry, name) for delegate in delegates)
