"""A number in a message, with what its context says about its use in a calculation."""

from dataclasses import dataclass

from .lexicon import compile_lazily, compile_suffix
from .number_match import ONE, NumberMatch
from .rounding import Hedge, parse_hedge

MAX_COUNT = 1000
_RANGE_START = compile_suffix(r"\d(?:-| to )")
_RANGE_END = compile_lazily(r"(?:-| to )\d")


@dataclass(frozen=True, slots=True)
class Mention:
    """`text` is the folded text that the offsets of `number` refer to."""

    number: NumberMatch
    text: str

    @property
    def hedge(self) -> Hedge | None:
        return parse_hedge(self.text, self.number)

    @property
    def is_amount(self) -> bool:
        """Whether it may be money."""
        return self.number.kind == "money" or (self.number.kind == "plain" and not self._is_whole)

    @property
    def is_quantity(self) -> bool:
        return self.number.kind in ("plain", "measure", "prose") and not self._is_in_range

    @property
    def is_count(self) -> bool:
        return self.is_quantity and self._is_whole and self.number.candidates[0].value <= MAX_COUNT * ONE

    @property
    def _is_whole(self) -> bool:
        return any(candidate.precision >= ONE for candidate in self.number.candidates)

    @property
    def _is_in_range(self) -> bool:
        """Whether it is a bound, as in "5 to 7 business days"."""
        start = self.number.start
        end = self.number.end
        return bool(_RANGE_START.search(self.text, max(0, start - 5), start) or _RANGE_END.match(self.text, end))
