"""Comparing arguments and answers with the patterns of a case file. Case and accents are ignored."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from ..serialization.json_schema import iter_scalars

_GROUPED_NUMBER = re.compile(r"(?<!\d)(\d{1,3}(?:[ ,.]\d{3})+(?!\d)|\d+)(?:[.,](\d+))?")
_DECIMAL_NUMBER = re.compile(r"(?<![\d.,])\d+\.\d+")
_QUOTED_NUMBER = re.compile(r"[1-9]\d*(?:\.\d+)?")  # with a leading zero it is an id
_WORD_START = r"(?<![^\W_])"
_WORD_END = r"(?![^\W_])"


def matches_pattern(expected: Any, actual: Any) -> bool:
    """Whether the argument `actual` matches `expected`. Keys that `expected` omits may have any value."""
    match expected:
        case {"any_of": list(options)}:
            return any(matches_pattern(option, actual) for option in options)
        case {"any_order": list(items)}:
            if not isinstance(actual, list) or len(actual) != len(items):
                return False
            return len(find_maximum_matching(items, actual, matches_pattern)) == len(items)
        case dict():
            if not isinstance(actual, dict):
                return False
            return all(matches_pattern(item, actual.get(key)) for key, item in expected.items())
        case list():
            if not isinstance(actual, list) or len(actual) != len(expected):
                return False
            return all(map(matches_pattern, expected, actual, strict=True))
        case str():
            pattern = normalize_text(expected).replace("[", "[[]").replace("?", "[?]")  # only * is a wildcard
            return isinstance(actual, str) and fnmatchcase(normalize_text(actual).strip(), pattern.strip())
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def find_maximum_matching[E, A](
    expected: Sequence[E], actual: Sequence[A], is_match: Callable[[E, A], bool]
) -> dict[int, int]:
    """Return a maximum bipartite matching, from indexes of `actual` to indexes of `expected`."""
    matching: dict[int, int] = {}

    def find_augmenting_path(expected_index: int, visited: set[int]) -> bool:
        for actual_index, item in enumerate(actual):
            if actual_index not in visited and is_match(expected[expected_index], item):
                visited.add(actual_index)
                if actual_index not in matching or find_augmenting_path(matching[actual_index], visited):
                    matching[actual_index] = expected_index
                    return True
        return False

    for index in range(len(expected)):
        find_augmenting_path(index, set())
    return matching


def contains_phrase(text: str, expected: Any) -> bool:
    """Whether normalized `text` has a number by its value, a phrase at the start of a word, or any item of a list."""
    if isinstance(expected, list):
        return any(contains_phrase(text, option) for option in expected)
    if isinstance(expected, str):
        if re.search(_build_phrase_pattern(normalize_text(expected)), text):
            return True
        return bool(_QUOTED_NUMBER.fullmatch(expected.strip())) and contains_phrase(text, float(expected))
    numbers = [re.sub(r"\D", "", whole) + f".{fraction}0" for whole, fraction in _GROUPED_NUMBER.findall(text)]
    return abs(expected) in map(float, numbers + _DECIMAL_NUMBER.findall(text))


def _build_phrase_pattern(phrase: str) -> str:
    """Whitespace after `phrase` stands for the end of a word, so that " done " matches "Done."."""
    pattern = r"\s+".join(map(re.escape, phrase.split()))
    if phrase.lstrip()[:1].isalnum():
        pattern = _WORD_START + pattern
    if phrase[-1:].isspace() and phrase.rstrip()[-1:].isalnum():
        pattern += _WORD_END
    return pattern


def extract_words(value: Any) -> list[str]:
    """Return the normalized words in the strings and numbers of the JSON `value`."""
    text = " ".join(str(scalar) for scalar in iter_scalars(value) if not isinstance(scalar, bool))
    return re.findall(r"\w+", normalize_text(text))


def normalize_text(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text.casefold().replace("ł", "l").replace("’", "'"))
    unaccented = "".join(character for character in decomposed if not unicodedata.combining(character))
    return re.sub(r"[^\S\n]+", " ", unaccented)
