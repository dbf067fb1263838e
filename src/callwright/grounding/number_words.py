"""Parse numbers that are written in words."""

import re

from .lexicon import COMPOUND, NUMBERS, SCALES, compile_lazily, compile_suffix
from .number_match import ONE, Candidate, NumberMatch
from .suffixes import apply_suffix, get_suffix_kind, match_suffix

_MAX_WORDS = 24
NEXT_WORD = compile_lazily(r"(?: (?:and|y) |[ -])([a-z]+)")
COMPOUND_PART = compile_lazily(COMPOUND)
_GERMAN_COMPOUND = compile_lazily(rf"{COMPOUND}(?:(?:und)?{COMPOUND}){{1,9}}")
_HALF = compile_suffix(r"\b(?:half a|pol|medio|halbe) ")


def parse_spelled_number(text: str, first_word: re.Match[str]) -> NumberMatch | None:
    """Parse "four thousand two hundred". Return None if `first_word` is not a number word."""
    words = _split_number_word(first_word[0])
    if not words:
        return None
    start = first_word.start()
    end = _extend_words(words, text, first_word.end())
    value = _evaluate_words(words)
    precision = 10 ** SCALES.get(words[-1], 0)
    if precision <= 1000:
        precision = 1
    number = NumberMatch(start, end, "plain", [Candidate(value * ONE, precision * ONE)])
    suffix = match_suffix(text, end)
    if not suffix["scale"] and (suffix["percent"] or suffix["money"] or suffix["cents"]):
        number.end = suffix.end()
        number.kind = get_suffix_kind(suffix, "money")
        apply_suffix(number, suffix, text)
    elif value <= 3 or (len(words) == 1 and not 12 < value < 100 and not suffix["unit"]):
        number.kind = "prose"
    elif suffix["unit"]:
        number.kind = "measure"
    if _HALF.search(text[max(0, start - 8) : start]):
        number.candidates = [Candidate(value * ONE // 2, ONE)]
    return number


def _split_number_word(word: str) -> list[str]:
    """Return the number words that `word` consists of: several for a German compound, none for any other word."""
    if word in NUMBERS or word in SCALES:
        return [word]
    if len(word) > 9 and _GERMAN_COMPOUND.fullmatch(word):
        return COMPOUND_PART.findall(word)
    return []


def _extend_words(words: list[str], text: str, end: int) -> int:
    """Append the words after `end` that continue the same number, and return the offset after them."""
    while len(words) < _MAX_WORDS and (match := NEXT_WORD.match(text, end)):
        next_words = _split_number_word(match[1])
        if not next_words:
            break
        is_multiplier = match[0][1:] == match[1] and next_words[0] in (*SCALES, "hundred")
        if not is_multiplier and not _is_lower_order(next_words[0], words[-1]):
            break
        words += next_words
        end = match.end()
    return end


def _is_lower_order(word: str, previous_word: str) -> bool:
    """Whether `word` fills the zeros of `previous_word`, as in "twenty one" and "hundred twelve"."""
    value = NUMBERS.get(word, 1000)
    previous_value = NUMBERS.get(previous_word, 1000)
    if previous_value >= 100:
        return value < previous_value
    return previous_value >= 20 and value < 10


def _evaluate_words(words: list[str]) -> int:
    total = 0
    group = 0
    for word in words:
        if word in SCALES:
            scale = 10 ** SCALES[word]
            if total > scale:
                total += group * scale
            else:
                total = (total + group or 1) * scale
            group = 0
        elif word in ("hundred", "hundert"):
            group = (group or 1) * 100
        else:
            group += NUMBERS[word]
    return total + group
