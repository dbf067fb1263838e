"""History as plain, provider-neutral data.

A `Message` is a read-only dict in OpenAI's chat shape plus a few keys of ours, so `json.dumps` saves a
history and `history=` takes it back. Being read-only is what lets each protocol encode it once.
"""

import functools
import hashlib
import json
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, get_args

from .content_parts import parse_content, parse_saved_file
from .files import File

Role = Literal["system", "user", "assistant", "tool"]

Status = Literal[
    "ok",  # the tool ran and returned
    "error",  # it raised ToolError, or a read failed: nothing happened
    "unknown",  # a write failed in any other way, and may have happened
    "refused",  # unreadable, invalid, unsourced or blocked: not run
    "repeated",  # an equal write already ran in this turn: held for confirmation, or refused
    "skipped",  # an earlier write failed, or the run ended first: not run
    "denied",  # approval was withheld: not run
    "pending",  # waiting for approval, or for the client's result
    "proposed",  # valid, and returned by propose() without running
    "note",  # on a user message: the runtime wrote it, not the user
]

_STATUSES = get_args(Status)
_ROLE_ALIASES = frozendict(developer="system", function="tool")
_KNOWN_KEYS = {"role", "content", "parts", "refusal", "files", "tool_calls", "function_call", "tool_call_id", "name"}
_KNOWN_KEYS |= {"tool_name", "status", "state", "annotations", "reasoning", "reasoning_content", "reasoning_details"}
_KNOWN_KEYS |= {"thinking", "thinking_blocks"}
_METADATA_KEYS = {"id", "type", "model", "metadata", "timestamp", "created_at"}
_NO_BUDGETS: Mapping[str, int] = frozendict()
UNKNOWN_OUTCOME_MESSAGE = (
    "Error: the call did not finish and its outcome is unknown: it may or may not have happened. "
    "Do not call it again. Tell the user that it needs to be checked."
)


@dataclass(frozen=True, slots=True, eq=False)
class ToolSpec:
    """What a model is shown of a tool. `name` is safe for every provider."""

    name: str
    description: str
    parameters: dict[str, Any]
    is_write: bool = True
    is_declared_write: bool = False  # the tool's options say so; it is not a write only by default
    sourced_parameters: Sequence[str] = ()
    memo: dict[Any, Any] = field(default_factory=dict, repr=False, init=False)


@dataclass(frozen=True, slots=True)
class Call:
    """A call as a model wrote it. `arguments` is always the text of a valid JSON object."""

    id: str
    name: str
    arguments: str = "{}"
    fault: str | None = None  # why it must not run, worded for the model
    repaired: bool = False
    state: dict[str, Any] | None = None  # the provider's opaque fields on this call


class Message(dict[str, Any]):
    """One entry of a history. The properties read the dict's items, which are all that is saved.

    Attributes:
        memo: Values derived from the message, such as its encodings. Clearing it changes no behaviour.
        idempotency_seed: On a turn's first message, what the turn's `ctx.key` values derive from, without a store.
        byte_budgets: On a history's first message, the request size that fitted after an overflow, by model name.
        stateless_protocols: The protocols whose server rejected this message's `state`.
    """

    __slots__ = ("_calls", "byte_budgets", "idempotency_seed", "memo", "stateless_protocols")

    def __init__(
        self,
        role: Role,
        text: str = "",
        *,
        calls: Sequence[Call] = (),
        files: Sequence[File] = (),
        call_id: str = "",
        name: str = "",
        status: Status | None = None,
        state: dict[str, Any] | None = None,
    ) -> None:
        items: dict[str, Any] = {"role": role, "content": text}
        if calls:
            items["tool_calls"] = list(map(_serialize_call, calls))
        if files:
            items["files"] = [file.to_dict() for file in files]
        if call_id:
            items["tool_call_id"] = call_id
        if name:
            items["name"] = name
        if status:
            items["status"] = status
        if state:
            items["state"] = state
        # `dataclasses.asdict`, and so FastAPI, copies any dict subclass by passing its items to the constructor.
        dict.__init__(self, items if isinstance(role, str) else role)
        self._calls = tuple(calls or map(_parse_call, self.get("tool_calls", ())))
        self.memo: dict[Any, Any] = {}
        self.idempotency_seed = ""
        self.byte_budgets: Mapping[str, int] = _NO_BUDGETS
        self.stateless_protocols: tuple[str, ...] = ()

    @property
    def role(self) -> Role:
        return self["role"]  # type: ignore[no-any-return]

    @property
    def text(self) -> str:
        return self["content"]  # type: ignore[no-any-return]

    @property
    def calls(self) -> tuple[Call, ...]:
        return self._calls

    @property
    def files(self) -> tuple[File, ...]:
        """The images and PDFs that follow the text of a prompt, a result or a note."""
        return tuple(map(File.from_dict, self["files"])) if "files" in self else ()

    @property
    def call_id(self) -> str:
        """On a result, the id of its call."""
        return self.get("tool_call_id", "")  # type: ignore[no-any-return]

    @property
    def name(self) -> str:
        """On a result, the name that its call used."""
        return self.get("name", "")  # type: ignore[no-any-return]

    @property
    def status(self) -> Status | None:
        return self.get("status")

    @property
    def state(self) -> dict[str, Any] | None:
        """On a reply, each protocol's opaque data under the protocol's name. On a result, the runtime's own."""
        return self.get("state")

    @property
    def outcome(self) -> Status | None:
        """The status of call `call_id`, on its result or on the note that reports a later decision."""
        if self.status == "note":
            return (self.state or {}).get("outcome")
        return self.status

    @property
    def is_prompt(self) -> bool:
        """Whether the user wrote it."""
        return self["role"] == "user" and self.get("status") != "note"

    @property
    def starts_turn(self) -> bool:
        """Whether it is a prompt, or the note that reports a later decision on a call."""
        return self["role"] == "user" and (self.get("status") != "note" or "tool_call_id" in self)

    def with_calls(self, calls: Sequence[Call]) -> Message:
        return Message(self.role, self.text, calls=calls, files=self.files, status=self.status, state=self.state)

    def _reject_mutation(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("A Message is read-only. Put a changed copy in the history: {**message, ...}")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _reject_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_message, (dict(self),)


def find_turn_start(messages: Sequence[Message]) -> int:
    """Return the index of the last turn's first message, or 0 if no message starts a turn."""
    return next((index for index in reversed(range(len(messages))) if messages[index].starts_turn), 0)


def create_runtime_message(text: str) -> Message:
    """Create a note from the runtime to the model. It starts no turn and is never a source."""
    return Message("user", text, status="note")


def generate_call_id() -> str:
    """Nine letters and digits: the form that every provider accepts."""
    return "c" + secrets.token_hex(4)


def normalize_call_id(call_id: str) -> str:
    """An id in that form. The same id always gives the same one, so cached prefixes hold."""
    if re.fullmatch(r"[a-zA-Z0-9]{9}", call_id):
        return call_id
    return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:9]


