"""Split a reply's text into prose, reasoning and calls, in every dialect at once.

Prose is emitted as it arrives. Only these are buffered: the start of a reply while it may still be an unmarked
call, the first characters of a possible marker, and a call with the `LOOKAHEAD` characters after it.

The scanner only finds markers and calls. `CallPolicy` decides which of them are real.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from ..messages import ToolSpec
from ..serialization.json_codec import MAX_CHARACTERS
from .call_policy import TURN_ROLE_LENGTH, CallPolicy
from .markers import HARMONY_OPENERS, TokenSet, get_token_set
from .registry import REGISTRY
from .reply_prefix import STRIPPED_REASONING_ENDS, STRIPPED_REASONING_START, ReplyPrefix, parse_reply_prefix
from .segments import Prose, Segment, TextCall, Thought
from .stream_buffer import LOOKAHEAD, StreamBuffer
lazy from . import call_parser

_ASSISTANT_HEADER = "<|start|>assistant "  # a prompt can end with this, so that the reply begins with "to="
_MAX_ATTEMPTS = 4  # each failed attempt reads ahead, so a limit keeps the time linear


class Scanner:
    """Feed it a reply's text in chunks of any size, then close it.

    Calls come only from `close`, because a `</think>` with no opener turns everything before it into reasoning.
    For the same reason `text` and `reasoning` are authoritative, and the streamed segments are not.

    Each `_scan_*` method consumes text, changes state, or suspends the scan until more text arrives.

    Args:
        is_text: Receives consecutive calls and their source, and returns whether they are prose after all.
    """

    def __init__(
        self,
        tools: Mapping[str, ToolSpec],
        *,
        find_calls: bool = True,
        is_text: Callable[[Sequence[TextCall], str], bool] | None = None,
    ) -> None:
        self._is_text = is_text
        self._tools = tools
        self._find_calls = find_calls
        self._find_marker_start = REGISTRY.find_marker_start
        self._prose: list[str] = []
        self._thoughts: list[str] = []
        self._new_segments: list[Segment] = []
        self._buffer = StreamBuffer()
        self._policy = CallPolicy(self._prose)
        self._reasoning_ends: TokenSet | None = None  # set inside a reasoning block
        self._has_reasoned = False
        self._is_at_start = True  # no prose yet, so the reply may still be an unmarked call
        self._is_in_plain_prose = False  # in prose with nothing buffered: the fast path of `feed`
        self._unmarked_attempt_count = 0
        self._quoted_attempt_count = 0
        self._may_have_unread_call = False

    @property
    def text(self) -> str:
        return "".join(self._prose)

    @property
    def reasoning(self) -> str:
        return "".join(self._thoughts)

    @property
    def has_prose(self) -> bool:
        """Whether the reply has any text besides reasoning and calls, including text that was dropped as made up."""
        return self._policy.has_discarded_prose or bool(self.text.strip())

    @property
    def has_retracted_prose(self) -> bool:
        """Whether `close` found that prose which was already returned is a call in an unknown format."""
        return self._policy.has_unread_call

    def feed(self, text: str) -> Sequence[Segment]:
        """Add a chunk, and return the prose and reasoning that are now certain."""
        if self._is_in_plain_prose and text and not self._find_marker_start(text):
            self._prose.append(text)
            return (Prose(text),)
        if self._buffer.is_closed or not self._buffer.append_chunk(text):
            return ()
        return self._scan_buffer()

    def close(self, cut_off: bool = False) -> Sequence[Segment]:
        """Return the remaining segments, and then the calls. `cut_off` says that the model did not finish."""
        self._buffer.is_closed = True
        self._buffer.is_cut_off = cut_off
        segments = self._scan_buffer() if self._buffer.size else []
        if cut_off and not self._has_reasoned:
            self._policy.reject_possible_drafts()
        if not cut_off and self._reasoning_ends and self._reasoning_ends.tokens == STRIPPED_REASONING_ENDS:
            self._prose = [STRIPPED_REASONING_START + self.reasoning]  # it never ended, so it was an ordinary word
            self._thoughts = []
            segments.append(Prose(self.text))
        if self._may_have_unread_call and self._find_calls:
            self._policy.reject_unread_call(self._tools)
        return [*segments, *self._policy.calls]

    def _scan_buffer(self) -> list[Segment]:
        buffer = self._buffer
        self._new_segments = []
        buffer.begin_scan()
        while buffer.can_advance and buffer.position < len(buffer.text):
            if self._reasoning_ends:
                self._scan_reasoning(self._reasoning_ends)
            elif self._is_at_start:
                self._scan_reply_start()
            else:
                self._scan_prose()
        buffer.end_scan()
        self._is_in_plain_prose = not (
            buffer.size or self._reasoning_ends or self._is_at_start or self._policy.discards_output
        )
        return self._new_segments

    def _scan_reasoning(self, end_tokens: TokenSet) -> None:
        buffer = self._buffer
        end, token = buffer.find_token(end_tokens, buffer.position)
        if end > buffer.position:
            thought = buffer.text[buffer.position : end]
            self._thoughts.append(thought)
            self._new_segments.append(Thought(thought))
        buffer.position = end
        if token not in REGISTRY.markers.openers:
            buffer.position += len(token.removesuffix("to="))  # "to=" begins the call that follows
        if not token:
            buffer.suspend_scan()
        elif token != "assistantanalysis":  # that one continues the reasoning
            self._reasoning_ends = None
            self._has_reasoned = True
            self._is_at_start = not self._prose

    def _scan_reply_start(self) -> None:
        """Before any prose, the reply may still be reasoning or a call without markers."""
        buffer = self._buffer
        prefix = parse_reply_prefix(buffer.text, buffer.position)
        if self._has_reasoned and prefix.start > buffer.position:
            buffer.position = prefix.start  # whitespace between reasoning and the answer belongs to neither
            return
        if prefix.starts_with_invisible_character:
            buffer.position = prefix.start + 1
            return
        if prefix.is_undecided(self._tools) and not buffer.require_length(len(buffer.text) + 1):
            return
        if prefix.starts_stripped_reasoning and not self._has_reasoned:
            self._begin_reasoning(prefix.start + len(STRIPPED_REASONING_START), STRIPPED_REASONING_ENDS)
            return
        if prefix.word == "to" and prefix.next_character == "=" and self._scan_recipient(prefix.start):
            return
        if not prefix.word and self._find_marker_start(prefix.next_character):
            start, token = buffer.find_token(REGISTRY.markers.all, prefix.start)
            if start == prefix.start:
                self._scan_marker(start, token)
                return
        if self._find_calls:
            self._scan_possible_call(prefix)
        else:
            self._is_at_start = False

    def _scan_recipient(self, start: int) -> bool:
        """Return whether the reply is addressed to its reasoning or to the user, or that is not known yet."""
        buffer = self._buffer
        if not buffer.require_length(start + LOOKAHEAD):
            return True
        markers = REGISTRY.markers
        token = markers.all.match_token(_ASSISTANT_HEADER + buffer.text[start : start + LOOKAHEAD], 0)
        end = start + len(token) - len(_ASSISTANT_HEADER)
        if token in markers.reasoning:
            self._begin_reasoning(end, markers.reasoning[token])
        elif token in markers.ignored:
            buffer.position = end
        return token in markers.reasoning or token in markers.ignored

    def _scan_possible_call(self, prefix: ReplyPrefix) -> None:
        buffer = self._buffer
        if not buffer.require_length(prefix.required_length):
            return
        if not prefix.may_start_call(buffer.text, self._tools):
            self._is_at_start = False
        elif buffer.require_length(prefix.start + LOOKAHEAD):
            self._scan_unmarked_calls(prefix.start)

    def _scan_unmarked_calls(self, start: int) -> None:
        """Consume the rest of the reply as calls, if it consists of nothing else."""
        buffer = self._buffer
        head = buffer.text[start : start + LOOKAHEAD]
        has_attempts_left = self._unmarked_attempt_count < _MAX_ATTEMPTS
        if not (has_attempts_left and call_parser.may_be_unmarked_call(head, self._tools)):
            self._is_at_start = False
            return
        if not self._enforce_size_limit(start):
            return
        parsed = call_parser.parse_unmarked_calls(buffer.text, start, self._tools, buffer.is_cut_off)
        if not buffer.require_length(parsed.examined_end + LOOKAHEAD):
            return
        if parsed.calls:
            self._consume_calls(start, parsed)
        else:
            self._unmarked_attempt_count += 1
            self._is_at_start = False

    def _scan_prose(self) -> None:
        buffer = self._buffer
        if not self._find_marker_start(buffer.text, buffer.position):
            self._consume_prose(len(buffer.text))
            return
        self._may_have_unread_call = True
        start, token = buffer.find_token(REGISTRY.markers.all, buffer.position)
        self._consume_prose(start)
        self._scan_marker(start, token)

    def _scan_marker(self, start: int, token: str) -> None:
        """Dispatch on the marker at `start`. An empty `token` is one that has not fully arrived."""
        buffer = self._buffer
        if not token:
            buffer.suspend_scan()
            return
        markers = REGISTRY.markers
        end = start + len(token)
        self._policy.update_context()
        if token in markers.reasoning_ends:
            self._scan_unpaired_reasoning_end(end, token)
        elif token in markers.stops and self._find_calls and end == len(buffer.text):
            if buffer.require_length(end + 1):  # only at the end of the reply is it certainly a stop token
                buffer.position = end
        elif self._policy.is_quoted:
            self._scan_quoted_marker(start, token)
        elif token in markers.reasoning:
            self._scan_reasoning_start(end, markers.reasoning[token])
        elif token in markers.ignored:
            buffer.position = end
        elif token in HARMONY_OPENERS:
            self._scan_harmony_header(start, token)
        else:
            self._scan_call_marker(start, token)

    def _scan_quoted_marker(self, start: int, token: str) -> None:
        """A quoted marker is prose. But if valid calls end the reply, an unclosed single quote was an apostrophe."""
        buffer = self._buffer
        may_be_call = self._find_calls and self._policy.allows_calls and token in REGISTRY.markers.openers
        if may_be_call and self._quoted_attempt_count < _MAX_ATTEMPTS and not self._policy.is_certainly_quoted:
            if not (buffer.require_length(start + LOOKAHEAD) and self._enforce_size_limit(start)):
                return
            parsed = call_parser.parse_marked_calls(buffer.text, start, self._tools, buffer.is_cut_off)
            if not buffer.require_length(parsed.examined_end + LOOKAHEAD):
                return
            if parsed.calls and self._is_reply_end(parsed.end) and not any(call.error_message for call in parsed.calls):
                self._consume_calls(start, parsed)
                return
            self._quoted_attempt_count += 1
        self._consume_prose(start + len(token))

    def _scan_reasoning_start(self, end: int, end_tokens: tuple[str, ...]) -> None:
        if self._policy.accept_reasoning_start(end_tokens[0]):
            self._begin_reasoning(end, end_tokens)
        else:
            self._consume_prose(end)

    def _scan_unpaired_reasoning_end(self, end: int, end_tag: str) -> None:
        """If the prompt opened the reasoning block, everything so far was inside it."""
        if not self._policy.accept_reasoning_end(end_tag):
            self._consume_prose(end)
            return
        self._thoughts += self._prose
        self._prose = []
        self._policy = CallPolicy(self._prose)
        self._is_at_start = True
        self._has_reasoned = True
        self._buffer.position = end

    def _scan_harmony_header(self, start: int, token: str) -> None:
        """Enter the channel that a gpt-oss header names, unless it addresses a tool."""
        buffer = self._buffer
        header = call_parser.match_harmony_header(buffer.text, start)
        may_be_incomplete = not header and len(buffer.text) < start + LOOKAHEAD
        if may_be_incomplete and not buffer.require_length(len(buffer.text) + 1):
            return
        if not header or " to=" in header:
            self._scan_call_marker(start, token)
            return
        self._policy.record_turn_boundary()
        buffer.position = start + len(header)
        if ">analysis" in header:
            self._begin_reasoning(buffer.position, ("<|end|>",))

    def _scan_call_marker(self, start: int, token: str) -> None:
        """Parse the calls at an opener, and drop a stray closer or frame token."""
        buffer = self._buffer
        end = start + len(token)
        if not (self._find_calls and self._policy.allows_calls):
            self._consume_prose(end)
        elif token in REGISTRY.markers.openers:
            if buffer.require_length(start + LOOKAHEAD):
                self._scan_marked_calls(start, token)
        elif self._policy.is_marker_mentioned:
            self._consume_prose(end)
        elif token in REGISTRY.markers.closers:
            buffer.position = end
        elif buffer.require_length(end + TURN_ROLE_LENGTH):
            if self._policy.accept_frame_token(buffer.text[start : end + TURN_ROLE_LENGTH]):
                buffer.position = end
            else:
                self._consume_prose(end)

    def _scan_marked_calls(self, start: int, opener: str) -> None:
        buffer = self._buffer
        policy = self._policy
        text = buffer.text
        if not call_parser.match_opener(text, start):  # the header of a turn that is not the model's
            policy.record_turn_boundary()
            self._consume_prose(start + len(opener))
            return
        if call_parser.is_opener_without_body(text, start, policy.current_line, self._tools):
            self._consume_prose(start + len(opener))
            return
        if not self._enforce_size_limit(start):
            return
        parsed = call_parser.parse_marked_calls(text, start, self._tools, buffer.is_cut_off)
        if buffer.require_length(parsed.examined_end + LOOKAHEAD):
            self._consume_calls(start, parsed)

    def _enforce_size_limit(self, start: int) -> bool:
        """Return whether the call at `start` is within the limit. If not, reject it and ignore all further input."""
        buffer = self._buffer
        if len(buffer.text) - start <= MAX_CHARACTERS:
            return True
        self._policy.record_overflow()
        buffer.position = len(buffer.text)
        buffer.is_closed = True
        return False

    def _begin_reasoning(self, position: int, end_tokens: tuple[str, ...]) -> None:
        self._reasoning_ends = get_token_set(end_tokens)
        self._buffer.position = position

    def _consume_prose(self, end: int) -> None:
        buffer = self._buffer
        prose = buffer.text[buffer.position : end]
        if self._policy.discards_output:
            self._policy.has_discarded_prose |= bool(prose.strip())
        elif prose:
            self._prose.append(prose)
            self._new_segments.append(Prose(prose))
        buffer.position = end
        self._is_at_start = False

    def _is_reply_end(self, position: int) -> bool:
        buffer = self._buffer
        is_near_end = len(buffer.text) < position + LOOKAHEAD and not buffer.is_cut_off  # so the reply is closed
        return is_near_end and buffer.text[position:].strip() in ("", *REGISTRY.markers.stops)

    def _consume_calls(self, start: int, parsed: call_parser.ParsedCalls) -> None:
        buffer = self._buffer
        ends_reply = self._is_reply_end(parsed.end)
        calls = [replace(call, starts_reply=self._is_at_start, ends_reply=ends_reply) for call in parsed.calls]
        if self._is_text and self._is_text(calls, buffer.text[start : parsed.end]):
            self._policy.has_call_as_text = True
            self._consume_prose(parsed.end)
            return
        self._policy.record_calls(calls)
        buffer.position = parsed.end
        self._is_at_start = False
