"""What a tool's signature can ask of the runtime."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

# Declared, since a dataclass's `__replace__` would make the inferred variance invariant.
T_co = TypeVar("T_co", covariant=True)

SOURCED_KEYWORD = "x-sourced"  # marks a `Sourced` value in a schema, and is removed from the published one


class Sourced:
    """`Annotated[str, Sourced]`: the value must come from the conversation or from a tool's result."""

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {**handler(schema), SOURCED_KEYWORD: True}


class Runtime(Protocol):
    """What a `Context` needs from the run that it belongs to."""

    def call_nested_tool(self, parent_id: str, tool: Any, arguments: dict[str, Any]) -> Awaitable[Any]: ...
    def report_progress(self, call_id: str, message: str, fraction: float | None) -> None: ...
    def enter_resource(self, opener: Callable[[], AbstractAsyncContextManager[Any]]) -> Awaitable[Any]: ...


@dataclass(frozen=True)
class Context(Generic[T_co]):  # noqa: UP046
    """A tool parameter of this type is filled by the runtime. The model cannot see or set it."""

    data: T_co
    """What the caller passed as `context=`."""
    key: str = ""
    """The same for every retry of this call: pass it on as an idempotency key."""
    owner: str | None = None
    """The owner of the stored conversation, if there is one."""
    _runtime: Runtime = field(default=None, repr=False)  # type: ignore[assignment]
    call_id: str = ""
    """The id of the call that is running, as in its events."""
    conversation_id: str | None = None
    """The id of the stored conversation, if there is one."""
    decided_by: str | None = None
    """Who approved this call, if the approval named someone."""

    def report_progress(self, message: str, fraction: float | None = None) -> None:
        """Emit `CallProgress`, from any thread. `fraction` is from 0 to 1. The model is told nothing."""
        if self._runtime:
            self._runtime.report_progress(self.call_id, message, fraction)

    async def call(self, tool: Any, arguments: dict[str, Any]) -> Any:
        """Run a read-only `Tool` with the usual checks and events. Raises `ToolError` if it fails."""
        return await self._runtime.call_nested_tool(self.call_id, tool, arguments)

    async def resource[Resource](self, opener: Callable[[], AbstractAsyncContextManager[Resource]]) -> Resource:
        """Enter `opener()` once in this run, and leave it when the run ends."""
        resource: Resource = await self._runtime.enter_resource(opener)
        return resource
