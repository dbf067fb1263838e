"""Keeping numbers that have no source out of what a grounded run shows: its stream and its history."""

from collections.abc import Callable, Sequence

from ..events import Event, ReasoningDelta, Retrying, TextDelta
from ..messages import Message
lazy from ..grounding import Sources, StreamFilter


def find_unsourced(text: str, instructions: str, messages: Sequence[Message]) -> list[str]:
    return Sources(instructions, messages).unsourced(text)


def mask_unsourced(reply: Message, instructions: str, messages: Sequence[Message]) -> Message:
    """Return a refused answer, or the words beside a call, with each unsourced number masked."""
    pieces: list[str] = []
    position = 0
    for figure in Sources(instructions, messages).trace(reply.text):
        if not figure.sourced:
            pieces += reply.text[position : figure.start], "[?]"
            position = figure.end
    pieces.append(reply.text[position:])
    return Message("assistant", "".join(pieces), calls=reply.calls, status=reply.status, state=reply.state)


class GroundedEmitter:
    """Passes a reply's events on, but no number that has no source, and no text after one."""

    def __init__(self, emit: Callable[[Event], None], instructions: str, messages: Sequence[Message]) -> None:
        self._emit = emit
        self._sources = Sources(instructions, messages)
        self._filter = StreamFilter(self._sources)

    def emit_event(self, event: Event) -> None:
        match event:
            case TextDelta():
                self._emit_text(self._filter.feed(event.text))
            case ReasoningDelta():
                pass  # reasoning is full of draft numbers
            case Retrying():
                self._filter = StreamFilter(self._sources)
                self._emit(event)
            case _:
                self._emit(event)

    def flush_text(self) -> None:
        self._emit_text(self._filter.close())

    def _emit_text(self, text: str) -> None:
        if text:
            self._emit(TextDelta(text))
