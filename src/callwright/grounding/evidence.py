"""The numbers and words that one message is a source for, excluding those that the model supplied."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from .code_mask import mask_code
from .fields import (
    JSON_NUMBER,
    SELECTOR_KEY,
    classify_source_number,
    convert_to_base_unit,
    iter_fields,
    iter_string_fields,
    scan_field,
)
from .lexicon import compile_lazily, fold_text
from .mentions import Mention
from .names import TokenIndex
from .number_match import CENT, ONE, Candidate, NumberMatch
from .numbers import scan_numbers
from .records import ResultRecords, parse_records
from .tokens import tokenize_text

# Besides the kinds of `NumberMatch`: a "count" is a list's length or another number that is not an amount, a
# "position" is an index in a list, a "date" is a component of one, and "given" is a user's date component or label.
# An "id tail" is the last digits of an id. A "number tail" is weaker, and supports only a figure written as an id.
type ValuesByKind = defaultdict[str, set[int]]

MAX_RESULT_OPERANDS = 2  # a result with more numbers is used only through its records
MAX_USER_OPERANDS = 64
_SMALL_OPERAND = compile_lazily(r"(?<=[\w)]) ?(?:[*/%+-]|\*\*|//) ?\d(?![\d_e]|[.,]\d)")


class MessageNumbers(NamedTuple):
    original: ValuesByKind
    echoed: ValuesByKind  # repeated from the arguments of the call


class Addend(NamedTuple):
    """One candidate value of the amount at `offset` in a message."""

    kind: str
    offset: int
    value: int


class Evidence:
    """One message's text, parsed on first use. For a tool result, `arguments` are those of its call."""

    def __init__(self, text: str, arguments: tuple[str, ...] | None = None) -> None:
        self.text = text
        self.arguments = arguments

    @property
    def is_result(self) -> bool:
        return self.arguments is not None

    @cached_property
    def token_index(self) -> TokenIndex:
        echoed = {token for _, value in iter_string_fields(*self.arguments or ()) for token in tokenize_text(value)}
        texts = [value for _, value in iter_string_fields(self.text)]
        return TokenIndex(texts, echoed)

    @cached_property
    def addends(self) -> list[Addend]:
        """Each candidate value of each amount, in text order."""
        addends = []
        for mention in self._mentions:
            number = mention.number
            kind = classify_source_number(number, mention.text, "")
            if kind in ("plain", "money", "measure"):
                addends += [Addend(kind, number.start, value * (number.sign or 1)) for value, _ in number.candidates]
        return addends

    @cached_property
    def answer_mentions(self) -> list[Mention]:
        """The numbers of the text, if it is an answer."""
        return list(scan_answer(self.text))

    @cached_property
    def operand_mentions(self) -> list[Mention]:
        """The numbers that a later answer may calculate with without stating them."""
        if not self.is_result:
            return self._mentions[-MAX_USER_OPERANDS:]
        amounts = self.original_amounts
        if len(amounts) > MAX_RESULT_OPERANDS:
            return []
        return [Mention(NumberMatch(0, 0, "money", [Candidate(value, 1)]), "") for value in sorted(amounts - {ONE})]

    @cached_property
    def original_amounts(self) -> set[int]:
        """The magnitudes that may be money, excluding those that repeat the call's arguments."""
        return {abs(value) for kind in ("plain", "money") for value in self.numbers.original.get(kind, ())}

    @cached_property
    def records(self) -> ResultRecords:
        return parse_records(self.text)

    @cached_property
    def _mentions(self) -> list[Mention]:
        text = fold_text(self.text)
        return [Mention(number, text) for number in scan_field(text)]

    @cached_property
    def numbers(self) -> MessageNumbers:
        numbers = MessageNumbers(defaultdict(set), defaultdict(set))
        for key, value in iter_fields(self.text):
            if isinstance(value, int):
                numbers.original["count"].add(value * ONE)
                numbers.original["position"].update(range(ONE, (value + 1) * ONE, ONE))
            elif value is self.text and not self.is_result:  # prose, which is scanned once
                self._add_field(numbers, key, fold_text(value), (mention.number for mention in self._mentions))
            else:
                text = fold_text(value)
                self._add_field(numbers, key, text, scan_field(text))
        return numbers

    @cached_property
    def _argument_values(self) -> tuple[set[int], set[int]]:
        """The amounts and the ids that the model wrote in the call."""
        amounts: set[int] = set()
        ids: set[int] = set()
        for key, argument in iter_string_fields(*self.arguments or ()):
            text = fold_text(argument)
            if "(" in text:  # source code: max(1,4500) contains no 1.45, and the result of x/2 may really be 2
                text = _SMALL_OPERAND.sub("", text)
                text += "\n" + text.replace(",", ", ")
            for number in scan_field(text):
                values = number.all_values + convert_to_base_unit(number.all_values, key)
                values += [(value + CENT // 2) // CENT * CENT for value in values if value > ONE]  # echoed as money
                if SELECTOR_KEY.search(key):
                    ids.update(values)
                else:
                    amounts.update(values)
        return amounts, ids

    def _add_field(self, numbers: MessageNumbers, key: str, text: str, matches: Iterable[NumberMatch]) -> None:
        argument_amounts, argument_ids = self._argument_values
        # A field such as "balance" does not echo an id that happens to equal it.
        is_amount_field = not SELECTOR_KEY.search(key) and JSON_NUMBER.fullmatch(text)
        for number in matches:
            values = number.all_values + convert_to_base_unit(number.all_values, key)
            if number.kind == "percent":
                values += [value // 100 for value in values]
            if argument_amounts.isdisjoint(values) and (is_amount_field or argument_ids.isdisjoint(values)):
                self._add_number(numbers.original, number, text, key)
            else:
                self._add_number(numbers.echoed, number, text, key)
                if values == [ONE]:  # "a pizza", sent as a quantity of 1
                    numbers.original["count"].add(ONE)
        if self.is_result:
            numbers.original["count"].update(count * ONE for count in _count_listed_items(text.strip()))

    def _add_number(self, values_by_kind: ValuesByKind, number: NumberMatch, text: str, key: str) -> None:
        if number.kind == "date":
            self._add_date(values_by_kind, text[number.start : number.end])
            return
        if number.kind == "label" and not self.is_result:  # "step 2", "to 3 decimals"
            values_by_kind["given"].update(number.all_values)
        kind = classify_source_number(number, text, key)
        values = [value * (number.sign or 1) for value in number.all_values]
        converted = convert_to_base_unit(values, key)
        values_by_kind[kind].update(converted or values)
        if converted:
            values_by_kind["count"].update(values)
        _add_tails(values_by_kind, text[number.start : number.end], kind)
        for value in values:
            if value >= 10**8 * ONE and value % ONE == 0:  # a card's last digits, a phone number's local form
                values_by_kind["code"].update(value % (10**length * ONE) for length in (4, 9, 10))

    def _add_date(self, values_by_kind: ValuesByKind, date: str) -> None:
        components = [int(digits) * ONE for digits in re.findall(r"\d+", date)]
        values_by_kind["count"].update(year for year in components if 1500 * ONE < year < 2200 * ONE)
        if not self.is_result:
            values_by_kind["given"].update(components)
        values_by_kind["date"].update(components)
        values_by_kind["date"].update(hour % (12 * ONE) for hour in components)  # 19:00 is "at 7"
        for first, second in pairwise(components):  # 15.03
            values_by_kind["date"].update((first + second // 100, second + first // 100))


def scan_answer(answer: str) -> Iterator[Mention]:
    """Yield the numbers of `answer` that are outside its code and URLs."""
    text = mask_code(fold_text(answer))
    return (Mention(number, text) for number in scan_numbers(text))


def _add_tails(values_by_kind: ValuesByKind, digits: str, kind: str) -> None:
    """Add the last digits of an id, as in "the card ending in 6644"."""
    if not digits.isdecimal() or (kind != "code" and len(digits) < 6):
        return
    for length in range(3, min(len(digits), 9)):
        tail_kind = "id tail" if kind == "code" and length > 3 else "number tail"
        values_by_kind[tail_kind].add(int(digits[-length:]) * ONE)


def _count_listed_items(text: str) -> list[int]:
    """Return the possible item counts of a result that is not JSON: bullets, lines, or a printed Python list."""
    if text.startswith("["):
        return [text.count("{") or text.count(",") + 1]
    if bullets := re.findall(r"(?m)^ *(?:[-*•]|\d+[.)]) ", text):
        return [len(bullets)]
    line_count = len(text.splitlines())
    if line_count > 1:
        return [line_count, line_count - 1]  # the first line may be a heading
    return []
