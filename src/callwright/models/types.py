"""The types that pass between the runner and a model."""

from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ..events import Event, RequestSent
from ..messages import Call, Message, ToolSpec
from ..usage import Usage

FinishReason = Literal["stop", "length", "refusal"]
TOOL_CHOICE_MODES = ("auto", "required", "none")
OUTPUT_LIMIT_MESSAGE = "The output limit was reached before any answer. Raise max_tokens in settings."


@dataclass(slots=True)
class ModelRequest:
    instructions: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()  # the tools declared to the model
    specs_by_name: Mapping[str, ToolSpec] = field(default_factory=dict)  # every name that a call may use
    tool_choice: str | None = None  # one of TOOL_CHOICE_MODES, or a tool's name
    settings: Mapping[str, Any] = field(default_factory=dict)  # extra fields of the request body
    stream: bool = False
    output_schema: dict[str, Any] | None = None  # for a typed answer; `instructions` already includes it
    used_call_ids: Container[str] = ()
    history: Sequence[Message] = ()  # untrimmed and append-only; defaults to `messages`
    memo: dict[Any, Any] = field(default_factory=dict)  # memoisation across a run's steps; safe to clear
    verbatim: bool = False  # `messages` already contain a dialect's markup, and are sent unchanged
    cache_key: str = ""  # equal for requests that share a prefix, so that the provider routes them to one cache
    confirmation_tool: str = ""  # the name of the runtime's tool that runs a held call, if `tools` has it

    def __post_init__(self) -> None:
        self.history = self.history or self.messages


@dataclass(slots=True)
class ModelResponse:
    message: Message  # the text without markup, and the calls, whether native or parsed from text
    usage: Usage
    finish_reason: FinishReason = "stop"
    raw_text: str = ""  # the text as the model generated it
    logprobs: list[Any] = field(default_factory=list)
    content_filter: list[dict[str, Any]] = field(default_factory=list)


@dataclass(slots=True)
class StreamCallbacks:
    """Optional callbacks that are invoked while a response arrives."""

    emit: Callable[[Event], None] | None = None
    on_call_ready: Callable[[Call], None] | None = None  # a native call's arguments are complete, mid-stream
    on_retry: Callable[[], None] | None = None  # the partial response is discarded
    on_request: Callable[[RequestSent], None] | None = None  # before each HTTP attempt
    on_usage: Callable[[Usage], None] | None = None  # what a model used in a step that ends in an exception
    on_response_id: Callable[[str, str], None] | None = None  # the response's id, and the model that the server names


type SendRequest = Callable[[ModelRequest, StreamCallbacks], Awaitable[ModelResponse]]


class StepStrategy(Protocol):
    """Produces one step's response from one or more requests."""

    async def generate_response(
        self, request: ModelRequest, send_request: SendRequest, callbacks: StreamCallbacks
    ) -> ModelResponse: ...
