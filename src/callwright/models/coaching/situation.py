"""A history, reread as what a single-turn model can follow: requests, and the calls that answered them."""

import json
from dataclasses import dataclass, field
from typing import Any

from ...dialects import neutralise
from ...messages import Call, Message
from ...serialization.arguments import parse_arguments
from ...serialization.json_schema import iter_scalars
from ..types import ModelRequest

_RAN = ("ok", "repeated", None)  # an imported history has no statuses
_NOT_TRIED = ("refused", "skipped")
_HELD_RESULT = Message("tool", "Not run, because an earlier call may already have done it.", status="error")


@dataclass(frozen=True, slots=True)
class Outcome:
    call: Call
    result: Message

    @property
    def ran(self) -> bool:
        return self.result.status in _RAN

    @property
    def tried(self) -> bool:
        return self.result.status not in _NOT_TRIED

    @property
    def arguments(self) -> dict[str, Any]:
        return parse_arguments(self.call.arguments)[0]

    @property
    def values(self) -> list[Any]:
        """What the result says beyond repeating the arguments: its JSON's values, or else its text."""
        try:
            found = list(iter_scalars(json.loads(self.result.text, parse_float=str)))
        except ValueError, RecursionError:
            found = [self.result.text.strip()]
        given = list(iter_scalars(self.arguments))
        return [value for value in found if value not in given or len(found) == 1]

    @property
    def fact(self) -> str:
        written = ", ".join(f"{key}={json.dumps(v, ensure_ascii=False)}" for key, v in self.arguments.items())
        verb = "returned" if self.ran else "failed"
        return neutralise(f"{self.call.name}({written}) {verb}: {self.result.text}")


@dataclass(slots=True)
class Exchange:
    """One user turn. Its texts are safe to put in a prompt."""

    said: str
    outcomes: list[Outcome] = field(default_factory=list)
    answer: str = ""
    corrected: bool = False  # the runtime turned an answer down
    has_held_call: bool = False

    def add_result(self, call: Call, result: Message) -> None:
        """A held result tells the model how to confirm the call, so its text never reaches a prompt."""
        if not (result.state or {}).get("held"):
            self.outcomes.append(Outcome(call, result))
            return
        self.has_held_call = True
        held = Outcome(call, _HELD_RESULT)
        if not any(each.call.name == call.name and each.arguments == held.arguments for each in self.outcomes):
            self.outcomes.append(held)

    @property
    def tried(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.tried]

    @property
    def latest(self) -> list[Outcome]:
        """The calls to the tool that was tried last. Those before it were steps on the way."""
        tried = self.tried
        return [outcome for outcome in tried if outcome.call.name == tried[-1].call.name]


@dataclass(slots=True)
class Situation:
    instructions: str
    earlier: list[Exchange]
    now: Exchange

    @property
    def last_with_calls(self) -> Exchange | None:
        return next((each for each in reversed(self.earlier) if each.tried), None)

    @property
    def open_request(self) -> str:
        """The latest message, after those before it that led to no call: it may complete one of them."""
        said = [self.now.said]
        for exchange in reversed(self.earlier):
            if exchange.tried or not exchange.answer.rstrip().endswith("?"):
                break
            said.insert(0, exchange.said)
        return "\n".join(said)


def read_situation(request: ModelRequest) -> Situation:
    instructions, exchanges, calls = [request.instructions], [Exchange("")], dict[str, Call]()
    for message in request.messages:
        if message.role == "system":
            instructions.append(message.text)
        elif message.starts_turn:
            exchanges.append(Exchange(neutralise(message.text)))
        elif message.role == "user":
            exchanges[-1].corrected = True
        elif message.calls:
            calls.update((call.id, call) for call in message.calls)
        elif message.role == "tool":
            call = calls[message.call_id]
            if call.name != request.confirmation_tool:  # another model's call, before a fallback
                exchanges[-1].add_result(call, message)
        elif message.status is None:
            exchanges[-1].answer = neutralise(message.text)
    now = exchanges.pop()
    earlier = [exchange for exchange in exchanges if exchange.said]
    return Situation(neutralise("\n\n".join(filter(None, instructions))), earlier, now)
