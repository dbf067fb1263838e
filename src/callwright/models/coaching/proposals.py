"""Calls as the model first wrote them, with how sure it was of each value."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...serialization.arguments import parse_arguments
from ...serialization.json_codec import ArgumentParseError

_CALL = re.compile(r'\s*,?\s*\{"name": "([\w-]+)", "arguments": (?=\{)')
_RIVAL, _PUNCTUATION = -3.5, -2.0
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True, slots=True)
class Proposal:
    """Likelihoods are log-probabilities before any grammar applied, so 0 is certainty."""

    name: str
    arguments: dict[str, Any]
    likelihood: float = 0.0  # of the arguments as a whole
    sureness: Mapping[str, float] = field(default_factory=dict)  # of each value
    rivals: Mapping[str, Sequence[str]] = field(default_factory=dict)  # tokens that nearly began or extended each value
    intent: float = 0.0  # the likelihood of the tool's name

    @property
    def text(self) -> str:
        return json.dumps({"name": self.name, "arguments": self.arguments}, ensure_ascii=False)

    def having(self, key: str, value: Any) -> Proposal:
        """The call with a value that the model gave when it was asked for that alone."""
        return replace(self, arguments={**self.arguments, key: value}, sureness={**self.sureness, key: 0.0})

    def likelihood_of(self, key: str) -> float:
        """Of one parameter's value, or of its absence: the whole, less the other values."""
        return self.likelihood - sum(each for name, each in self.sureness.items() if name != key)

    def taking(self, second: Proposal, key: str) -> Proposal:
        """A second try at one value. How sure the model was of the others is best known from the first."""
        sureness = {**second.sureness, **{name: each for name, each in self.sureness.items() if name != key}}
        return replace(second, sureness=sureness, intent=self.intent)


def read_proposals(opening: str, text: str, logprobs: Sequence[Any]) -> list[Proposal] | None:
    """The list of calls that `text` writes on from `opening`, or None unless it is whole and well-formed."""
    whole, ends, end = opening + text, [], len(opening)
    for entry in logprobs:
        end += len(entry["token"])
        ends.append((end, entry))

    def likelihood(first: int, last: int) -> float:
        return sum(_weight(entry) for end, entry in ends if first < end <= last)

    def rivals(first: int, last: int) -> list[str]:
        inside = [entry for end, entry in ends if first < end <= last]
        edges = [entry for entry in inside if any(map(str.isalnum, entry["token"]))][:1] + inside[-1:]
        return [each["token"] for entry in edges for each in entry["top_logprobs"] if each["logprob"] > _RIVAL]

    proposals, position = [], whole.find("[") + 1
    try:
        while match := _CALL.match(whole, position):
            start = match.end()
            stop = _decode(whole, start)[1]
            arguments = parse_arguments(whole[start:stop])[0]  # refuses what JSON forgives, such as NaN
            spans = _value_spans(whole, start, stop)
            proposals.append(
                Proposal(
                    match[1],
                    arguments,
                    likelihood(start, stop - 1),
                    {key: likelihood(*span) for key, span in spans.items()},
                    {key: rivals(*span) for key, span in spans.items()},
                    likelihood(*match.span(1)),
                )
            )
            position = stop + 1
    except ValueError, RecursionError, ArgumentParseError:
        return None
    return proposals if proposals and whole[position:].lstrip().startswith("]") else None


def is_overruled(logprobs: Sequence[Any]) -> bool:
    """Whether the grammar forced the model off a word or a comma that it was sure of. The last token always is."""
    forced = (entry for entry in logprobs[:-1] if entry["logprob"] < _RIVAL and entry["top_logprobs"])
    return any(entry["token"] != entry["top_logprobs"][0]["token"] for entry in forced)


def _weight(entry: Mapping[str, Any]) -> float:
    """A grammar may force punctuation in pieces that the model never uses, which says little about the content."""
    return float(entry["logprob"] if any(map(str.isalnum, entry["token"])) else max(entry["logprob"], _PUNCTUATION))


def _value_spans(text: str, start: int, stop: int) -> dict[str, tuple[int, int]]:
    """Where each value of the object at `text[start:stop]` lies, without a string's closing quote."""
    spans, position = {}, start + 1
    while position < stop - 1:
        key, position = _decode(text, position)
        first = position + len(": ")
        value, position = _decode(text, first)
        spans[key] = first, position - isinstance(value, str)
        position += len(", ")
    return spans
