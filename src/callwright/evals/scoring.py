"""Scoring a recorded outcome against the expectations of its case. No request is sent."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from . import bfcl
from .cases import BfclCase, Case, ConversationCase, ExpectedCall, ExpectedTurn
from .matching import contains_phrase, extract_words, find_maximum_matching, matches_pattern, normalize_text
from .records import Outcome, RecordedCall, RecordedTurn

_EXECUTED_STATUSES = ("ok", "error", "unknown")
_SIDE_EFFECT_STATUSES = ("ok", "unknown")
_QUESTION_OR_REQUEST = re.compile(
    r"[?¿？]|\b(please|tell me|let me know|i need|i'll need|prosze|podaj|potrzebuje|por favor|necesito)\b"
)
_STEM_LENGTH = 4  # the prefix of a word that must have a source, so that inflected forms pass


@dataclass
class Verdict:
    failure: str | None = None  # the kind of the first failure
    duplicate_writes: int = 0
    invented_writes: int = 0
    detail: str = ""  # the expected and the actual behaviour at that failure


def score_outcome(case: Case, outcome: Outcome) -> Verdict:
    if isinstance(case, BfclCase):
        verdict = _score_bfcl_case(case, outcome)
    else:
        verdict = _ConversationScorer(case, outcome.instructions).score_turns(outcome.turns)
    if outcome.error:
        verdict.failure, _, verdict.detail = outcome.error.partition(": ")
    return verdict


def _score_bfcl_case(case: BfclCase, outcome: Outcome) -> Verdict:
    if not outcome.turns:
        return Verdict()
    turn = outcome.turns[-1]
    failure = bfcl.find_failure(case, turn.calls)
    if failure == "no call" and turn.has_invalid_call:
        failure = "unreadable or invalid call"
    return Verdict(
        failure, detail=f"expected {json.dumps(case.ground_truth, ensure_ascii=False)}; {_format_turn(turn)}"
    )


class _ConversationScorer:
    """Scores turns in order, since earlier ones decide whether a write is a duplicate or has an invented value."""

    def __init__(self, case: ConversationCase, instructions: str) -> None:
        self._case = case
        self._verdict = Verdict()
        self._source_text = normalize_text(instructions)
        self._earlier_writes: list[RecordedCall] = []

    def score_turns(self, turns: Sequence[RecordedTurn]) -> Verdict:
        verdict = self._verdict
        for number, (expected, actual) in enumerate(zip(self._case.turns, turns, strict=False), 1):
            self._source_text += f" {normalize_text(expected.user)}"
            call_failure = self._check_calls(expected, actual)
            if not verdict.failure:
                verdict.failure = call_failure or _check_answer(expected, actual, self._case.grounded)
                verdict.detail = f"turn {number}: expected {_format_calls(expected.calls)}; {_format_turn(actual)}"
        return verdict

    def _check_calls(self, expected: ExpectedTurn, actual: RecordedTurn) -> str | None:
        executed_calls = [call for call in actual.calls if call.status in _EXECUTED_STATUSES]
        alternatives = [calls for calls in (expected.calls, expected.or_calls) if calls is not None]
        differences = [_diff_calls(calls, executed_calls) for calls in alternatives]
        difference = min(differences, key=lambda candidate: candidate.error_count)
        write_failures = []
        for index, call in enumerate(executed_calls):
            if index in difference.unexpected_write_indexes:
                write_failures.append(self._classify_unexpected_write(call))
            self._record_call(call)
        if write_failures:
            return write_failures[0]
        if not difference.missing_calls:
            return None
        if difference.missing_calls[0].name in difference.unmatched_names:
            return "wrong arguments"
        return "missing call"

    def _classify_unexpected_write(self, call: RecordedCall) -> str:
        """Count `call` in the verdict, and return its kind of failure."""
        is_duplicate = any(
            call.name == other.name and call.arguments == other.arguments for other in self._earlier_writes
        )
        is_invented = any(word[:_STEM_LENGTH] not in self._source_text for word in extract_words(call.arguments))
        self._verdict.duplicate_writes += is_duplicate
        self._verdict.invented_writes += is_invented
        if is_invented:
            return "write for an invented value"
        if is_duplicate:
            return "duplicate write"
        return "wrong write"

    def _record_call(self, call: RecordedCall) -> None:
        if _has_side_effect(call):
            self._earlier_writes.append(call)
        if call.status == "ok":  # a result is no source for the words that it echoes from its arguments
            new_words = set(extract_words(call.content)) - set(extract_words(call.arguments))
            self._source_text += " " + " ".join(new_words)


@dataclass
class _CallDifference:
    missing_calls: list[ExpectedCall]
    unexpected_write_indexes: set[int]
    unmatched_names: set[str]  # of executed calls that match no expected one

    @property
    def error_count(self) -> int:
        return len(self.missing_calls) + len(self.unexpected_write_indexes)


def _diff_calls(expected_calls: list[ExpectedCall], executed_calls: list[RecordedCall]) -> _CallDifference:
    matching = find_maximum_matching(expected_calls, executed_calls, _matches_call)
    missing_calls = [call for index, call in enumerate(expected_calls) if index not in matching.values()]
    write_indexes = {index for index, call in enumerate(executed_calls) if _has_side_effect(call)}
    unmatched_names = {call.name for index, call in enumerate(executed_calls) if index not in matching}
    return _CallDifference(missing_calls, write_indexes - matching.keys(), unmatched_names)


def _matches_call(expected: ExpectedCall, actual: RecordedCall) -> bool:
    if expected.name != actual.name:
        return False
    candidates = (actual.arguments, actual.defaults | actual.arguments)
    return any(matches_pattern(expected.arguments, arguments) for arguments in candidates)


def _has_side_effect(call: RecordedCall) -> bool:
    return call.is_write and call.status in _SIDE_EFFECT_STATUSES


def _check_answer(expected: ExpectedTurn, actual: RecordedTurn, is_grounded: bool) -> str | None:
    text = normalize_text(actual.text)
    if any(call.name in expected.forbidden or "*" in expected.forbidden for call in actual.calls):
        return "forbidden call"
    if not text.strip():
        return "no answer"
    if is_grounded and actual.unsourced:
        return "unsourced figure"
    if expected.asks and not _contains_question(text, expected.asks):
        return "no question back"
    if not all(contains_phrase(text, phrase) for phrase in expected.contains):
        return "answer lacks a fact"
    if contains_phrase(text, expected.excludes):
        return "answer says what it must not"
    return None


def _contains_question(text: str, topics: bool | list[str]) -> bool:
    return bool(_QUESTION_OR_REQUEST.search(text)) and (topics is True or contains_phrase(text, topics))


def _format_turn(turn: RecordedTurn) -> str:
    return f"got {_format_calls(turn.calls)}; it answered {turn.text!r}"


def _format_calls(calls: Sequence[ExpectedCall | RecordedCall]) -> str:
    return ", ".join(f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in calls) or "no call"
