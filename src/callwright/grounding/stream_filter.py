"""Stream an answer without ever emitting an unsourced figure."""

from collections import deque
from functools import cached_property

from .code_mask import CodeMasker
from .lexicon import fold_text
from .lookahead import find_partial_number, is_number_complete
from .mentions import Mention
from .numbers import CONTEXT_LENGTH, scan_numbers
from .sources import Sources
from .tracer import MAX_LOOKAHEAD_LENGTH, AnswerTracer, Verdict


class StreamFilter:
    """Passes text through, up to the first figure that is incomplete or has no source.

    A total that comes before its operands is emitted once they have arrived.
    """

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._masker = CodeMasker()
        self._unsourced: deque[Verdict] = deque()
        # All offsets are from the start of the answer.
        self._pending_text = ""
        self._pending_start = 0
        self._scan_buffer = ""  # masked text: the context before `_scanned_end`, and everything after it
        self._scan_buffer_start = 0
        self._scanned_end = 0

    @property
    def blocked(self) -> bool:
        """Whether the output has stopped at a figure that has no source so far."""
        return bool(self._unsourced)

    @cached_property
    def _tracer(self) -> AnswerTracer:
        return self._sources.create_tracer()

    def feed(self, text: str) -> str:
        """Append `text`, and return the text that can be emitted now."""
        return self._release_text(text, is_final=False)

    def close(self) -> str:
        """Return the pending text, up to the first unsourced figure."""
        return self._release_text("", is_final=True)

    def _release_text(self, chunk: str, *, is_final: bool) -> str:
        if self._unsourced and self._scanned_end - self._unsourced[0].end > MAX_LOOKAHEAD_LENGTH:
            return ""
        self._pending_text += chunk
        self._scan_buffer += self._masker.mask_chunk(fold_text(chunk), is_final=is_final)
        self._judge_complete_numbers(is_final=is_final)
        while self._unsourced and self._unsourced[0].origin:
            self._unsourced.popleft()
        end = self._unsourced[0].start if self._unsourced else self._scanned_end
        released = self._pending_text[: end - self._pending_start]
        self._pending_text = self._pending_text[len(released) :]
        self._pending_start = end
        return released

    def _judge_complete_numbers(self, *, is_final: bool) -> None:
        text = self._scan_buffer
        end = self._scanned_end - self._scan_buffer_start
        for number in scan_numbers(text, end):
            if not is_final and not is_number_complete(text, number):
                end = number.start
                break
            verdict = self._tracer.add_number(Mention(number, text), self._scan_buffer_start)
            if not verdict.origin:
                self._unsourced.append(verdict)
            end = number.end
        else:
            end = len(text) if is_final else find_partial_number(text, end)
        self._scanned_end = self._scan_buffer_start + end
        discarded_length = max(0, end - CONTEXT_LENGTH)
        self._scan_buffer = text[discarded_length:]
        self._scan_buffer_start += discarded_length
