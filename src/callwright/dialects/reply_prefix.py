"""Cheap tests on a reply's first word, so that ordinary prose streams without waiting for a call parser."""

import re
from collections.abc import Collection

from msgspec import Struct

_FIRST_WORD = re.compile(r"\s{0,160}+([\w-]{0,80}+)(.?)", re.S)
_INVISIBLE_CHARACTERS = ("\ufeff", "\u200b", "\u2060")  # byte order mark, zero-width space, word joiner
# Besides a tool's name, how a call can begin when the server has stripped its special tokens.
_HARMONY_KEYWORDS = ("to", "commentary", "analysis", "assistantcommentary")
_CALL_KEYWORDS = ("function", "functions", "functools", "default_api", "call", "print", "Action", *_HARMONY_KEYWORDS)
_AFTER_CALL_KEYWORD = ("", ".", "[", ":", "(", "=")
_SYMBOL_CALL_START = re.compile(r"""\{[\s"'a-z]|\[[\s{A-Za-z_]|```[\s{\[\w]|<(?:to|fu)""")
_SYMBOL_CALL_START_LENGTHS = {"{": 3, "[": 3, "<": 3, "`": 4}

# gpt-oss's reasoning when its special tokens are stripped: "analysisLet me see.assistantfinalHello".
STRIPPED_REASONING_START = "analysis"
STRIPPED_REASONING_ENDS = ("assistantfinal", "assistantcommentary", "assistantanalysis", "assistant to=")


class ReplyPrefix(Struct, frozen=True):
    """A reply's first word, at index `start`. `word` is empty if the reply begins with a symbol."""

    start: int
    word: str
    next_character: str  # empty at the end of the text

    @property
    def starts_stripped_reasoning(self) -> bool:
        length = len(STRIPPED_REASONING_START)
        return self.word.startswith(STRIPPED_REASONING_START) and self.word[length : length + 1].isupper()

    @property
    def starts_with_invisible_character(self) -> bool:
        return not self.word and self.next_character in _INVISIBLE_CHARACTERS

    @property
    def required_length(self) -> int:
        """The length of text that `may_start_call` needs."""
        if self.word:
            return self.start
        return self.start + _SYMBOL_CALL_START_LENGTHS.get(self.next_character, 0)

    def is_undecided(self, tool_names: Collection[str]) -> bool:
        """Whether more text could make `word` the first word of a call."""
        if self.next_character:
            return False
        prefixes = (self.word, self.word.removeprefix("function"))
        return any(name.startswith(prefixes) for name in (*_CALL_KEYWORDS, *tool_names))

    def may_start_call(self, text: str, tool_names: Collection[str]) -> bool:
        word = self.word
        if not word:
            return bool(_SYMBOL_CALL_START.match(text, self.start))
        if word in tool_names or word.removeprefix("function") in tool_names or word.endswith("commentary"):
            return True
        return word in _CALL_KEYWORDS and self.next_character in _AFTER_CALL_KEYWORD


def parse_reply_prefix(text: str, position: int) -> ReplyPrefix:
    match = _FIRST_WORD.match(text, position)
    assert match  # the pattern accepts an empty string
    return ReplyPrefix(match.start(1), match[1], match[2])
