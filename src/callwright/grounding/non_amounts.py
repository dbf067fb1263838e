"""Recognize numerals that are not amounts: dates, times, list markers and phone numbers."""

import re

from .lexicon import (
    CONNECTOR,
    CURRENCY,
    LABEL,
    MONTH,
    SYMBOL,
    WEEKDAY,
    WHEN,
    WORD_END,
    YEAR,
    compile_lazily,
    compile_suffix,
)
from .number_match import Kind, NumberMatch, parse_decimal
from .suffixes import match_suffix

_NUMBER_END = r"(?![.,]?\d)"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_HOUR = r"[012]?\d(?:[.:][0-5]\d)?"
_YEAR = r"(?:1[5-9]|20|21)\d\d"
_YEAR_RANGE_END = rf"(?:-{_YEAR}|-\d\d)?"
_ORDINAL_SUFFIX = rf"(?:(?:st|nd|rd|th|-go|er){WORD_END}|\.?[ºª])"
_LIST_MARKER = r"(?=\*{0,2}\.?[.)\]][^\d\n])"  # follows the number of a list item
DATE = compile_lazily(rf"""{_YEAR}[-/.][01]?\d[-/.]{_DAY}(?!\d)(?:t\d\d:\d\d(?::\d\d(?:\.\d{{1,9}})?)?)?
    |(?:{_DAY}(?P<mark>[-/]|\. ?){_DAY}(?P=mark){_YEAR}|{_DAY}(?P<short>[-/.]){_DAY}(?P=short)\d\d
        |(?:0[1-9]|1[0-2])/(?:{_YEAR}|\d\d)|{_DAY}/0[1-9]|[1-9]/20[1-3]\d|{_YEAR}-(?:0[1-9]|1[0-2])
        |24/7
        |{_DAY}[ .](?:i|ii|iii|iv|v|vi|vii|viii|ix|x|xi|xii)[ .]{_YEAR}|[012]?\d(?:h| h )[0-5]\d){_NUMBER_END}
    |(?:{_DAY}(?:\.|{_ORDINAL_SUFFIX})?(?: ?- ?| {CONNECTOR} ))?{_DAY}(?:\.|{_ORDINAL_SUFFIX})?[ -](?:de |of )?
        {MONTH}{WORD_END}(?! (?:be|have|not|apply){WORD_END})
    |[0-2]?\d:[0-5]\d(?::\d\d(?:\.\d{{1,9}})?)?(?!\d)
    |{_DAY}{_ORDINAL_SUFFIX}(?! (?:in|place){WORD_END})|\d{{1,4}}[年月日]
    |(?:{_DAY} (?:ii|iii|iv|vi|vii|viii|ix|xi|xii)|{_YEAR} ?(?:r|rok|roku)|(?:19|20)\d0s){WORD_END}
    |(?:[012]?\d(?: ?- ?| (?:to|and|or|bis) ))?{_HOUR} ?(?:a\.m|p\.m|am|pm|uhr|noon|o'clock){WORD_END}""")
