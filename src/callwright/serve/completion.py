"""A client's request and its reply, independent of the wire protocol."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from ..agent import Agent
from ..events import CallFinished, Event, Finished, Retrying, TextDelta
from ..messages import Call, Message
from ..results import Result
from .error_mapping import ErrorEncoder


class ResponseEncoder(ErrorEncoder, ABC):
    """Encodes the reply to one request in the client's protocol."""

    has_refusal_field = True  # if not, a refusal is sent as ordinary text

    @abstractmethod
    def encode_response(self, result: Result, calls: Sequence[Call]) -> dict[str, Any]:
        """Return the body of a non-streamed response."""

    @abstractmethod
    def encode_text_delta(self, text: str) -> str:
        """Return the server-sent events for a piece of text."""

    @abstractmethod
    def encode_stream_end(self, result: Result, calls: Sequence[Call]) -> str:
        """Return the final server-sent events. Calls come last and complete, because they are validated first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CompletionRequest:
    history: list[Message]
    settings: dict[str, Any]
    declares_tools: bool  # true even if `tool_choice` excludes all of them from `tools`
    tools: list[dict[str, Any]]
    tool_choice: str | None
    parallel_tool_calls: bool | None
    has_call_ids: bool = True  # false for legacy `functions`, which also allow only one call in a reply
    is_streamed: bool


def is_call_required(tool_choice: object) -> bool:
    return tool_choice not in (None, "auto", "none")


def may_retract_text(agent: Agent, tool_choice: str | None) -> bool:
    """Return whether a turn may reject text that the model has written, and request another answer."""
    return bool(agent.grounded or agent.output or agent.validate_answer or is_call_required(tool_choice))


def get_refusal_text(result: Result) -> str:
    """Return a non-empty text, because clients detect a refusal by it and a provider may send none."""
    return result.text or "The model declined to answer."


class ReplyWriter:
    """Converts a turn's events and result to the output for one client."""

    result: Result  # set when `stream_text` ends

    def __init__(self, encoder: ResponseEncoder, *, is_streamed: bool) -> None:
        self._encoder = encoder
        self._is_streamed = is_streamed
        self._sent_texts: list[str] = []
        self._needs_separator = False  # the next text starts a new model reply

    @property
    def sent_text(self) -> str:
        return "".join(self._sent_texts)

    async def stream_text(self, events: AsyncGenerator[Event], *, may_retract: bool) -> AsyncGenerator[str]:
        """Yield encoded text deltas, unless the turn `may_retract` its text, which a stream cannot express."""
        is_incremental = self._is_streamed and not may_retract
        async with aclosing(events):
            async for event in events:
                if type(event) is TextDelta and is_incremental:
                    yield self._write_text(event.text)
                elif isinstance(event, CallFinished | Retrying) and self._sent_texts:
                    self._needs_separator = True
                elif isinstance(event, Finished):
                    self.result = event.result

    def finish_reply(self, result: Result, calls: Sequence[Call] = ()) -> str | dict[str, Any]:
        """Return the rest of the stream, or the whole body if the reply is not streamed."""
        if not self._is_streamed:
            return self._encoder.encode_response(result, calls)
        unsent_events = ""
        is_separate_refusal = result.stop_reason == "refusal" and self._encoder.has_refusal_field
        if not is_separate_refusal and result.text.strip() not in self.sent_text:
            unsent_events = self._write_text(result.text)
        return unsent_events + self._encoder.encode_stream_end(result, calls)

    def _write_text(self, text: str) -> str:
        if self._needs_separator:
            text = f"\n\n{text}"
            self._needs_separator = False
        self._sent_texts.append(text)
        return self._encoder.encode_text_delta(text)
