"""The markers of all dialects, indexed by role and searchable in a stream."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from .dialect import Dialect

HARMONY_OPENERS = ("<|start|>", "<|channel|>")

# Reasoning delimiters that models write, but that belong to no registered dialect.
_GENERIC_REASONING = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("THINK", "thinking", "thought", "reasoning", "seed:think", "scratch_pad")},
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
_GENERIC_REASONING_ENDS = ("[BEGIN FINAL RESPONSE]",)  # the start is in the prompt
_GENERIC_IGNORED_MARKERS = ("[END FINAL RESPONSE]", "<|begin_of_solution|>", "<|end_of_solution|>")
# These are also plain HTML or XML, so they are markers only within the dialect that uses them.
_AMBIGUOUS_TAGS = frozenset(("<s>", "</s>", "</function>", "</parameter>", "</invoke>"))


def compile_character_class(characters: Iterable[str]) -> re.Pattern[str]:
    return re.compile(f"[{re.escape(''.join(characters))}]")


class TokenSet:
    """Literal tokens to search for in text that may be incomplete. The longest match wins."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = tuple(tokens)
        self.start_characters = {token[0] for token in self.tokens}
        self._pattern = re.compile("|".join(map(re.escape, sorted(self.tokens, key=len, reverse=True))))
        self._start_pattern = compile_character_class(self.start_characters)
        self._max_length = max(map(len, self.tokens))
        self._prefixes = {token[:end] for token in self.tokens for end in range(1, len(token))}

    def match_token(self, text: str, position: int) -> str:
        """Return the token at `position`, or an empty string."""
        match = self._pattern.match(text, position)
        return match[0] if match else ""

    def find_token(self, text: str, position: int, is_complete: bool) -> tuple[int, str]:
        """Return the index of the next token and the token. Without one, return where token-free text ends and "".

        Unless `text` is complete, a suffix that could grow into a token is not token-free.
        """
        match = self._pattern.search(text, position)
        if not is_complete and (not match or len(text) - match.start() < self._max_length):
            partial_start = self._find_partial_token(text, position)
            if not match or partial_start <= match.start():
                return partial_start, ""
        if match:
            return match.start(), match[0]
        return len(text), ""

    def _find_partial_token(self, text: str, position: int) -> int:
        """Return the index of a suffix of `text` that is a token's prefix, or `len(text)`."""
        for match in self._start_pattern.finditer(text, max(position, len(text) - self._max_length)):
            if text[match.start() :] in self._prefixes:
                return match.start()
        return len(text)


@cache
def get_token_set(tokens: tuple[str, ...]) -> TokenSet:
    return TokenSet(tokens)


class MarkerTable:
    """The markers of `dialects`, by role."""

    def __init__(self, dialects: Iterable[Dialect]) -> None:
        self.openers: dict[str, list[Dialect]] = {}
        self.closers: set[str] = set()
        self.stops: set[str] = set()
        self.ignored = set(_GENERIC_IGNORED_MARKERS)
        self.reasoning: dict[str, tuple[str, ...]] = {}  # by start tag: its end tag, and any openers that end it too
        self.reasoning_ends = set(_GENERIC_REASONING_ENDS)  # these end reasoning even without a start tag
        self._add_reasoning(_GENERIC_REASONING)
        tokens: set[str] = set()
        frame_tokens: set[str] = set()
        separators: set[str] = set()
        for dialect in dialects:
            for opener in dialect.openers:
                self.openers.setdefault(opener, []).append(dialect)
            self.closers.update(dialect.closers)
            self.stops.update(dialect.stop)
            self.ignored.update(dialect.ignored_markers)
            self._add_reasoning(dialect.other_reasoning)
            if dialect.reasoning:
                self._add_reasoning(dict([dialect.reasoning]), dialect.openers if dialect.calls_end_reasoning else ())
            tokens.update(dialect.special_tokens)
            frame_tokens.update(dialect.frame_tokens)
            separators.update(dialect.separators)
        self.reasoning_ends -= self.closers
        self.call_closers = self.closers - self.stops - self.ignored - frame_tokens  # these never end a turn
        self.separators = frozenset(separators)
        tokens.update(self.reasoning, self.reasoning_ends, self.ignored, frame_tokens)
        self.all = TokenSet(tokens - _AMBIGUOUS_TAGS)

    def _add_reasoning(self, end_tags: Mapping[str, str], openers: tuple[str, ...] = ()) -> None:
        self.reasoning_ends.update(end_tags.values())
        self.reasoning |= {start_tag: (end_tag, *openers) for start_tag, end_tag in end_tags.items() if start_tag}
