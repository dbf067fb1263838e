"""A number found in a text, and the values that it can have."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

DECIMAL_PLACES = 120  # values are integer multiples of 10**-DECIMAL_PLACES: exact, and fast to compare
ONE: int = 10**DECIMAL_PLACES
CENT = ONE // 100

# A "measure" has a unit that is not money. A "code" is an id or a phone number, and is never rounded. A "label"
# numbers a list item or a step. "prose" is a number that needs no source: "two options", a recent year.
type Kind = Literal["plain", "money", "percent", "measure", "code", "date", "label", "prose"]


class Candidate(NamedTuple):
    """One way to parse a number: its magnitude, and the value of its last written digit."""

    value: int
    precision: int


@dataclass(slots=True)
class NumberMatch:
    """The number at `text[start:end]`."""

    start: int
    end: int
    kind: Kind
    candidates: list[Candidate] = field(default_factory=list)
    parts: list[Candidate] = field(default_factory=list)  # if it may be several numbers: "100 200", "[1,200]"
    sign: int = 0  # 0 matches either sign, as in "you owe $50"

    @property
    def all_values(self) -> list[int]:
        return [candidate.value for candidate in self.candidates + self.parts]


def parse_decimal(whole: str, fraction: str = "", exponent: int = 0) -> Candidate:
    """Parse the digits before and after the decimal point."""
    precision = 10 ** max(0, DECIMAL_PLACES + exponent - len(fraction))
    return Candidate(int(whole + fraction) * precision, precision)
