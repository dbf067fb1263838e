"""Parse what follows a number: a scale, a unit, a currency or a percent sign."""

import re

from .lexicon import (
    CENTS,
    CONNECTOR,
    CURRENCY,
    LETTER_SCALES,
    PERCENT,
    SCALES,
    SYMBOL,
    UNIT,
    UNIT_FACTORS,
    WORD_END,
    build_alternation,
    compile_lazily,
)
from .number_match import CENT, ONE, Candidate, Kind, NumberMatch

SUFFIX = compile_lazily(rf"""(?:\*{{0,2}}[ -]?
        (?P<scale>{build_alternation(" ".join(SCALES))}|k|m|b|t|(?<=\d)mm){WORD_END}
        (?:(?:(?<=tys)|(?<=mio)|(?<=mrd))\.(?= ))?(?: (?P<rest>\d{{1,3}}) (?:thousand|tys\.?|mil){WORD_END})?)?
    (?:\*{{0,2}} ?(?P<percent>\\?%|{PERCENT}{WORD_END})| ?(?P<cents>{CENTS}){WORD_END}
    |(?= ?(?P<unit>[°º]|{UNIT}{WORD_END}))
    |\*{{0,2}}(?: de)?[ -]?(?P<money>{SYMBOL}(?!\d)|{CURRENCY}{WORD_END})
        (?: (?:{CONNECTOR} |con )?(?P<change>\d\d?) {CENTS}{WORD_END})?)?""")
RANGE_END = compile_lazily(rf"(?: ?- ?| {CONNECTOR} ){SYMBOL}?\d{{1,4}}(?:[.,]\d{{1,3}})?")


def match_suffix(text: str, position: int) -> re.Match[str]:
    suffix = SUFFIX.match(text, position)
    assert suffix  # every part of the pattern is optional
    return suffix


def get_suffix_kind(suffix: re.Match[str], default: Kind) -> Kind:
    if suffix["percent"]:
        return "percent"
    if suffix["money"] or default == "money":
        return "money"
    if suffix["unit"]:
        return "measure"
    return default


def apply_suffix(number: NumberMatch, suffix: re.Match[str], text: str) -> None:
    """Scale `number` by "million" or "cents". The first number of a range may share the suffix of the second."""
    shared_suffix = _match_shared_suffix(suffix, text)
    exponents = _list_exponents(number, suffix, shared_suffix)
    if shared_suffix and not shared_suffix["money"] and number.kind == "plain":
        number.kind = get_suffix_kind(shared_suffix, "plain")
    number.candidates = [
        Candidate(value * 10 ** (exponent + 2) // 100, precision * 10 ** (exponent + 2) // 100)
        for value, precision in number.candidates
        for exponent in exponents
    ]
    if factor := UNIT_FACTORS.get(suffix["unit"]):
        number.candidates += [Candidate(value * factor, 0) for value, _ in number.candidates]
    for group, precision in ("rest", 1000 * ONE), ("change", CENT):  # 2 million 350 thousand; $8 and 75 cents
        if suffix[group]:
            addend = int(suffix[group]) * precision
            number.candidates = [Candidate(value + addend, precision) for value, _ in number.candidates]


def _match_shared_suffix(suffix: re.Match[str], text: str) -> re.Match[str] | None:
    if suffix["scale"] or suffix["percent"]:
        return None
    range_end = RANGE_END.match(text, suffix.end())
    return range_end and match_suffix(text, range_end.end())


def _list_exponents(number: NumberMatch, suffix: re.Match[str], shared_suffix: re.Match[str] | None) -> list[int]:
    """Return each power of ten that the suffix can stand for."""
    scale = (shared_suffix or suffix)["scale"]
    exponents = [0]
    if scale:
        exponents = [SCALES.get(scale.replace(" ", "_")) or LETTER_SCALES[scale]]
        may_be_unit = scale in LETTER_SCALES and number.kind != "money" and suffix[0] != "k"
        if shared_suffix or may_be_unit:
            exponents.append(0)
    if suffix["cents"]:
        exponents.append(-2)
    return exponents
