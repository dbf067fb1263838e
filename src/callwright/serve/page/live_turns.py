"""The turns that the page starts. Each belongs to its conversation, and no request's end stops it."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from cachetools import LRUCache

from ...agent import Agent
from ...conversation import Conversation
from ...errors import AnswerError, ContentFilterError, UnsourcedError
from ...events import CallFinished, Event, Retrying
from ..error_mapping import ApiError
from ..turns import RunningTurn, TurnPool
from .error_messages import create_page_error, map_page_error
from .feed import TurnFeed
from .view import Interruption, Item

logger = logging.getLogger("callwright")

_MAX_INTERRUPTION_CHARACTERS = 16 * 2**20  # of all conversations
_INTERRUPTION_OVERHEAD = 1000
_MAX_INTERRUPTIONS_PER_CONVERSATION = 20
_WITHDRAWING_ERRORS = (AnswerError, ContentFilterError, UnsourcedError)  # the text so far must not be shown

type _ConversationKey = tuple[str, str]


@dataclass(slots=True)
class TurnInput:
    """A turn that has not started. `message_count` is the length of the stored history that precedes it."""

    events: AsyncGenerator[Event]
    message_count: int
    request_key: str | None = None
    prompt_item: Item | None = None
    decided_call_id: str | None = None
    is_by_approver: bool = False


class LiveTurn:
    """A running turn, and the feed from which any number of tabs follow it."""

    def __init__(self, registry: LiveTurns, chat: Conversation, turn_input: TurnInput) -> None:
        self.input = turn_input
        self.feed = TurnFeed()
        self.exception: Exception | None = None
        self.page_error: ApiError | None = None
        self.decided_status: str | None = None  # the outcome of the call whose decision started this turn
        self._registry = registry
        self._chat = chat
        self._is_stop_requested = False
        self._is_cancellable = False
        self._has_event = False
        self._turn = registry.turn_pool.start_turn(self._run_turn)
        self.task = self._turn.task
        if turn_input.prompt_item:
            self.feed.publish_item("prompt", turn_input.prompt_item)

    def request_stop(self) -> None:
        """Stop the turn. A write in progress, or a call that was just decided, first gets its result."""
        self._is_stop_requested = True
        self.feed.publish_item("stopping", {"kind": "stopping"})
        self._apply_stop()

    def _apply_stop(self) -> None:
        is_decision_open = self.input.decided_call_id and not self.decided_status
        if self._is_stop_requested and self._is_cancellable and not is_decision_open:
            self._turn.request_stop()

    async def _run_turn(self, turn: RunningTurn) -> None:
        try:
            self._is_cancellable = True
            self._apply_stop()
            await self._consume_events(turn)
        except asyncio.CancelledError:
            self._is_cancellable = False
            if not self._is_stop_requested:
                raise
            await self._record_interruption()
        except Exception as error:
            self._is_cancellable = False
            self.exception = error
            if self._has_event or not self.input.is_by_approver:  # a rejected decision is not the owner's concern
                self.page_error = map_page_error(error)
                await self._record_interruption()
        finally:
            self._registry.remove_turn(self._chat)
            self.feed.end_text()
            self.feed.wake_readers()

    async def _consume_events(self, turn: RunningTurn) -> None:
        timeout_seconds = self._registry.timeout_seconds
        events = turn.track_writes(self._registry.agent, self._observe_decision(self.input.events))
        try:
            async with asyncio.timeout(timeout_seconds) as timeout, aclosing(events):
                async for event in events:
                    self._has_event = True
                    self.feed.apply_event(event)
                    self._update_timeout(timeout, event)
                    self._apply_stop()
        except TimeoutError:
            if not timeout.expired():
                raise
            logger.error("Conversation %r had no event for timeout=%s seconds.", self._chat.id, timeout_seconds)
            raise create_page_error("timeout") from None

    async def _observe_decision(self, events: AsyncGenerator[Event]) -> AsyncGenerator[Event]:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, CallFinished) and event.call.id == self.input.decided_call_id:
                    self.decided_status = event.call.status
                yield event

    def _update_timeout(self, timeout: asyncio.Timeout, event: Event) -> None:
        """Restart the timeout at each event but a retry, and suspend it during a write."""
        if isinstance(event, Retrying) and event.delay:
            logger.warning("A model request in conversation %r is being retried. %s", self._chat.id, event.reason)
        elif timeout.expired():
            return
        elif self._turn.is_writing:
            timeout.reschedule(None)
        else:
            timeout.reschedule(asyncio.get_running_loop().time() + self._registry.timeout_seconds)

    async def _record_interruption(self) -> None:
        try:
            exported = await self._chat.aexport()
        except Exception as error:
            self.page_error = self.page_error or map_page_error(error)
            return
        messages = exported["messages"]
        text = self.feed.get_unstored_text(messages[self.input.message_count :])
        if isinstance(self.exception, _WITHDRAWING_ERRORS):
            text = ""
        error_body = self.page_error.to_dict()["error"] if self.page_error else None
        self._registry.add_interruption(self._chat, Interruption(len(messages), text, error_body))


class LiveTurns:
    """This process's running turn of each conversation, and what its interrupted turns left unstored."""

    def __init__(self, agent: Agent, turn_pool: TurnPool, timeout_seconds: float) -> None:
        self.agent = agent
        self.turn_pool = turn_pool
        self.timeout_seconds = timeout_seconds
        self._turns: dict[_ConversationKey, LiveTurn] = {}
        self._interruptions: LRUCache[_ConversationKey, tuple[Interruption, ...]] = LRUCache(
            _MAX_INTERRUPTION_CHARACTERS, _measure_interruptions
        )

    def find_turn(self, chat: Conversation) -> LiveTurn | None:
        return self._turns.get((chat.owner, chat.id))

    def start_turn(self, chat: Conversation, turn_input: TurnInput) -> LiveTurn:
        if self.find_turn(chat):
            raise create_page_error("busy")
        try:
            turn = LiveTurn(self, chat, turn_input)
        except ApiError as error:
            logger.warning("A turn was refused. %s", error)
            raise create_page_error("too_many_turns") from None
        self._turns[chat.owner, chat.id] = turn
        if not turn_input.prompt_item and not turn_input.is_by_approver:  # this turn writes the reply again
            self.discard_interruptions(chat, turn_input.message_count)
        return turn

    def remove_turn(self, chat: Conversation) -> None:
        del self._turns[chat.owner, chat.id]

    def get_interruptions(self, chat: Conversation) -> tuple[Interruption, ...]:
        return self._interruptions.get((chat.owner, chat.id), ())

    def add_interruption(self, chat: Conversation, interruption: Interruption) -> None:
        interruptions = (*self.get_interruptions(chat), interruption)
        self._interruptions[chat.owner, chat.id] = interruptions[-_MAX_INTERRUPTIONS_PER_CONVERSATION:]

    def discard_interruptions(self, chat: Conversation, min_message_count: int = 0) -> None:
        interruptions = self._interruptions.pop((chat.owner, chat.id), ())
        earlier = tuple(
            interruption for interruption in interruptions if interruption.message_count < min_message_count
        )
        if earlier:
            self._interruptions[chat.owner, chat.id] = earlier


def _measure_interruptions(interruptions: tuple[Interruption, ...]) -> int:
    return sum(len(interruption.text) + _INTERRUPTION_OVERHEAD for interruption in interruptions)
