"""Search a short sequence of values for a calculation that gives a target value."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from .number_match import DECIMAL_PLACES, ONE

_MAX_STRIDE = 3  # "old price, new price, difference" for each item puts every third value in one total
_MAX_SIGNED_TERMS = 4
_MAX_NET_CHANGE_PAIRS = 5


class Term(NamedTuple):
    """`value` times `quantity`. A negative `value` is subtracted."""

    value: int
    quantity: int = 1


type Derivation = tuple[Term, ...]


def build_sum(values: Iterable[int], quantity: int = 1) -> Derivation:
    return tuple(Term(value, quantity) for value in values)


def evaluate_derivation(derivation: Derivation) -> int:
    return sum(value * quantity for value, quantity in derivation)


def format_derivation(derivation: Derivation) -> str:
    """Return text such as "19.99 × 2 + 5.00"."""
    has_fraction = any(term.value % ONE for term in derivation)
    text = ""
    for value, quantity in sorted(derivation, key=lambda term: term.value < 0):
        text += " - " if value < 0 else " + "
        whole, fraction = divmod(abs(value), ONE)
        text += str(whole)
        if has_fraction:
            text += "." + str(fraction).zfill(DECIMAL_PLACES).rstrip("0").ljust(2, "0")
        if quantity != 1:
            text += f" × {quantity}"
    return text.removeprefix(" + ").lstrip()


def find_pair(target: int, values: Sequence[int]) -> Derivation | None:
    """Find two distinct `values` whose sum or difference is `target`."""
    distinct_values = set(values)
    for value in values:
        if target - value in distinct_values and target != 2 * value:
            return build_sum([value, target - value])
        if value - target in distinct_values:
            return build_sum([value, target - value])
    return None


def find_product(target: int, addends: Sequence[int], quantities: Iterable[int]) -> Derivation | None:
    """Find one of `quantities` that multiplies the sum of `addends` to `target`."""
    total = sum(addends)
    for quantity in quantities:
        if total * quantity == target:
            return build_sum(addends, quantity)
    return None


def find_run(target: int, values: Sequence[int], stride: int = 1) -> Derivation | None:
    """Find two or more consecutive `values`, `stride` apart, whose sum is `target`."""
    for start in range(len(values)):
        total = values[start]
        for end in range(start + stride, len(values), stride):
            total += values[end]
            if total == target:
                return build_sum(values[start : end + 1 : stride])
            if total > target:
                break
    return None


def find_interleaved_run(target: int, values: Sequence[int]) -> Derivation | None:
    """Find the total of one column of a table whose rows are in `values`."""
    runs = (find_run(target, values, stride) for stride in range(2, _MAX_STRIDE + 1))
    return next(filter(None, runs), None)


def find_subset(target: int, values: Sequence[int]) -> Derivation | None:
    """Find three or more `values` whose sum is `target`. The time is exponential in their number."""
    for size in range(3, len(values) + 1):
        for subset in combinations(values, size):
            if sum(subset) == target:
                return build_sum(subset)
    return None


def find_net_change(target: int, values: Sequence[int]) -> Derivation | None:
    """Find consecutive `values` that give `target` when some are subtracted: new prices less old prices."""
    for signs in _SIGN_PATTERNS:
        for start in range(len(values) - len(signs) + 1):
            terms = [sign * value for sign, value in zip(signs, values[start:], strict=False)]
            total = sum(terms)
            if abs(total) == target:
                return build_sum(term * (total // target) for term in terms)
    return None


def _iter_sign_patterns() -> Iterator[tuple[int, ...]]:
    for length in range(3, _MAX_SIGNED_TERMS + 1):
        yield from ((1, *signs) for signs in product((1, -1), repeat=length - 1) if -1 in signs)
    for pair_count in range(_MAX_SIGNED_TERMS // 2 + 1, _MAX_NET_CHANGE_PAIRS + 1):
        yield (1, -1) * pair_count
        yield (1,) * pair_count + (-1,) * pair_count


_SIGN_PATTERNS = tuple(_iter_sign_patterns())
