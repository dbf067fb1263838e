"""Find a result that contradicts the calculation written before it: "$19.99 + $5.00 = $14.99".

A calculation that cannot be parsed completely, such as one with brackets or mixed units, contradicts nothing.
"""

from collections import deque
from fractions import Fraction
from typing import NamedTuple

from .lexicon import SYMBOL, compile_lazily, compile_suffix
from .mentions import Mention
from .number_match import ONE
from .rounding import get_rounding_interval

MAX_OPERANDS = 24
_CONTEXT_LENGTH = 60  # less than a stream retains before a number
_OPERATOR = compile_lazily(r"""(?:\*\*)?(?P<words>(?: [a-z]++){1,3}?)??(?: ?\([a-z ]++\))?(?:\*\*)?[ ]?
    (?P<symbol>[-+=×x*/÷]) ?(?:\*\*)?""")
_FOLLOWING_OPERATOR = compile_lazily(rf"(?:\*\*)? ?(?:[-+×/÷^(]|x(?![a-z])|\*(?:[ \d]|{SYMBOL}))")
_CLAUSE_START = compile_suffix(r"(?:\n *(?:[-*•] )?|[:;=(]|[.,!?] )(?:[a-z' ]|\*\*)*+")
_DIGITS_AND_SIGNS = compile_lazily(r"[-+\d., ]+")


class _Token(NamedTuple):
    """A number, and the text between it and the previous number."""

    mention: Mention
    gap: str

    @property
    def text(self) -> str:
        return self.mention.text[self.mention.number.start : self.mention.number.end]


class EquationChecker:
    """Follows the numbers of one answer, in order."""

    def __init__(self) -> None:
        self._tokens: deque[_Token] = deque(maxlen=MAX_OPERANDS + 1)
        self._previous_end = 0

    def add_number(self, mention: Mention, offset: int = 0) -> bool:
        """Return whether `mention` is the wrong result of an equation. `offset` is that of its text in the answer."""
        number = mention.number
        gap_length = min(offset + number.start - self._previous_end, _CONTEXT_LENGTH)
        gap = mention.text[number.start - gap_length : number.start]
        if not self._tokens:
            gap = "\n" + gap
        self._tokens.append(_Token(mention, gap))
        self._previous_end = offset + number.end
        if "=" not in gap or _FOLLOWING_OPERATOR.match(mention.text, number.end):
            return False
        operations = _parse_equation(list(self._tokens))
        return bool(operations) and not _is_result(mention, *_evaluate_operations(operations))


def _parse_equation(tokens: list[_Token]) -> list[tuple[str, _Token]]:
    """Return each (operator, operand) of the equation whose result is the last of `tokens`, or an empty list."""
    result = tokens.pop()
    if not tokens or _parse_operator(tokens[-1], result) != "=":
        return []
    operations = []
    operand = tokens.pop()
    while tokens and (symbol := _parse_operator(tokens[-1], operand)) not in ("", "="):
        operations.append((symbol, operand))
        operand = tokens.pop()
    if not operations or not _CLAUSE_START.search(operand.gap):  # "2 tickets at $50 + $10" has another operand
        return []
    operations.append(("+", operand))
    operands = [token for _, token in operations]
    if any("-" in token.text for token in operands) or not _are_comparable([*operands, result]):
        return []
    return operations[::-1]


def _parse_operator(left: _Token, right: _Token) -> str:
    """Return the operator between two numbers, or "". A word after a number that is not money may be its unit."""
    match = _OPERATOR.fullmatch(right.gap)
    if not match or (match["words"] and left.mention.number.kind != "money" and match["symbol"] not in "×x*"):
        return ""
    return match["symbol"]


def _are_comparable(tokens: list[_Token]) -> bool:
    """Whether each of `tokens` has one value, and they have at most one unit among them."""
    numbers = [token.mention.number for token in tokens]
    units = {_DIGITS_AND_SIGNS.sub("", token.text) for token in tokens} - {""}
    return len(units) <= 1 and all(
        number.kind in ("money", "plain", "measure") and len(number.all_values) == len(number.candidates) == 1
        for number in numbers
    )


def _evaluate_operations(operations: list[tuple[str, _Token]]) -> tuple[Fraction, Fraction]:
    """Return the magnitude of the result, and its maximum error if the operands with a fraction were rounded."""
    terms: list[Fraction] = []
    relative_errors: list[Fraction] = []
    for symbol, operand in operations:
        value, precision = operand.mention.number.candidates[0]
        if symbol in "+-":
            terms.append(Fraction(ONE if symbol == "+" else -ONE))
            relative_errors.append(Fraction())
        if symbol in "/÷" and value:
            terms[-1] /= Fraction(value, ONE)
        else:
            terms[-1] *= Fraction(value, ONE)
        if value % ONE:
            relative_errors[-1] += Fraction(precision, 2 * value)
    errors = (abs(term) * error for term, error in zip(terms, relative_errors, strict=True))
    return abs(sum(terms, Fraction())), sum(errors, Fraction())


def _is_result(mention: Mention, value: Fraction, error: Fraction) -> bool:
    interval = get_rounding_interval(mention.number.candidates[0], mention.number, mention.hedge)
    return interval.low - error <= value <= interval.high + error
