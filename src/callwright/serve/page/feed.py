"""The replayable events of one running turn."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...events import CallFinished, CallProgress, CallRunning, CallStarted, Event, HistoryTrimmed, Retrying, TextDelta
from ...messages import Message
from .markdown import MAX_MARKDOWN_LENGTH, MarkdownStream, Node
from .view import Item, build_call_item

MAX_FEED_EVENTS = 2000
_MAX_PROGRESS_LENGTH = 500


@dataclass(slots=True)
class _Reply:
    """What the model has written since the last result. A retry withdraws it."""

    event_keys: set[str] = field(default_factory=set)
    call_ids: set[str] = field(default_factory=set)
    text_pieces: list[str] = field(default_factory=list)
    text_length: int = 0
    is_superseded: bool = False  # its stream broke, and it stays visible until the retry has output


class TurnFeed:
    """A compacted log: it keeps the latest event of each card or run of text, up to MAX_FEED_EVENTS.

    So a reader that starts late or reads slowly gets the current state, and never delays the turn.
    """

    def __init__(self) -> None:
        self.version = 0
        self._events: dict[str, tuple[int, Item]] = {}  # by key, in display order, each with its version
        self._changed = asyncio.Event()
        self._reply = _Reply()
        self._markdown: MarkdownStream | None = None
        self._key_numbers = itertools.count()
        self._text_key = ""
        self._has_status = False

    def get_unstored_text(self, messages: Sequence[Message]) -> str:
        """Return the text of the last reply, unless that reply is among the turn's stored `messages`."""
        stored_call_ids = {call.id for message in messages for call in message.calls}
        if stored_call_ids & self._reply.call_ids or (messages and messages[-1].role == "assistant"):
            return ""
        return "".join(self._reply.text_pieces)

    def publish_item(self, key: str, item: Item) -> None:
        self.version += 1
        self._events[key] = (self.version, item | {"key": key})
        if len(self._events) > MAX_FEED_EVENTS:
            del self._events[next(iter(self._events))]
        self.wake_readers()

    def publish_status(self, status: str) -> None:
        """Publish what the turn is waiting for, until the model's next output."""
        self._has_status = bool(status)
        self.publish_item("status", {"kind": "status", "status": status})

    def read_events(self, version: int) -> list[Item]:
        """Return the events that changed after `version`. Text is rendered here, so an unread turn costs little."""
        if self._markdown and self._markdown.should_render:
            self._publish_text(self._markdown, is_final=False)
        return [item for item_version, item in self._events.values() if item_version > version]

    def get_change_event(self) -> asyncio.Event:
        """Return the event that the next change sets."""
        if self._changed.is_set():
            self._changed = asyncio.Event()
        return self._changed

    def wake_readers(self) -> None:
        self._changed.set()

    def apply_event(self, event: Event) -> None:
        match event:
            case TextDelta(text):
                self._start_output()
                self._append_text(text)
            case CallStarted(call_id, name, parent_id=parent_id):
                self._start_output()
                self._reply.call_ids.add(call_id)
                self._reply.event_keys.add(f"call-{call_id}")
                self._publish_call(
                    {"id": call_id, "name": name, "arguments": {}, "status": "writing", "parent_id": parent_id}
                )
            case CallRunning(call_id, name, arguments):
                self._publish_call({"id": call_id, "name": name, "arguments": arguments, "status": "running"})
            case CallProgress():
                self._publish_progress(event)
            case CallFinished(record):
                self._publish_call(record.to_dict())
                self._reply = _Reply()
            case Retrying(delay=delay) if delay:
                self._reply.is_superseded = True
                self.publish_status("retrying")
            case Retrying():
                self._withdraw_reply()
            case HistoryTrimmed():
                self.publish_item("trimmed", {"kind": "trimmed"})

    def end_text(self) -> None:
        """Render the rest of the text. Later text starts a new block."""
        if self._markdown:
            self._publish_text(self._markdown, is_final=True)
            self._markdown = None

    def _start_output(self) -> None:
        if self._reply.is_superseded:
            self._withdraw_reply()
        if self._has_status:
            self.publish_status("")

    def _withdraw_reply(self) -> None:
        for key in self._reply.event_keys:
            self.publish_item(key, {"kind": "removed"})
        self._reply = _Reply()
        self._markdown = None

    def _append_text(self, text: str) -> None:
        reply = self._reply
        text = text[: MAX_MARKDOWN_LENGTH - reply.text_length]  # the rest is shown once it is stored
        reply.text_pieces += filter(None, [text])
        reply.text_length += len(text)
        if not self._markdown:
            self._markdown = MarkdownStream()
            self._text_key = self._create_text_key()
        self._markdown.append_text(text)
        self.wake_readers()

    def _create_text_key(self) -> str:
        return f"text-{next(self._key_numbers)}"

    def _publish_text(self, markdown: MarkdownStream, *, is_final: bool) -> None:
        completed_blocks, open_blocks = markdown.render_blocks(is_final=is_final)
        if completed_blocks:
            self._publish_blocks(completed_blocks)
            self._text_key = self._create_text_key()
        if open_blocks:
            self._publish_blocks(open_blocks)

    def _publish_blocks(self, blocks: list[Node]) -> None:
        self._reply.event_keys.add(self._text_key)
        self.publish_item(self._text_key, {"kind": "text", "blocks": blocks})

    def _publish_call(self, fields: dict[str, Any]) -> None:
        key = f"call-{fields['id']}"
        _, previous = self._events.get(key, (0, {"kind": "removed"}))
        if previous["kind"] == "removed":  # a new card, which follows the text so far
            self._events.pop(key, None)
            self.end_text()
        self.publish_item(key, build_call_item({"parent_id": previous.get("parent_id")} | fields))

    def _publish_progress(self, event: CallProgress) -> None:
        key = f"call-{event.id}"
        _, item = self._events.get(key, (0, {}))
        if item.get("status") == "running":
            progress = {"message": event.message[:_MAX_PROGRESS_LENGTH], "fraction": event.fraction}
            self.publish_item(key, item | {"progress": progress})
