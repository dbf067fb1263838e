"""The numbers of a whole history, sorted for look-up, each with the call that it came from."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

from .arithmetic import Derivation, build_sum
from .evidence import Addend, Evidence
from .lexicon import WHEN, compile_suffix
from .number_match import ONE, NumberMatch
from .rounding import Interval, get_rounding_interval, parse_hedge

MAX_ADDENDS = 32  # how many of the user's latest numbers are added in pairs; with more, nearly any value is a sum

# The kinds of source that support each kind of figure: an order id is not a price.
SUPPORTING_KINDS = frozendict(
    money=("money", "plain", "sum"),
    percent=("percent", "plain"),
    plain=("plain", "money", "percent", "measure", "code", "count", "sum", "measured sum", "id tail"),
    measure=("measure", "plain", "money", "count", "sum", "measured sum"),
    code=("code", "plain", "measure", "count", "id tail", "number tail"),
)
STATED_KINDS = ("plain", "money", "percent", "measure", "code")
STATED_OR_SUM_KINDS = (*STATED_KINDS, "sum", "measured sum")
_ROUNDABLE_KINDS = ("money", "plain", "percent", "measure", "sum", "measured sum")
_RANK_CONTEXT = compile_suffix(r"#|(?:\A|\n)\| *|\b(?:no\.|nr|number|item|result|top) ")
_DATE_CONTEXT = compile_suffix(rf"(?:\b{WHEN}[.,]?|\d (?:to|and|a|y|i)) ")


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a value came from. `call_id` is None unless that is a tool result."""

    call_id: str | None = None
    derivation: Derivation | None = None


class SourceMessage(NamedTuple):
    evidence: Evidence
    origin: Origin
    is_from_user: bool = False


class NumberIndex:
    """Of several sources of one value, the latest tool result is its origin."""

    def __init__(self, sources: Sequence[SourceMessage]) -> None:
        self._origins: dict[str, dict[int, Origin]] = defaultdict(dict)
        sources = sorted(sources, key=lambda source: source.evidence.is_result)
        for source in sources:
            for kind, values in source.evidence.numbers.original.items():
                self._origins[kind].update(dict.fromkeys(values, source.origin))
        self._add_user_sums(sources)
        self._add_sourced_echoes(sources)
        self._sorted_values = {kind: sorted(origins) for kind, origins in self._origins.items()}

    def find_origin(self, number: NumberMatch, text: str) -> Origin | None:
        """Return the origin of the figure `number` in the folded `text`, or None if it has no source."""
        for interval, kinds in _iter_searches(number, text):
            if origin := self._search_interval(interval, kinds, number.sign):
                return origin
        if not number.parts:
            return self._find_position_or_date(number, text)
        origins = [self.find_value(value, SUPPORTING_KINDS["plain"]) for value, _ in number.parts]
        return origins[0] if all(origins) else None

    def find_value(self, value: int, kinds: Sequence[str], sign: int = 0) -> Origin | None:
        """Return the origin of exactly `value` among `kinds`. A `sign` of 0 matches either sign."""
        return self._search_interval(Interval(value, value), kinds, sign)

    def _search_interval(self, interval: Interval, kinds: Sequence[str], sign: int) -> Origin | None:
        signs = [sign] if sign else [1, -1]
        for kind, factor in product(kinds, signs):
            values = self._sorted_values.get(kind, [])
            low, high = sorted([factor * interval.low, factor * interval.high])
            index = bisect_left(values, low)
            if index < len(values) and values[index] <= high:
                return self._origins[kind][values[index]]
        return None

    def _find_position_or_date(self, number: NumberMatch, text: str) -> Origin | None:
        left_context = text[max(0, number.start - 32) : number.start]
        value = number.candidates[0].value
        if number.kind in ("plain", "code") and _RANK_CONTEXT.search(left_context):
            return self.find_value(value, ["position"])
        may_be_dotted_date = value % ONE and not left_context.endswith((" is ", "= "))
        if number.kind == "plain" and (may_be_dotted_date or _DATE_CONTEXT.search(left_context)):
            return self.find_value(value, ["date"])  # "28.12", "at 7"
        return None

    def _add_user_sums(self, sources: Sequence[SourceMessage]) -> None:
        addends: list[tuple[int, Addend]] = []
        for index, source in enumerate(sources):
            if source.is_from_user:
                addends += [(index, addend) for addend in source.evidence.addends[-MAX_ADDENDS:]]
        for (first_index, first), (second_index, second) in combinations(addends[-MAX_ADDENDS:], 2):
            kinds = {first.kind, second.kind}
            is_mixed = "money" in kinds and (_is_count(first) or _is_count(second))
            if (first_index, first.offset) != (second_index, second.offset) and not is_mixed:
                kind = "measured sum" if "measure" in kinds else "sum"
                self._origins[kind][first.value + second.value] = Origin(None, build_sum([first.value, second.value]))

    def _add_sourced_echoes(self, sources: Sequence[SourceMessage]) -> None:
        """An echo of a value that has a source adds its kind and its call: 8 points may really be worth $8."""
        sourced = [self._origins[kind] for kind in STATED_OR_SUM_KINDS]
        for source in sources:
            for kind, values in source.evidence.numbers.echoed.items():
                sourced_values = [value for value in values if any(value in origins for origins in sourced)]
                self._origins[kind].update(dict.fromkeys(sourced_values, source.origin))


def _is_count(addend: Addend) -> bool:
    """Whether `addend` cannot be added to money: "1 bag" and "$150" do not make $151."""
    return addend.kind == "measure" or (addend.kind == "plain" and addend.value in range(0, 10 * ONE, ONE))


def _iter_searches(number: NumberMatch, text: str) -> Iterator[tuple[Interval, Sequence[str]]]:
    """Yield each interval and the kinds to search it in, exact values first."""
    kinds = SUPPORTING_KINDS[number.kind]
    for value, _ in number.candidates:
        yield Interval(value, value), kinds
    if number.kind == "code":
        return
    hedge = parse_hedge(text, number)
    intervals = [get_rounding_interval(candidate, number, hedge) for candidate in number.candidates]
    for interval in intervals:
        yield interval, [kind for kind in kinds if kind in _ROUNDABLE_KINDS]
    for (value, _), interval in zip(number.candidates, intervals, strict=True):
        if number.kind == "percent" and value < 200 * ONE:  # 15% for 0.15
            yield Interval(interval.low // 100, interval.high // 100), ["plain"]
        elif number.kind == "plain" and value < ONE:  # 0.15 for 15%
            yield Interval(value * 100, value * 100), ["percent"]
