"""Find the origin of each figure of an answer, in order, whether it arrives whole or as a stream."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from .arithmetic import evaluate_derivation
from .equations import EquationChecker
from .evidence import Evidence
from .mentions import Mention
from .number_index import SUPPORTING_KINDS, NumberIndex, Origin, SourceMessage
from .number_match import ONE
from .operands import OperandWindow
from .rounding import get_rounding_interval

# How far after a figure its operands may be: "$199 ($100 + $99)".
MAX_LOOKAHEAD_FIGURES = 12
MAX_LOOKAHEAD_LENGTH = 800
MAX_FAILED_SEARCHES = 128  # for each answer; later figures need a direct source

type History = Sequence[SourceMessage | Evidence]  # an `Evidence` alone is an earlier answer


@dataclass(slots=True)
class Verdict:
    """The figure at `answer[start:end]`. While `origin` is None, a later figure may still derive it."""

    start: int
    end: int
    mention: Mention
    origin: Origin | None
    is_miscalculated: bool = False  # it contradicts its own equation, so nothing can source it
    figure_index: int = 0
    preceding_amount_count: int = 0


class AnswerTracer:
    """Gives each number a verdict. The history is replayed only once a figure has no direct source."""

    def __init__(self, index: NumberIndex, history: History) -> None:
        self._index = index
        self._history = history
        self._deriver: _Deriver | None = None
        self._equations = EquationChecker()
        self._backlog: list[Verdict] = []

    def add_number(self, mention: Mention, offset: int = 0) -> Verdict:
        """Judge the next number. `offset` is that of `mention.text` in the answer."""
        verdict = _judge_directly(self._index, self._equations, mention, offset)
        self._backlog.append(verdict)
        if not self._deriver and not verdict.origin:
            self._deriver = _Deriver(self._index)
            self._deriver.replay_history(self._history)
        if self._deriver:
            for waiting in self._backlog:
                self._deriver.add_verdict(waiting)
            self._backlog.clear()
        return verdict


def _judge_directly(index: NumberIndex, equations: EquationChecker, mention: Mention, offset: int = 0) -> Verdict:
    number = mention.number
    if equations.add_number(mention, offset):
        return Verdict(offset + number.start, offset + number.end, mention, None, is_miscalculated=True)
    origin: Origin | None = Origin()
    if number.kind in SUPPORTING_KINDS:
        origin = index.find_origin(number, mention.text)
    return Verdict(offset + number.start, offset + number.end, mention, origin)


class _Deriver:
    """Follows a conversation, and sets the origin of each figure that the operands near it derive."""

    def __init__(self, index: NumberIndex) -> None:
        self._index = index
        self._window = OperandWindow(index)
        # Both are keyed by `is_amount`: a derived count is not a price.
        self._derived_origins: dict[bool, dict[int, Origin]] = defaultdict(dict)
        self._derived_values: dict[bool, list[int]] = defaultdict(list)
        self._unresolved: list[Verdict] = []
        self._figure_count = 0
        self._failed_search_count = 0

    def replay_history(self, history: History) -> None:
        for entry in history:
            self._start_answer()
            if isinstance(entry, Evidence):
                equations = EquationChecker()
                for mention in entry.answer_mentions:
                    self.add_verdict(_judge_directly(self._index, equations, mention))
                continue
            if entry.evidence.is_result:
                self._window.add_result(entry)
            if entry.evidence.is_result or entry.is_from_user:
                for mention in entry.evidence.operand_mentions:
                    self._add_operand(mention, must_be_exact=True)
        self._start_answer()

    def add_verdict(self, verdict: Verdict) -> None:
        number = verdict.mention.number
        if verdict.is_miscalculated or number.kind in ("date", "label", "percent"):
            return
        self._figure_count += 1
        verdict.figure_index = self._figure_count
        verdict.preceding_amount_count = self._window.amount_count
        self._unresolved = [
            earlier
            for earlier in self._unresolved
            if not earlier.origin
            and verdict.figure_index - earlier.figure_index <= MAX_LOOKAHEAD_FIGURES
            and verdict.start - earlier.end <= MAX_LOOKAHEAD_LENGTH
        ]
        if verdict.origin:
            self._add_operand(verdict.mention, must_be_exact=number.kind == "prose")
        elif number.kind == "code":
            return
        elif not self._resolve_verdict(verdict):
            self._unresolved.append(verdict)
            return
        # Latest first: a grand total depends on the subtotals that follow it.
        for earlier in reversed(self._unresolved):
            self._resolve_verdict(earlier)

    def _start_answer(self) -> None:
        self._window.start_answer()
        self._unresolved = []
        self._failed_search_count = 0

    def _add_operand(self, mention: Mention, *, must_be_exact: bool) -> None:
        """Add a figure that has a source. An approximate figure is not an operand."""
        values = [candidate.value for candidate in mention.number.candidates]
        if must_be_exact or len(values) > 1 or mention.hedge:
            values = [value for value in values if self._index.find_value(value, SUPPORTING_KINDS["plain"])]
        if values:
            self._window.add_operand(mention, values[0])

    def _resolve_verdict(self, verdict: Verdict) -> bool:
        verdict.origin = self._find_derived_figure(verdict.mention) or self._derive_figure(verdict)
        return verdict.origin is not None

    def _find_derived_figure(self, mention: Mention) -> Origin | None:
        """Find an earlier derived figure that `mention` repeats or rounds."""
        values = self._derived_values[mention.is_amount]
        if not values:
            return None
        for candidate in mention.number.candidates:
            interval = get_rounding_interval(candidate, mention.number, mention.hedge)
            index = bisect_left(values, interval.low)
            if index < len(values) and values[index] <= interval.high:
                self._window.add_operand(mention, values[index])
                return self._derived_origins[mention.is_amount][values[index]]
        return None

    def _derive_figure(self, verdict: Verdict) -> Origin | None:
        mention = verdict.mention
        if self._failed_search_count >= MAX_FAILED_SEARCHES:
            return None
        for value, _ in mention.number.candidates:
            if origin := self._search_operands(verdict, value):
                self._derived_origins[mention.is_amount][value] = origin
                insort(self._derived_values[mention.is_amount], value)
                self._window.add_operand(mention, value)
                return origin
        self._failed_search_count += 1
        return None

    def _search_operands(self, verdict: Verdict, value: int) -> Origin | None:
        if not value:
            return None
        mention = verdict.mention
        if not mention.is_amount:
            origin = self._window.derive_quantity(value)
        elif value % ONE or verdict.figure_index == self._figure_count:
            origin = self._window.derive_amount(value)
        else:  # repeating the whole search after each later figure would multiply its matches by chance
            following_count = self._window.amount_count - verdict.preceding_amount_count
            origin = self._window.derive_leading_total(value, following_count)
        if origin and mention.number.sign > 0 and evaluate_derivation(origin.derivation or ()) < 0:
            return None  # a balance that has lost its minus
        return origin
