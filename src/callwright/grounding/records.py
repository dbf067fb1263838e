"""The amounts in a JSON result that belong together: the fields of one record, or one field of a list's records."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from .arithmetic import Derivation, Term, build_sum, evaluate_derivation
from .fields import (
    SELECTOR_KEY,
    NumberLiteral,
    classify_source_number,
    convert_to_base_unit,
    is_keyed_collection,
    normalize_key,
    parse_json,
    scan_field,
)
from .lexicon import fold_text
from .number_match import ONE

MAX_GROUPS = 128  # for each result
_MAX_SMALL_RESULT_GROUPS = 4
_MAX_AMOUNT_LENGTH = 32


@dataclass(slots=True)
class Record:
    """The numbers in one JSON object, by key."""

    amounts: dict[str, int] = field(default_factory=dict)
    quantities: list[int] = field(default_factory=list)
    ids: set[int] = field(default_factory=set)

    @property
    def quantity(self) -> int:
        return self.quantities[0] if len(self.quantities) == 1 else 1


@dataclass(frozen=True, slots=True)
class AmountGroup:
    """Amounts that may be combined. `totals` are the calculations that use all of them, by magnitude."""

    values: list[int]
    totals: dict[int, Derivation]
    records: list[Record]

    def is_identified_by(self, ids: Collection[int]) -> bool:
        """Whether `ids` names each record of the group."""
        return not any(record.ids.isdisjoint(ids) for record in self.records)


@dataclass(slots=True)
class ResultRecords:
    groups: list[AmountGroup] = field(default_factory=list)
    counts: set[int] = field(default_factory=set)  # the lengths of its lists, and its quantity fields
    quantity_totals: dict[int, Derivation] = field(default_factory=dict)
    amounts_by_id: dict[int, int] = field(default_factory=dict)  # for records that have one amount

    @property
    def is_small(self) -> bool:
        """Whether it has so few groups that an answer need not say which one it means."""
        return len(self.groups) <= _MAX_SMALL_RESULT_GROUPS


def parse_records(text: str) -> ResultRecords:
    """Return the first `MAX_GROUPS` groups of the JSON `text`, outermost first."""
    result = ResultRecords()
    queue = [parse_json(text)]
    for value in queue:
        if len(result.groups) >= MAX_GROUPS:
            break
        if isinstance(value, dict):
            record = _parse_record(value)
            result.groups += _build_record_groups(record)
            result.counts.update(record.quantities)
            if len(record.amounts) == 1:
                result.amounts_by_id.update(dict.fromkeys(record.ids, abs(*record.amounts.values())))
            children = list(value.values())
            if is_keyed_collection(value):
                _add_columns(result, children)
        elif isinstance(value, list):
            children = value
            _add_columns(result, children)
            result.counts.add(len(children))
        else:
            continue
        queue += [child for child in children if isinstance(child, dict | list)]
    del result.groups[MAX_GROUPS:]
    return result


def _build_record_groups(record: Record) -> Iterator[AmountGroup]:
    values = list(record.amounts.values())
    totals: list[Derivation] = []
    if len(values) > 1:
        totals.append(build_sum(values))
    if record.quantity > 1:
        totals += [(Term(value, record.quantity),) for value in values]
    if totals:
        yield AmountGroup(values, _index_by_magnitude(totals), [record])


def _add_columns(result: ResultRecords, items: list[Any]) -> None:
    records = [_parse_list_item(item) for item in items]
    columns: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        for key in record.amounts:
            columns[key].append(record)
    for key, column in columns.items():
        if len(column) > 1:
            total = tuple(Term(record.amounts[key], record.quantity) for record in column)
            result.groups.append(AmountGroup([term.value for term in total], _index_by_magnitude([total]), column))
    quantities = [record.quantity * ONE for record in records if len(record.quantities) == 1]
    if len(quantities) > 1:
        result.quantity_totals[sum(quantities)] = build_sum(quantities)


def _index_by_magnitude(totals: list[Derivation]) -> dict[int, Derivation]:
    return {abs(evaluate_derivation(total)): total for total in totals}


def _parse_list_item(item: Any) -> Record:
    """Parse `item` together with the amounts of the objects directly in it, such as "prices": {"economy": 152}."""
    if not isinstance(item, dict):
        return _parse_record({"": item})
    record = _parse_record(item)
    for name, child in item.items():
        if isinstance(child, dict):
            record.amounts.update({f"{name}.{key}": value for key, value in _parse_record(child).amounts.items()})
    return record


def _parse_record(fields: dict[str, Any]) -> Record:
    record = Record()
    for name, value in fields.items():
        if isinstance(value, str) and len(value) <= _MAX_AMOUNT_LENGTH:
            _add_field(record, normalize_key(name), value)
    return record


def _add_field(record: Record, key: str, field_value: str) -> None:
    text = fold_text(field_value)
    number = next(scan_field(text), None)
    if not number or len(number.candidates) != 1 or number.kind in ("date", "label"):
        return
    kind = classify_source_number(number, text, key)
    value = number.candidates[0].value * (number.sign or 1)
    is_digit_string = text.isdecimal() and not isinstance(field_value, NumberLiteral)  # "last_four": "7447"
    if kind == "code" or is_digit_string:
        record.ids.add(value)
    elif number.end - number.start < len(text) or SELECTOR_KEY.search(key) or not value:
        return
    elif kind == "measure" and value % ONE == 0:
        record.quantities.append(value // ONE)
    elif kind in ("plain", "money"):
        record.amounts[key] = (convert_to_base_unit([value], key) or [value])[0]
