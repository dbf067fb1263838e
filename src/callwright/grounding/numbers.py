"""Find the numbers in a text, and every value that each can have.

Streaming depends on two rules. A number is parsed from at most `CONTEXT_LENGTH` characters on either side, and no
pattern reads forward past a word that it does not spell out in full. See `lookahead.py`.
"""

import re
from collections.abc import Iterator

from .lexicon import ENGLISH, NEGATIVE, SYMBOL, WORD_END, compile_lazily, compile_suffix
from .non_amounts import CODE_CONTEXT, GROUPED_DIGITS, match_non_amount
from .number_match import Candidate, NumberMatch, parse_decimal
from .number_words import parse_spelled_number
from .suffixes import apply_suffix, get_suffix_kind, match_suffix

CONTEXT_LENGTH = 80

PREFIX = rf"(?:(?<![\w%)/.+-])[-+])?(?:{SYMBOL} ?-?)?"
_NUMBER_START = compile_lazily(rf"(?P<prefix>{PREFIX})(?:\d|(?<![\w.,)])\.\d)|(?<![^\W\d])[a-z]+")
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_EXPONENT_TABLE = str.maketrans(SUPERSCRIPTS + "⁻", "0123456789-", "^")
NUMERAL = compile_lazily(rf"""(?P<digits>[1-9]\d{{0,2}}(?:(?:[ '_]|\{{,\}}|\\,)\d{{3}}(?!\d)){{1,9}}
        (?:[.,]\d{{1,40}})?
    |\d{{1,40}}(?:[.,]\d{{1,40}}){{0,12}}|\.\d{{1,40}})
    (?:(?:e| ?[x×] ?10(?!\d|[-+]))(?P<exponent>\^?[-+]?\d{{1,3}}|⁻?[{SUPERSCRIPTS}]{{1,3}})(?!\w))?""")
_MONEY_CONTEXT = compile_suffix(r"(?<![a-z])(?:usd|eur|pln|gbp|chf) ?")
_SIGNED_CONTEXT = compile_suffix(r"""\b(?:balance|temperature|temperatura?|saldo|kontostand)\b[a-z ]{0,24}
    (?: is| is now| is currently| of| wynosi| to| es| es de| betragt| ist|:)[ *]+""")
NEGATIVE_WORD = compile_lazily(rf"(?: degrees| grados| stopni| grad| ?[°º](?:c|f)?)? ?\b{NEGATIVE}{WORD_END}")
_IDENTIFIER_CONTEXT = compile_suffix(r"(?!\bx)[a-z]-?")
_SNAKE_CASE_ID = compile_lazily(r"(?<=[a-z]_)\d{4}")
_DIGIT_ROW = compile_lazily(r"\d\d?(?: \d\d?(?= \d)){15,23}")  # shorter than CONTEXT_LENGTH
_LIST_CONTEXT = compile_suffix(r"\[[\d., -]*")


def scan_numbers(text: str, position: int = 0) -> Iterator[NumberMatch]:
    """Yield each number, date and label in the folded `text`, from `position` on."""
    while match := _NUMBER_START.search(text, position):
        if match["prefix"] is None:
            number = parse_spelled_number(text, match)
        else:
            number = _parse_numeral(text, match.start(), match.end("prefix"))
        position = match.end()
        if number:
            position = number.end
            yield number


