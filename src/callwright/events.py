"""What `stream` and `astream` yield. `Finished` is always last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

lazy from pydantic_core import from_json

from .results import CallRecord, Result


@dataclass(slots=True)
class TextDelta:
    """The next piece of prose for the user. It never holds call markup."""

    text: str


@dataclass(slots=True)
class RefusalDelta(TextDelta):
    """Prose that the provider marked as a refusal."""


@dataclass(slots=True)
class ReasoningDelta:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(slots=True)
class CallStarted:
    """The model began to write a call. `parent_id` is the call of the sub-agent or tool that makes it."""

    id: str
    name: str
    parent_id: str | None = None


@dataclass
class ArgumentsDelta:
    """The next piece of a call's arguments. Nothing in it has been checked yet."""

    __slots__ = ("_count", "_pieces", "id", "text")

    id: str
    text: str

    def __init__(self, id: str, text: str, pieces: Sequence[str] = (), count: int = 0) -> None:
        # The pieces so far are no field, or a serialiser would send them all again with each delta.
        self.id = id
        self.text = text
        self._pieces = pieces
        self._count = count

    @property
    def partial(self) -> dict[str, Any]:
        """The arguments so far. They are parsed on each access, so a long call costs nothing unasked."""
        try:
            value = from_json("".join(self._pieces[: self._count]), allow_partial="trailing-strings")
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}


@dataclass(slots=True)
class CallRecovered:
    """A call leaked into the text in some dialect, and was read from there."""

    id: str
    name: str
    dialect: str


@dataclass(slots=True)
class CallRunning:
    """A checked call is about to run. A write waits until the stream is read past this event."""

    id: str
    name: str
    arguments: dict[str, Any]
    parent_id: str | None = None


@dataclass(slots=True)
class CallProgress:
    """A running tool called `ctx.report_progress`. `fraction` is from 0 to 1, or None."""

    id: str
    message: str
    fraction: float | None = None


@dataclass(slots=True)
class CallFinished:
    """A call has its outcome, whether or not it ran: see `call.status`."""

    call: CallRecord


@dataclass(slots=True)
class RequestSent:
    """A request went to `model`. Only `on_event` gets this, since `body` holds the instructions."""

    model: str
    body: dict[str, Any]


@dataclass(slots=True)
class HistoryTrimmed:
    """The next request leaves out `message_count` messages, to fit the model's window."""

    message_count: int


@dataclass(slots=True)
class Retrying:
    """The model is being asked again. Drop the text and unfinished calls of its last reply."""

    reason: str
    delay: float = 0.0


@dataclass(slots=True)
class Finished:
    """The run is over."""

    result: Result


Event = (
    TextDelta
    | ReasoningDelta
    | CallStarted
    | ArgumentsDelta
    | CallRecovered
    | CallRunning
    | CallProgress
    | CallFinished
    | RequestSent
    | HistoryTrimmed
    | Retrying
    | Finished
)
