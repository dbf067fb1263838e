"""Converts a stored conversation to the JSON that the page renders."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...agent import Agent
from ...execution.confirmation import find_held_call, get_confirmation_spec
from ...files import File
from ...grounding import Figure, Sources
from ...messages import Call, Message
from .markdown import MAX_MARKDOWN_LENGTH, render_markdown

type Item = dict[str, Any]

_MAX_TRACED_MESSAGES = 200  # tracing the figures of one message takes a pass over the history
_MAX_RESULT_LENGTH = 20_000


@dataclass(frozen=True, slots=True)
class Interruption:
    """How a turn ended early, with the text that it had streamed. Neither is in the store."""

    message_count: int  # of the stored history at that time
    text: str
    error: dict[str, Any] | None  # None if the user stopped it


class ConversationView:
    """An exported conversation without its runtime messages, rejected answers and provider state."""

    def __init__(
        self, agent: Agent, instructions: str, exported: dict[str, Any], interruptions: Sequence[Interruption]
    ) -> None:
        self._agent = agent
        self._instructions = instructions
        self._exported = exported
        self._messages: list[Message] = exported["messages"]
        self._details: list[dict[str, Any]] = exported["details"]
        self._interruptions = interruptions
        self._outcomes = self._collect_outcomes()

    def build_items(self, message_count: int) -> list[Item]:
        """Return the items of the first `message_count` messages."""
        texts_by_count = {entry.message_count: entry.text for entry in self._interruptions if entry.text}
        items: list[Item] = []
        for index in range(min(message_count, len(self._messages))):
            items += self._iter_items(index)
            if index + 1 in texts_by_count:
                items.append(self._build_answer(texts_by_count[index + 1], index + 1, "interrupted"))
        return items

    def build_state(self) -> dict[str, Any]:
        """Return the whole conversation, with how its last turn ended."""
        message_count = len(self._messages)
        answered_call_ids = {message.call_id for message in self._messages}
        is_paused = any(pending["call_id"] not in answered_call_ids for pending in self._exported["pending"])
        has_ended = not self._details or (self._details[-1]["stop_reason"] and not self._details[-1]["branch"])
        items = self.build_items(message_count)
        state: dict[str, Any] = {"items": items, "unfinished": not has_ended and not is_paused}
        if self._interruptions and self._interruptions[-1].message_count == message_count:
            error = self._interruptions[-1].error
            state |= {"stopped": error is None, "failure": error}
            for item in items:
                if item.get("status") == "waiting":  # the turn is known to have ended, so the call is not running
                    item["status"] = "unstarted"
        return state

    def _iter_items(self, index: int) -> Iterator[Item]:
        message = self._messages[index]
        details = self._details[index]
        if message.is_prompt and not details["branch"]:
            yield build_prompt_item(message.text, message.files, details["key"]) | {"position": index}
        elif message.starts_turn and message.state and not details["branch"]:  # a later decision on a call
            yield {"kind": "outcome", "id": message.call_id, "name": message.state["name"], "status": message.outcome}
        elif message.role == "assistant" and message.status is None:
            if message.text and not details["branch"]:
                yield self._build_answer(message.text, index, details["stop_reason"])
            for call in message.calls:
                fields = self._describe_call(call, index) | self._outcomes.get(call.id, {})
                yield build_call_item(fields | {"parent_id": details["branch"]})

    def _build_answer(self, text: str, index: int, ending: str | None) -> Item:
        blocks = render_markdown(text, self._trace_figures(text, index))
        return {"kind": "answer", "text": text, "blocks": blocks, "ending": ending}

    def _trace_figures(self, text: str, index: int) -> list[Figure]:
        if index < len(self._messages) - _MAX_TRACED_MESSAGES or len(text) > MAX_MARKDOWN_LENGTH:
            return []
        history = zip(self._messages[:index], self._details, strict=False)
        messages = [message for message, details in history if not details["branch"]]
        return Sources(self._instructions, messages).trace(text)

    def _describe_call(self, call: Call, index: int) -> dict[str, Any]:
        registry = self._agent.registry
        target = call
        if call.name == get_confirmation_spec(registry).name:
            target = find_held_call(self._messages[:index], json.loads(call.arguments).get("call_id")) or call
        name, arguments = registry.resolve_call(target.name, json.loads(target.arguments))
        tool = registry.find_tool(name)
        if tool:
            name = tool.name
        return {"status": "waiting", "id": call.id, "name": name, "arguments": arguments, "repaired": call.repaired}

    def _collect_outcomes(self) -> dict[str, dict[str, Any]]:
        """Return the status fields of each call, by call id."""
        outcomes: dict[str, dict[str, Any]] = {call_id: {"status": "unknown"} for call_id in self._exported["unknown"]}
        for message, details in zip(self._messages, self._details, strict=True):
            if message.call_id and message.outcome != "pending":
                outcomes[message.call_id] = _describe_outcome(message) | {"seconds": details["seconds"]}
        for pending in self._exported["pending"]:  # it has the validated arguments, not the model's raw ones
            fields = {name: pending[name] for name in ("name", "arguments", "reason", "approver", "external")}
            outcomes[pending["call_id"]] = fields | {"status": "pending", "approval": pending["id"]}
        return outcomes


def _describe_outcome(message: Message) -> dict[str, Any]:
    """`message` is a call's result, or the note that reports a later decision on it."""
    state = message.state or {}
    outcome = {"status": message.outcome or "ok", "content": state.get("result", message.text)}
    if "arguments" in state:
        outcome["arguments"] = state["arguments"]  # as they ran, after an approver's edits
    return outcome


def build_prompt_item(text: str, files: Sequence[File], request_key: str | None) -> Item:
    file_items = [{"name": file.name, "is_image": file.is_image} for file in files]
    return {"kind": "user", "text": text, "files": file_items, "request_key": request_key}


def build_call_item(fields: dict[str, Any]) -> Item:
    item = {"kind": "call", **fields, "arguments": encode_arguments(fields["arguments"])}
    if len(item.get("content", "")) > _MAX_RESULT_LENGTH:
        item["content"] = item["content"][:_MAX_RESULT_LENGTH] + "…"
    return item


def encode_arguments(arguments: dict[str, Any]) -> list[tuple[str, str]]:
    """Return each name with its value as JSON text, because JavaScript would round a large integer."""
    return [(name, json.dumps(value, ensure_ascii=False)) for name, value in arguments.items()]