@functools.lru_cache(maxsize=4096)
def sanitize_tool_name(name: str) -> str:
    """The nearest tool name that every provider accepts."""
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    return (name if re.match(r"[a-zA-Z_]", name) else f"_{name}")[:64]


def format_tool_call(call: Call) -> dict[str, Any]:
    """Return `call` as OpenAI's tool-call object."""
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _serialize_call(call: Call) -> dict[str, Any]:
    data = format_tool_call(call)
    if call.fault:
        data["fault"] = call.fault
    if call.repaired:
        data["repaired"] = True
    if call.state:
        data["state"] = call.state
    return data


def dump_sdk_object(item: Any) -> Any:
    """Return `item` as plain data: a hand-written loop's history usually holds the openai SDK's objects."""
    return item.model_dump() if hasattr(item, "model_dump") else item


def parse_message(data: Mapping[str, Any]) -> Message:
    """Read one saved message of ours, or one in OpenAI's chat format. Raises ValueError rather than drop content."""
    role: Any = _ROLE_ALIASES.get(data["role"], data["role"])
    if role not in get_args(Role):
        raise ValueError(f"the role {role!r} is not system, user, assistant or tool")
    text, files = parse_content(_get_content(data, role))
    files += map(parse_saved_file, data.get("files") or ())
    calls = data.get("tool_calls") or ()
    if not calls and data.get("function_call"):
        calls = [{"function": data["function_call"]}]
    if not data.keys() <= _KNOWN_KEYS:
        _reject_unread_content(data, is_empty=not (text or files or calls))
    if files and role in ("system", "assistant"):
        raise ValueError(f"a message with the role {role!r} cannot hold a file")
    status = data.get("status")
    if status not in _STATUSES:  # an application's own key, or lost in an export to OpenAI's format
        status = "unknown" if role == "tool" and text == UNKNOWN_OUTCOME_MESSAGE else None
    return Message(
        role,
        text,
        calls=list(map(_parse_call, calls)) if role == "assistant" else (),
        files=files,
        call_id=str(data.get("tool_call_id") or ""),
        name=str(data.get("name") or data.get("tool_name") or "") if role == "tool" else "",
        status=status,
        state=_get_state(data),
    )


def _get_content(data: Mapping[str, Any], role: Role) -> Any:
    content = data.get("content")
    is_parts = isinstance(content, list) and any(isinstance(part, Mapping) and "type" in part for part in content)
    if role == "tool" and not (is_parts or isinstance(content, str | None)):
        return json.dumps(content, ensure_ascii=False)  # a result that was never serialized, such as 0 or a dict
    return data.get("parts") or content or data.get("refusal") or ""


def _reject_unread_content(data: Mapping[str, Any], *, is_empty: bool) -> None:
    """An application may add keys of its own, but not ones that look like the message's content or calls."""
    for key, value in data.items():
        if key in _KNOWN_KEYS or not value:
            continue
        has_parts = isinstance(value, list) and (key == "images" or isinstance(value[0], Mapping))
        if has_parts or (is_empty and key not in _METADATA_KEYS and isinstance(value, str | list | Mapping)):
            raise ValueError(f"its {key!r} would be lost. Move that into 'content' or 'tool_calls', or remove it")


def _get_state(data: Mapping[str, Any]) -> dict[str, Any] | None:
    state = data.get("state")
    if isinstance(state, dict):
        return state
    round_trip_fields = {key: data[key] for key in ("reasoning_content", "reasoning_details") if data.get(key)}
    return {"chat": round_trip_fields} if round_trip_fields else None


def _parse_call(data: Any) -> Call:
    data = dump_sdk_object(data)
    arguments = data["function"].get("arguments") or "{}"
    try:
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        value = None
    if not isinstance(value, dict):
        arguments = "{}"  # servers refuse a history that holds broken arguments
    return Call(
        str(data.get("id") or ""),
        str(data["function"]["name"]),
        arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False),
        data.get("fault"),
        bool(data.get("repaired")),
        data.get("state") or ({"extra_content": data["extra_content"]} if data.get("extra_content") else None),
    )
