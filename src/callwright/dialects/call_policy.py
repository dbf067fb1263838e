"""Decide whether a marker or a call in a reply is real, or only quoted, drafted or made up. No wording takes part."""

import re
from collections.abc import Collection
from functools import cached_property

from ..serialization.json_codec import TOO_LONG
from .segments import TextCall
lazy from .quote_tracker import QuoteTracker
lazy from .unread_markup import UNREAD_FORMAT, find_unread_call

TURN_ROLE_LENGTH = len("ipython")  # the longest role that can follow a frame token
# A frame token, with the role after it, that opens a user's or a tool's turn.
_NON_ASSISTANT_TURN = re.compile(
    r"[^>\]]*(?:user|response|result|output|observation|inst\]|[>\]](?:user|ipython|tool))", re.I
)
_POSSIBLE_DRAFT = "The reply was cut off, so this call may have been a draft. Send it again if you meant it."


class CallPolicy:
    """Judges what the scanner finds, and collects the calls that it accepts. It never sees how the text was split.

    `prose` is the scanner's list of prose chunks, which grows during the scan.
    """

    def __init__(self, prose: list[str]) -> None:
        self.calls: list[TextCall] = []
        self.discards_output = False  # the rest of the reply is made up or too long
        self._prose = prose
        self._tracked_chunk_count = 0
        self._chunk_count_at_last_call = 0
        self.has_discarded_prose = False
        self.has_call_as_text = False  # a call that was read, and then left in the prose
        self.has_unread_call = False
        self._is_in_fabricated_turn = False  # of a user or a tool, before any call
        self._mentioned_reasoning_end = ""  # the end tag of a reasoning tag that was a word in a sentence

    @cached_property
    def _context(self) -> QuoteTracker:
        return QuoteTracker()

    def update_context(self) -> None:
        """Read the prose before a marker. Call this before any other method that judges the marker."""
        if self._tracked_chunk_count < len(self._prose):
            self._context.read_prose("".join(self._prose[self._tracked_chunk_count :]))
            self._tracked_chunk_count = len(self._prose)

    @property
    def is_quoted(self) -> bool:
        return self._context.is_quoted

    @property
    def is_certainly_quoted(self) -> bool:
        return self._context.is_certainly_quoted

    @property
    def current_line(self) -> str:
        return self._context.current_line

    @property
    def is_marker_mentioned(self) -> bool:
        return self._context.is_marker_mentioned

    @property
    def allows_calls(self) -> bool:
        return not (self._is_in_fabricated_turn or self._mentioned_reasoning_end)

    def accept_reasoning_start(self, end_tag: str) -> bool:
        """Return whether a reasoning tag opens a block that `end_tag` closes."""
        if self.is_marker_mentioned or self._context.current_line.endswith(">"):
            self._mentioned_reasoning_end = end_tag
            return False
        return True

    def accept_reasoning_end(self, end_tag: str) -> bool:
        """Return whether an unpaired `end_tag` closes a reasoning block that the prompt opened."""
        is_text = self._mentioned_reasoning_end == end_tag or self._context.fence or self.is_marker_mentioned
        self._mentioned_reasoning_end = ""
        return bool(self.calls) or not is_text

    def accept_frame_token(self, token_and_role: str) -> bool:
        """Return whether a token that frames a turn is markup. From another role's turn on, all of it is text."""
        self.record_turn_boundary()
        self._is_in_fabricated_turn = not self.calls and bool(_NON_ASSISTANT_TURN.match(token_and_role))
        return not self._is_in_fabricated_turn

    def record_turn_boundary(self) -> None:
        """A new turn after a call is made up: the model has no result yet."""
        if self.calls:
            self.discards_output = True

    def record_calls(self, calls: list[TextCall]) -> None:
        if self.discards_output:
            self.has_discarded_prose = True
        else:
            self.calls += calls
        self._chunk_count_at_last_call = len(self._prose)

    def record_overflow(self) -> None:
        self.calls = [TextCall("", {}, TOO_LONG)]
        self.discards_output = True

    def reject_unread_call(self, tool_names: Collection[str]) -> None:
        """If the prose of a reply without calls has one in an unknown format, replace it with a rejected call."""
        if self.calls or self.has_call_as_text or not self.allows_calls:
            return
        text = "".join(self._prose)
        if found := find_unread_call(text, tool_names):
            start, name = found
            self._prose[:] = [text[:start]]
            self.has_unread_call = True
            self.calls = [TextCall(name, {}, UNREAD_FORMAT, dialect="unknown")]

    def reject_possible_drafts(self) -> None:
        """In a reply that was cut off, calls with prose after them may be inside reasoning that never closed."""
        if "".join(self._prose[self._chunk_count_at_last_call :]).strip():
            self.calls = [TextCall(call.name, {}, _POSSIBLE_DRAFT, dialect=call.dialect) for call in self.calls]
