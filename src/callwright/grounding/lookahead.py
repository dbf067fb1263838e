"""Decide how much of an incomplete text can no longer be parsed differently."""

import re

from .lexicon import NUMBERS, SCALES, SYMBOL, compile_lazily, compile_suffix
from .non_amounts import CONTEXT_RULES, DATE
from .number_match import NumberMatch
from .number_words import COMPOUND_PART, NEXT_WORD
from .numbers import CONTEXT_LENGTH, NEGATIVE_WORD, NUMERAL, PREFIX, SUPERSCRIPTS
from .rounding import TRAILING_HEDGE
from .suffixes import RANGE_END, SUFFIX

# Every pattern that reads forward from a number, and every word that one of them spells out.
_FORWARD_PATTERNS = [NUMERAL, SUFFIX, RANGE_END, DATE, NEGATIVE_WORD, NEXT_WORD, TRAILING_HEDGE]
_FORWARD_PATTERNS += [pattern for _, pattern, _ in CONTEXT_RULES]
_PATTERN_TEXT = re.sub(r"\\.|<\w+>", " ", " ".join(pattern.pattern for pattern in _FORWARD_PATTERNS))
_PATTERN_WORDS = {*NUMBERS, *re.findall("[a-z]+", _PATTERN_TEXT)}
_NON_FINAL_WORDS = _PATTERN_WORDS - {"is", "equals", "be", "have", "not", "apply"}  # these only end a pattern
# A word can still become one of these if the string contains a space followed by that word.
_PATTERN_WORD_PREFIXES = " ".join(["", *_PATTERN_WORDS, *SCALES])
_NUMBER_WORD_PREFIXES = " ".join(["", *NUMBERS, *SCALES])
_WORD_OR_TERMINATOR = compile_lazily(rf"""(?P<word>[a-z]+)|, |(?:(?<=\d{{3}})|(?<=[.,]\d\d))\.[ ]
    |(?!{SYMBOL})[^\d .,:/'_()\]*%+^×°ºª⁻{SUPERSCRIPTS}={{}}\\-]""")
_PARTIAL_NUMBER = compile_suffix(rf"(?<![^\W\d])(?P<word>[a-z]+)|{PREFIX}(?:(?<![\w.,)])\.)?")


def is_number_complete(text: str, number: NumberMatch) -> bool:
    """Whether appending to `text` can no longer change how `number` is parsed."""
    if len(text) - number.end > CONTEXT_LENGTH:
        return True
    for match in _WORD_OR_TERMINATOR.finditer(text, number.end):
        word = match["word"]
        if not word:
            return True
        may_continue = word in _NON_FINAL_WORDS
        if match.end() == len(text):  # the word itself may be incomplete
            may_continue = f" {word}" in _PATTERN_WORD_PREFIXES
        if not may_continue and not COMPOUND_PART.match(word):
            return True
    return False


def find_partial_number(text: str, position: int) -> int:
    """Return the offset of a possible start of a number at the end of `text` ("$", "-", "fo"), or else its length."""
    match = _PARTIAL_NUMBER.search(text, max(position, len(text) - 2 * CONTEXT_LENGTH))
    assert match
    word = match["word"]
    if not word or f" {word}" in _NUMBER_WORD_PREFIXES or COMPOUND_PART.match(word):
        return match.start()
    return len(text)
