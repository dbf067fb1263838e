"""What a run gives back."""

from collections.abc import Callable
from dataclasses import InitVar, asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal
lazy import html

from .files import File
from .messages import Message, Status
from .usage import Usage

_MAX_CELL_LENGTH = 200

StopReason = Literal[
    "answer",
    "length",  # the model's output limit cut the answer short
    "refusal",  # the model declined, and `text` says so
    "step_limit",  # `max_steps` was hit, and `text` was written with tools off
    "pending",  # paused for an approval
    "proposed",  # propose() has calls
    "error",  # the record carried by an exception
]


@dataclass(slots=True)
class CallRecord:
    """One call and what became of it. `name` is the tool's name as it was defined."""

    id: str
    name: str
    arguments: dict[str, Any]
    status: Status = "proposed"
    result: Any = None  # what the tool returned
    content: str = ""  # what the model was told
    exception: BaseException | None = field(default=None, repr=False)  # its text may hold a secret
    seconds: float = 0.0
    repaired: bool = False  # it was damaged or written as text, and had exactly one reading
    reason: str = ""  # why the runtime wants approval for it, if the tool does not itself require that
    decided_by: str | None = None  # who approved or denied it
    parent_id: str | None = None  # the call of the sub-agent or tool that made it
    files: tuple[File, ...] = field(default=(), repr=False)  # the images and PDFs in its result

    def to_dict(self) -> dict[str, Any]:
        """The fields that JSON can hold."""
        fields = ("id", "name", "arguments", "status", "content", "seconds", "repaired")
        optional_fields = [name for name in ("reason", "decided_by", "parent_id") if getattr(self, name)]
        return {name: getattr(self, name) for name in (*fields, *optional_fields)}


@dataclass(frozen=True, slots=True)
class Pending:
    """A call that waits for `approve(id)` or `deny(id)`, or if it is `external` for `submit_result(id, value)`."""

    id: str
    call_id: str
    name: str
    arguments: dict[str, Any]
    reason: str = ""  # why the runtime asks, if the tool does not itself require approval
    approver: str | None = None  # the role that must decide
    external: bool = False
    conversation_id: str = ""
    owner: str = ""


@dataclass(frozen=True, slots=True)
class Approved:
    """The decision that lets a call run, with `arguments` in place of the model's if they are given."""

    arguments: dict[str, Any] | None = None
    by: str | None = None
    role: str | None = None


@dataclass(frozen=True, slots=True)
class Denied:
    """The decision that stops a call. The model reads `reason`."""

    reason: str = ""
    by: str | None = None
    role: str | None = None


@dataclass(frozen=True, slots=True)
class Submitted:
    """The outcome of a call that the client ran, as the model will read it."""

    content: str
    files: tuple[File, ...] = ()
    is_error: bool = False


type Decision = Approved | Denied | Submitted


@dataclass
class Result[Output = Any]:
    """One turn: the answer, its calls, and the whole history to pass as `history=` next time."""

    text: str
    output: Output
    calls: list[CallRecord]
    messages: list[Message] = field(repr=False)
    usage: Usage
    stop_reason: StopReason
    pending: list[Pending]
    content_filter: list[dict[str, Any]]  # the provider's filter verdicts, as it sent them
    # Not a field, so that serialisers leave it out.
    _find_unsourced: InitVar[Callable[[], list[str]]] = list

    def __post_init__(self, _find_unsourced: Callable[[], list[str]]) -> None:
        vars(self)["_find_unsourced"] = _find_unsourced

    @cached_property
    def unsourced(self) -> list[str]:
        """Each figure in the answer that no tool result, user message or instruction supports."""
        found: list[str] = vars(self)["_find_unsourced"]()
        return found

    def to_dict(self) -> dict[str, Any]:
        """The fields that JSON can hold."""
        return {
            "text": self.text,
            "stop_reason": self.stop_reason,
            "calls": [call.to_dict() for call in self.calls],
            "pending": [asdict(pending) for pending in self.pending],
            "unsourced": self.unsourced,
            "usage": asdict(self.usage),
            "messages": self.messages,
        }

    def _repr_html_(self) -> str:
        """Jupyter's view: the answer, and a table of the calls."""
        rows = [_format_row("th", "Call", "Arguments", "Status", "Result")]
        rows += [_format_row("td", call.name, call.arguments, call.status, call.content) for call in self.calls]
        table = f"<table>{''.join(rows)}</table>" if self.calls else ""
        answer = html.escape(self.text or f"({self.stop_reason})")
        # These classes keep Jupyter from reading the text between two dollar amounts as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p style="white-space:pre-wrap">{answer}</p>{table}</div>'


def _format_row(tag: str, *values: object) -> str:
    texts = [text if len(text) <= _MAX_CELL_LENGTH else f"{text[:_MAX_CELL_LENGTH]}…" for text in map(str, values)]
    return f"<tr>{''.join(f'<{tag} style=text-align:left>{html.escape(text)}</{tag}>' for text in texts)}</tr>"
