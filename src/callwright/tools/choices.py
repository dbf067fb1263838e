"""Decide whether a string is another spelling of an enum choice."""

import re
from collections.abc import Collection

_WORD = re.compile(r"[^\W\d_]+")
_WORD_SEPARATOR = re.compile(r"(?<=[^\W\d_])[-_ ](?=[^\W\d_])")
_MAX_SYMBOL_LENGTH = 2  # "m" and "M", "Mb" and "MB"
_MAX_MIXED_CASE_SYMBOL_LENGTH = 5  # "mPa" and "MPa", but not "PayPal"
_MAX_PREFIXED_SYMBOL_LENGTH = 4  # "mbar" and "Mbar"
_CASE_SENSITIVE_PREFIXES = "mMpP"  # milli and mega, pico and peta


def list_matching_choices(text: str, choices: Collection[object]) -> list[object]:
    """The `choices` that `text` may be a spelling of."""
    matches = [choice for choice in choices if matches_choice(text, str(choice))]
    return [choice for choice in matches if text == str(choice) or not _has_prefixed_sibling(str(choice), choices)]


def matches_choice(text: str, choice: str) -> bool:
    """Whether the two differ only in word separators, or in letter case that has no meaning."""
    text = _WORD_SEPARATOR.sub(" ", text)
    choice = _WORD_SEPARATOR.sub(" ", choice)
    if text == choice:
        return True
    if text.casefold() != choice.casefold():
        return False
    return not (_is_symbol(text) or _is_symbol(choice) or _may_change_prefix(text, choice))


def _may_change_prefix(text: str, choice: str) -> bool:
    """Whether the case of an SI prefix may differ. A `choice` in capitals is a code, such as a currency's."""
    if choice.isupper() or " " in choice:
        return False
    return any(
        len(word) <= _MAX_PREFIXED_SYMBOL_LENGTH and word[0] in _CASE_SENSITIVE_PREFIXES and word[0] != other[0]
        for word, other in zip(_WORD.findall(choice), _WORD.findall(text), strict=False)
    )


def _has_prefixed_sibling(choice: str, choices: Collection[object]) -> bool:
    """Whether `choice` is short and differs from another by a one-letter prefix, as units do: "cal" and "kcal"."""
    if len(choice) > _MAX_MIXED_CASE_SYMBOL_LENGTH or not choice.isalpha() or choice.isupper():
        return False
    return any(sibling == choice[1:] or sibling[1:] == choice for sibling in map(str, choices))


def _is_symbol(text: str) -> bool:
    """Whether `text` has the shape of a unit symbol, whose letter case is part of its meaning."""
    words = _WORD.findall(text)
    if any(len(word) <= _MAX_MIXED_CASE_SYMBOL_LENGTH and _is_mixed_case(word) for word in words):
        return True
    is_short = [len(word) <= _MAX_SYMBOL_LENGTH for word in words]
    return all(is_short) or ("/" in text and any(is_short))


def _is_mixed_case(word: str) -> bool:
    return word not in (word.lower(), word.upper(), word.capitalize())
