"""Decide whether the conversation supports a figure or an argument."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from ..messages import Call, Message
from .arithmetic import format_derivation
from .evidence import Evidence, scan_answer
from .fields import scan_field
from .lexicon import fold_text
from .names import split_phrases
from .number_index import STATED_KINDS, STATED_OR_SUM_KINDS, SUPPORTING_KINDS, NumberIndex, Origin, SourceMessage
from .tracer import AnswerTracer, History, Verdict

_get_instructions_evidence = lru_cache(maxsize=32)(Evidence)


@dataclass(frozen=True, slots=True)
class Figure:
    """A figure at `answer[start:end]`. `call_id` is the tool result that it came from, if one did.

    `derivation` is the calculation that gives a figure that no source states, such as "19.99 + 5.00".
    """

    text: str
    start: int
    end: int
    sourced: bool
    call_id: str | None = None
    derivation: str | None = None


class Sources:
    """The instructions, the user's messages and the tool results; nothing that the model or the runtime wrote."""

    def __init__(self, instructions: str, messages: Sequence[Message]) -> None:
        self._instructions = instructions
        self._messages = tuple(messages)

    def unsourced(self, answer: str) -> list[str]:
        """Return each distinct figure in `answer` that has no source, as it is written."""
        return list(dict.fromkeys(figure.text for figure in self.trace(answer) if not figure.sourced))

    def trace(self, answer: str) -> list[Figure]:
        """Return every figure in `answer`, with its origin."""
        mentions = list(scan_answer(answer))
        if not mentions:
            return []
        tracer = self.create_tracer()
        verdicts = [tracer.add_number(mention) for mention in mentions]
        return [
            _build_figure(answer, verdict) for verdict in verdicts if verdict.mention.number.kind in SUPPORTING_KINDS
        ]

    def missing(self, value: Any) -> list[str]:
        """Return the strings and numbers in the argument `value` that have no source."""
        if isinstance(value, Mapping):
            value = list(value.values())
        if isinstance(value, list | tuple | set | frozenset):
            return [part for item in value for part in self.missing(item)]
        if value is None or isinstance(value, bool):
            return []
        if isinstance(value, str):
            is_sourced = self._contains_text(value) or self._contains_number(value, STATED_KINDS)
        else:
            is_sourced = self._contains_number(str(value), (*STATED_OR_SUM_KINDS, "given"))
        return [] if is_sourced else [str(value)]

    def create_tracer(self) -> AnswerTracer:
        """Return a tracer for one answer."""
        return AnswerTracer(self._number_index, self._history)

    def _contains_text(self, text: str) -> bool:
        phrases = split_phrases(text)
        return bool(phrases) and all(
            any(source.evidence.token_index.contains_phrase(phrase) for source in self._source_messages)
            for phrase in phrases
        )

    def _contains_number(self, text: str, kinds: Sequence[str]) -> bool:
        text = fold_text(text).strip(" (")
        number = next(scan_field(text), None)
        if not number or (number.start, number.end) != (0, len(text)) or re.fullmatch(r"0\d{1,7}", text):
            return False
        return any(
            self._number_index.find_value(value, kinds, number.sign)
            or self._number_index.find_value(value * 100, ["percent"], number.sign)
            for value, _ in number.candidates
        )

    @cached_property
    def _source_messages(self) -> list[SourceMessage]:
        return [entry for entry in self._history if isinstance(entry, SourceMessage)]

    @cached_property
    def _history(self) -> History:
        history: list[SourceMessage | Evidence] = [
            SourceMessage(_get_instructions_evidence(self._instructions), Origin())
        ]
        latest_calls: Sequence[Call] = ()
        arguments_by_call_id: dict[str, list[str]] = {}
        for message in self._messages:
            if message.role == "assistant" and message.text:
                history.append(_get_evidence(message, None))
            if message.calls:
                latest_calls = message.calls
                arguments_by_call_id.update(_group_arguments(latest_calls))
            elif message.role == "tool" and message.status in ("ok", "error", None):
                arguments = arguments_by_call_id.get(message.call_id) or [call.arguments for call in latest_calls]
                history.append(SourceMessage(_get_evidence(message, tuple(arguments)), Origin(message.call_id or None)))
            elif message.role == "system" or message.starts_turn:
                history.append(SourceMessage(_get_evidence(message, None), Origin(), message.starts_turn))
        return history

    @cached_property
    def _number_index(self) -> NumberIndex:
        return NumberIndex(self._source_messages)


def _build_figure(answer: str, verdict: Verdict) -> Figure:
    figure = Figure(answer[verdict.start : verdict.end], verdict.start, verdict.end, sourced=False)
    if not (origin := verdict.origin):
        return figure
    derivation = format_derivation(origin.derivation) if origin.derivation else None
    return replace(figure, sourced=True, call_id=origin.call_id, derivation=derivation)


def _group_arguments(calls: Sequence[Call]) -> dict[str, list[str]]:
    """Group the arguments of `calls` by call id, which a server may repeat or omit."""
    arguments_by_call_id = defaultdict(list)
    for call in calls:
        arguments_by_call_id[call.id].append(call.arguments)
    return arguments_by_call_id


def _get_evidence(message: Message, arguments: tuple[str, ...] | None) -> Evidence:
    evidence: Evidence = message.memo.setdefault((Evidence, arguments), Evidence(message.text, arguments))
    return evidence