def _parse_numeral(text: str, start: int, digits_start: int) -> NumberMatch:
    if row := _DIGIT_ROW.match(text, start):  # parsed as one figure, since no context applies to its digits
        return NumberMatch(start, row.end(), "plain", parts=list(map(parse_decimal, dict.fromkeys(row[0].split()))))
    prefix = text[start:digits_start]
    left_context = text[max(0, start - CONTEXT_LENGTH) : start]
    number = NumberMatch(start, start, "plain")
    if prefix.strip("+-") or _MONEY_CONTEXT.search(left_context[-5:]):
        number.kind = "money"
    elif non_amount := match_non_amount(text, start, digits_start, left_context):
        return non_amount
    numeral = NUMERAL.match(text, digits_start)
    assert numeral
    suffix = match_suffix(text, numeral.end())
    number.end = suffix.end()
    number.kind = get_suffix_kind(suffix, number.kind)
    digits = re.sub(r"\{,\}|\\,", "_", numeral["digits"])  # LaTeX's thousands separators
    exponent = int((numeral["exponent"] or "0").translate(_EXPONENT_TABLE))
    _parse_digits(number, digits, exponent, left_context + prefix, has_currency_suffix=bool(suffix["money"]))
    if digits == "1" and text.startswith((" =", " point ="), number.end):  # €1 = 4.3 zł
        number.kind = "label"
    elif number.kind == "plain" and not prefix and _IDENTIFIER_CONTEXT.search(left_context[-3:]):
        if len(digits) < 3:  # part of a name: B12
            return NumberMatch(start, number.end, "label")
        number.kind = "code"
    elif number.kind == "plain" and (CODE_CONTEXT.search(left_context[-16:]) or _SNAKE_CASE_ID.match(text, start)):
        number.kind = "code"
    apply_suffix(number, suffix, text)
    number.sign = _parse_sign(text, prefix, suffix, left_context)
    return number


def _parse_sign(text: str, prefix: str, suffix: re.Match[str], left_context: str) -> int:
    """Return 1 or -1, or 0 if the text does not determine the sign."""
    if "-" in prefix and not left_context.endswith("\n"):  # at the start of a line it may be a bullet
        return -1
    if "+" in prefix:
        return 1
    # A balance or a temperature without a minus is positive, unless a word replaces the minus.
    if suffix["unit"] in ("°", "º") or _SIGNED_CONTEXT.search(left_context[-48:]):
        return int(not (NEGATIVE_WORD.search(left_context) or NEGATIVE_WORD.match(text, suffix.end())))
    return 0


def _parse_digits(
    number: NumberMatch, digits: str, exponent: int, left_context: str, *, has_currency_suffix: bool
) -> None:
    """Decide which separators group thousands, which is the decimal point, and which separate numbers."""
    whole, separator, fraction = _split_at_last_separator(digits)
    is_grouped = bool(GROUPED_DIGITS.fullmatch(digits))
    has_grouped_whole = GROUPED_DIGITS.fullmatch(whole) and not (separator and separator in whole)
    is_decimal = bool(not whole or whole.isdigit() or has_grouped_whole)
    if is_grouped and separator and whole.isdigit():  # 1,234 or 1.234
        is_english = ENGLISH.search(left_context) or (separator == "," and left_context.endswith(("$", "£", "€")))
        if is_english and not (separator == "." and has_currency_suffix):  # "4.250 €" may be copied from a source
            is_grouped = separator == ","
            is_decimal = separator == "."
        elif fraction.endswith("00") or (number.kind == "money" and fraction.endswith("0")):
            is_decimal = False
    is_list = "," in digits and number.kind == "plain" and _LIST_CONTEXT.search(left_context)
    is_version = digits.count(".") > 1 and "," not in digits  # 3.4.2 is one value, and differs from 3.2.4
    if (is_grouped or is_version) and not is_list:
        number.candidates.append(parse_decimal(re.sub(r"\D", "", digits), "", exponent))
    if is_decimal and not is_list and (separator or not is_grouped):
        number.candidates.append(parse_decimal(re.sub(r"\D", "", whole), fraction, exponent))
    is_csv_row = "," in digits and left_context.endswith(",")
    is_spaced_row = " " in digits and separator != "," and number.kind == "plain"
    if not number.candidates or is_csv_row or is_spaced_row:
        number.parts = _parse_row(digits)


def _split_at_last_separator(digits: str) -> tuple[str, str, str]:
    index = max(digits.rfind(","), digits.rfind("."))
    if index < 0:
        return digits, "", ""
    return digits[:index], digits[index], digits[index + 1 :]


def _parse_row(digits: str) -> list[Candidate]:
    """Parse `digits` as several numbers that commas or spaces separate."""
    parts = []
    for part in re.split("[, ]", digits):
        if part.replace(".", "", 1).isdigit():
            whole, _, fraction = part.partition(".")
            parts.append(parse_decimal(whole, fraction))
        else:
            parts += map(parse_decimal, re.findall(r"\d+", part))
    return parts