# A number with no unit has the given kind if the first pattern starts at it and the second ends at it.
_CONTEXT_PATTERNS: list[tuple[Kind, str, str]] = [
    ("date", rf"{_DAY}(?:(?:-| (?:to|and) ){_DAY})?", rf"\b(?:{MONTH}\.?|el {WEEKDAY}) "),
    (
        "date",
        rf"{_YEAR}{_YEAR_RANGE_END}",
        rf"\b(?:{MONTH}\.?(?: [\d-]{{1,5}}{_ORDINAL_SUFFIX}?,?| del?| of|,)?[ -]|{YEAR} )",
    ),
    ("prose", rf"20(?:1[1-9]|[23]\d){_YEAR_RANGE_END}", r"(?<![#=])(?<!= )(?<! is )(?<! are )(?<! have )"),
    ("date", rf"{_HOUR}(?:-{_HOUR})?", r"\b(?:godz[a-z.]*|las) "),
    ("date", r"\d\d(?!')", r"[\d,.] '"),
    ("date", r"[012]?\d\.[0-5]\d", r"\bo "),
    ("date", rf"{_DAY}\.(?:0[1-9]|1[0-2]|\d(?=\.))", rf"\b(?:on|dnia|od|do|am|vom|den) |{WEEKDAY} \("),
    ("date", rf"{_DAY}/{_DAY}", rf"\b{WHEN},? \(?"),
    ("label", rf"\d\d?{_LIST_MARKER}|\d(?=: | - )", r"\n[\W_]*"),
    ("label", rf"[01](?:{_LIST_MARKER}|(?=: | - ))", r"\A[\W_]*|: \W?"),
    ("label", r"\d\.\d\.?(?= )", r"\n[ \t]+|# "),
    ("label", r"\d(?=[.)] )", r"\D(?<!\bno)(?<!\bnr)[.!?;] "),
    ("label", r"\d(?=\) )", r"(?:\A|\))[^(]* |(?:[:,;]|\band|\bor) \("),
    ("label", r"\d(?=\])", r"(?:\w ?|[.\]])\["),
    ("label", rf"\d(?:(?:-| {CONNECTOR} )\d)?", rf"\b(?:{LABEL}s? #?|(?:utc|gmt)[-+])"),
    ("label", r"5|10|100", r"\d/| out of |,\d (?:na|de|von|sur) "),
    ("label", rf"(?:1|100) ?(?:g|ml|km|kg|usd|eur|euro|pln){WORD_END}", r"\b(?:per|pro|za|por) "),
    ("label", rf"\d(?=[\ufe0f\u20e3]| (?:decimal|decimals|decimales){WORD_END}| d\.p{WORD_END})", ""),
    ("label", rf"1 (?:{CURRENCY}|{SYMBOL}|point)(?= (?:is|equals|to|son|equivale){WORD_END})", ""),
]
CONTEXT_RULES = [
    (kind, compile_lazily(rf"(?:{number}){_NUMBER_END}(?! \d\d\d)"), compile_suffix(context))
    for kind, number, context in _CONTEXT_PATTERNS
]
CODE_CONTEXT = compile_suffix(
    r"(?:#|\b(?:id|nr|no\.|numer|ending in|ending with|ends in|ends with)(?: is| to| es| ist|[.:])? )\**"
)
_PHONE = compile_lazily(r"\d{1,12}(?:(?:\) ?| \(|[ -])\d{2,12}){1,7}(?![.,]?\d)")
GROUPED_DIGITS = compile_lazily(r"[1-9]\d{0,2}(?:([., '_])\d{3})(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}")
_RANGE = compile_lazily(r"\d{1,3}(?: \d{3})*-\d{1,3}(?: \d{3})+|\d+-\d+")
_INSIDE_ROW = compile_lazily(r"(?<=\d )\d\d? \d")  # no context rule matches here, so a long row skips them
_INLINE_MARKER = compile_lazily(r"[2-9][.)] ")


def match_non_amount(text: str, start: int, digits_start: int, left_context: str) -> NumberMatch | None:
    """Return the date, label or phone number at `start`, if there is one. A sign may precede `digits_start`."""
    if date := DATE.match(text, digits_start):
        return NumberMatch(start, date.end(), "date")
    if start == digits_start and not _INSIDE_ROW.match(text, start):
        number = _match_context_rule(text, start, left_context) or _match_inline_marker(text, start, left_context)
        if number:
            return number
    return _match_phone_number(text, start, digits_start)


def _match_context_rule(text: str, start: int, left_context: str) -> NumberMatch | None:
    for kind, pattern, context in CONTEXT_RULES:
        match = pattern.match(text, start)
        if match and context.search(left_context[-32:]) and not match_suffix(text, match.end()).lastgroup:
            if kind == "date" and CODE_CONTEXT.search(left_context[-16:]):  # "ending in 1777" is not a year
                continue
            candidates = [parse_decimal(digits) for digits in re.findall(r"\d+", match[0])]
            return NumberMatch(start, match.end(), kind, candidates)
    return None


def _match_inline_marker(text: str, start: int, left_context: str) -> NumberMatch | None:
    """Match the next marker of a list within one line: the 2 of "1) tea 2) coffee"."""
    if _INLINE_MARKER.match(text, start) and re.search(rf"(?<![^ (*]){int(text[start]) - 1}[.)] ", left_context):
        return NumberMatch(start, start + 1, "label")
    return None


def _match_phone_number(text: str, start: int, digits_start: int) -> NumberMatch | None:
    phone = _PHONE.match(text, digits_start)
    if not phone or GROUPED_DIGITS.fullmatch(phone[0]) or _RANGE.fullmatch(phone[0]):
        return None
    groups = re.findall(r"\d+", phone[0])
    digits = "".join(groups)
    if len(digits) < 9 and not re.match(r"0\d+ ", phone[0]):
        return None
    return NumberMatch(start, phone.end(), "code", [parse_decimal(digits)], [parse_decimal(group) for group in groups])
