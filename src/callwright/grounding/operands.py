"""The operands near one point of a conversation, and the search for a derivation among them.

A wide search would derive nearly any number. So the operands are few, and the longer calculations are tried only for
an amount with a fraction, which matches by chance a hundred times less often than a whole one.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from .arithmetic import (
    Derivation,
    build_sum,
    find_interleaved_run,
    find_net_change,
    find_pair,
    find_product,
    find_run,
    find_subset,
)
from .evidence import Evidence
from .mentions import Mention
from .number_index import SUPPORTING_KINDS, NumberIndex, Origin, SourceMessage
from .number_match import ONE
from .records import AmountGroup, ResultRecords

MAX_AMOUNTS = 24  # stated amounts
MAX_WHOLE_RUN = 8  # how many of those can add up to a whole amount
MAX_WHOLE_OPERANDS = 4  # how many distinct ones can be the total that it is a remainder of
MAX_WHOLE_FACTORS = 2  # how many distinct ones can be multiplied to give one
MAX_QUANTITIES = 4  # stated numbers that are not money
MAX_COUNTS = 3  # stated multipliers
MAX_IDS = 16
MAX_RESULTS = 12
MAX_COUNTED_RESULTS = 3  # how many of those supply counts
MAX_NET_CHANGE_VALUES = 12
MAX_SUBSET_VALUES = 6
MAX_PAIRED_VALUES = 32
MIN_RECORD_QUANTITY = 20  # the fields of a record add up to a smaller number too often by chance


class OperandWindow:
    """The latest sourced figures, and the latest results that have records."""

    def __init__(self, index: NumberIndex) -> None:
        self.amount_count = 0  # of all amounts added so far
        self._index = index
        self._amounts: deque[int] = deque(maxlen=MAX_AMOUNTS)
        self._answer_amounts: deque[int] = deque(maxlen=MAX_WHOLE_RUN)
        self._quantities: deque[int] = deque(maxlen=MAX_QUANTITIES)
        self._counts: deque[int] = deque(maxlen=MAX_COUNTS)
        self._ids: deque[int] = deque(maxlen=MAX_IDS)
        self._answer_ids: deque[int] = deque(maxlen=MAX_IDS)
        self._results: deque[SourceMessage] = deque(maxlen=MAX_RESULTS)

    def start_answer(self) -> None:
        self._answer_amounts.clear()
        self._answer_ids.clear()
        self._quantities.clear()  # small numbers are common, so only those of one answer are combined

    def add_result(self, source: SourceMessage) -> None:
        self._results.appendleft(source)

    def add_operand(self, mention: Mention, value: int) -> None:
        if not value:
            return
        if mention.is_amount:
            is_restated = not self._answer_amounts and self._amounts and self._amounts[-1] == value
            if not is_restated:
                self._amounts.append(value)
            self._answer_amounts.append(value)
            self.amount_count += 1
        if mention.is_quantity:
            self._quantities.append(value)
        if mention.is_count and value // ONE not in self._counts:
            self._counts.append(value // ONE)
        if mention.number.kind == "code":
            self._ids.append(value)
            self._answer_ids.append(value)

    def derive_amount(self, target: int) -> Origin | None:
        counts = self._list_counts()
        search = self._search_for_fraction if target % ONE else self._search_for_whole
        if derivation := next(filter(None, search(target, counts)), None):
            return Origin(derivation=derivation)
        return self._search_records(target, counts)

    def derive_leading_total(self, target: int, following_count: int) -> Origin | None:
        """Derive a whole amount from the `following_count` amounts that the answer has stated since."""
        values = list(self._amounts)
        if not 0 < following_count <= min(len(values), MAX_WHOLE_RUN):
            return None
        following = values[-following_count:]
        derivation = find_product(target, following[:1], self._list_counts())
        if following_count > 1:
            derivation = find_product(target, following, [1]) or derivation
        if following_count <= 2:
            derivation = find_pair(target, values[-2:]) or derivation
        return Origin(derivation=derivation) if derivation else None

    def derive_quantity(self, target: int) -> Origin | None:
        values = list(self._quantities)
        derivation = find_pair(target, values) or find_run(target, values)
        for first, second in pairwise(values):
            if second % ONE == 0:
                derivation = derivation or find_product(target, [first], [second // ONE])
        if derivation:
            return Origin(derivation=derivation)
        for source in self._results:
            total = source.evidence.records.quantity_totals.get(target)
            if total and all(self._index.find_value(term.value, SUPPORTING_KINDS["measure"]) for term in total):
                return Origin(source.origin.call_id, total)
        if target >= MIN_RECORD_QUANTITY * ONE:
            return self._search_records(target, counts=[])
        return None

    def _list_counts(self) -> list[int]:
        counts = set(self._counts)
        for source in islice(self._results, MAX_COUNTED_RESULTS):
            if source.evidence.records.is_small:
                counts.update(sorted(source.evidence.records.counts)[-MAX_COUNTS:])
        return sorted(filter(self._is_sourced_count, counts - {0, 1}))

    def _is_sourced_count(self, count: int) -> bool:
        return count == 1 or bool(self._index.find_value(count * ONE, SUPPORTING_KINDS["plain"]))

    def _list_identified_amounts(self) -> list[int]:
        """Return the amount of each record whose id is stated: naming a gift card refers to its balance."""
        amounts = []
        for source in self._results:
            amounts_by_id = source.evidence.records.amounts_by_id
            identified = {amounts_by_id[record_id] for record_id in self._ids if record_id in amounts_by_id}
            amounts += sorted(identified & source.evidence.original_amounts)
        return amounts[:MAX_IDS]

    def _search_for_whole(self, target: int, counts: Sequence[int]) -> Iterator[Derivation | None]:
        """Yield the outcome of each search among the stated amounts, simplest first."""
        values = list(self._amounts)[-MAX_WHOLE_RUN:]
        operands = _keep_last_occurrences(values)[-MAX_WHOLE_OPERANDS:]
        yield find_run(target, values)
        yield find_pair(target, operands[-2:])
        total = max(operands, default=0)
        if total - target in self._answer_amounts:  # the remainder of a payment
            yield build_sum([total, target - total])
        for operand in operands[-MAX_WHOLE_FACTORS:]:
            yield find_product(target, [operand], counts)

    def _search_for_fraction(self, target: int, counts: Sequence[int]) -> Iterator[Derivation | None]:
        values = list(self._amounts)
        operands = _keep_last_occurrences(values)
        yield find_pair(target, operands)
        yield find_run(target, values)
        for operand in operands:
            yield find_product(target, [operand], counts)
        yield find_product(target, values[-2:], counts)
        yield find_interleaved_run(target, values)
        yield find_net_change(target, values[-MAX_NET_CHANGE_VALUES:])
        yield find_subset(target, operands[-MAX_SUBSET_VALUES:])
        for identified in self._list_identified_amounts():
            for operand in operands[-MAX_WHOLE_OPERANDS:]:
                yield find_pair(target, [identified, operand])

    def _search_records(self, target: int, counts: Sequence[int]) -> Origin | None:
        for source in self._results:
            records = source.evidence.records
            for group in records.groups:
                for derivation in self._search_group(target, group, records, counts):
                    if derivation and self._has_sourced_terms(derivation, source.evidence):
                        return Origin(source.origin.call_id, derivation)
        return None

    def _search_group(
        self, target: int, group: AmountGroup, records: ResultRecords, counts: Sequence[int]
    ) -> Iterator[Derivation | None]:
        """Yield the outcome of each search in `group`, which is one of `records`."""
        has_fraction = target % ONE != 0
        is_short = len(group.values) <= MAX_SUBSET_VALUES
        if has_fraction or records.is_small or group.is_identified_by(self._answer_ids):
            yield group.totals.get(target)
        if records.is_small and is_short:
            yield find_product(target, group.values, counts)
        if is_short and (has_fraction or len(records.groups) == len(group.records) == 1):
            yield find_pair(target, group.values)
        if is_short and has_fraction:
            yield find_subset(target, group.values)
        elif (
            has_fraction and len(group.values) <= MAX_PAIRED_VALUES and not set(group.values).isdisjoint(self._amounts)
        ):
            yield find_pair(target, group.values)

    def _has_sourced_terms(self, derivation: Derivation, evidence: Evidence) -> bool:
        """An amount that repeats the call is no operand: the model chose it, and the result already reflects it."""
        return all(
            abs(value) in evidence.original_amounts and self._is_sourced_count(quantity)
            for value, quantity in derivation
        )


def _keep_last_occurrences(values: Sequence[int]) -> list[int]:
    return list(dict.fromkeys(reversed(values)))[::-1]
