"""The range of exact values that a rounded figure can stand for."""

from typing import Literal, NamedTuple

from .lexicon import ABOUT, OVER, UNDER, compile_lazily, compile_suffix
from .number_match import ONE, Candidate, NumberMatch

type Hedge = Literal["about", "over", "under"]

TRAILING_HEDGE = compile_lazily(r"\+| (?:or so|approx|approximately|aprox|aproximadamente|mas o menos|environ)\b")
_LEADING_HEDGE = compile_suffix(
    rf"(?:[~≈]|\b(?:{ABOUT}|(?P<over>{OVER})|(?P<under>{UNDER}))\.? )[ *]*(?:[a-z]{{1,3}} ?)?"
)


class Interval(NamedTuple):
    """The magnitudes from `low` to `high`, inclusive."""

    low: int
    high: int


def parse_hedge(text: str, number: NumberMatch) -> Hedge | None:
    """Return how the words around `number` qualify it, if they do."""
    if leading := _LEADING_HEDGE.search(text[max(0, number.start - 32) : number.start]):
        if leading["over"]:
            return "over"
        if leading["under"]:
            return "under"
        return "about"
    if trailing := TRAILING_HEDGE.match(text, number.end):
        return "over" if trailing[0] == "+" else "about"
    return None


def get_rounding_interval(candidate: Candidate, number: NumberMatch, hedge: Hedge | None) -> Interval:
    """Return the values that round to `candidate`. Its trailing zeros are significant unless it has a `hedge`."""
    value, precision = candidate
    magnitude = max(precision, 1)  # the value of the last digit that is not zero
    while value and value % (magnitude * 10) == 0:
        magnitude *= 10
    step = magnitude
    if value // magnitude % 5 == 0:  # rounded to the nearest 5, 50 or 500
        step *= 5
    # 1.4 degrees is "1 degree", but 1.4 million is not "1 million".
    tolerance = precision // 2
    if number.kind != "measure" or precision > ONE:
        tolerance = min(tolerance, value * 15 // 100)
    match hedge:
        case "over":
            return Interval(value, value + min(magnitude - 1, value // 4))
        case "under":
            return Interval(value - max(min(magnitude - 1, value // 10), min(step - 1, value // 50)), value)
        case "about":
            tolerance = max(tolerance, min(magnitude // 2, value // 10), min(step // 2, value // 100))
        case None if number.kind == "plain" and number.candidates == [(value, ONE)] and value < 10 * ONE:
            tolerance = 0  # a count: "3 pizzas" is not a rounded 2.99
        case None if precision == ONE and magnitude >= 100 * ONE and value > 10 * magnitude:
            tolerance = max(tolerance, min(magnitude // 2, value // 200))  # 313,000 is evidently rounded
    return Interval(value - tolerance, value + tolerance)
