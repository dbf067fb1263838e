"""What the conversation says for and against a value."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ...grounding import Sources
from ...grounding.lexicon import ENGLISH, NUMBERS, fold_text
from ...messages import ToolSpec
from ..types import ModelRequest
from .parameters import acts, is_look_up, property_of, says_it_only_looks, stems, subject_of
from .people import People
from .situation import Situation

SURE = -0.25  # a value at least this likely was worked out (AAPL for Apple), not picked

_NEGATED = re.compile(r"(?:\b(?:no|not|without|except|never|nie|bez|sin|kein\w*|ohne)|n't)\b(?: +\w+){1,4}")
_MORE_ENGLISH = re.compile(r"\b(?:on|in|at|from|what|how|can|much|got|give|find|get)\b")
_ID_WORDS = stems("id no nr table number account member customer cliente numero cuenta klient konto numer karta")
_LARGEST_COUNT = 20


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


class Clues:
    def __init__(self, request: ModelRequest, situation: Situation) -> None:
        self.request, self.situation = request, situation
        self.sources = Sources(request.instructions, request.messages)
        self.asked = situation.open_request
        self.people = People(self.asked)
        self._wanted = stems(_NEGATED.sub(" ", fold_text(self.asked)))
        self.is_english = any(words.search(fold_text(self.asked)) for words in (ENGLISH, _MORE_ENGLISH))
        self.translated: set[str] = set()  # the request's words in English, once the model was asked for them
        self._said = "\n".join([situation.instructions, *(m.text for m in request.messages if m.starts_turn)])
        self._results = "\n".join(message.text for message in request.messages if message.status == "ok")
        self._heard = stems(f"{self._said} {self._results}")

    def names(self, value: Any) -> bool:
        """Whether the request has every word of a value, and not after a "no"."""
        words = stems(str(value))
        return bool(words) and words <= self._wanted

    def names_choice(self, label: Any) -> bool:
        """Whether the request names one of a tool's choices, in its own language or in English."""
        words = stems(str(label))
        is_translated = words and all(any(each.startswith(word) for each in self.translated) for word in words)
        return self.names(label) or bool(is_translated)

    def echoes(self, value: Any) -> bool:
        """Whether anything of a value was heard, as in a date or a formula that the model rewrote."""
        return not stems(str(value)).isdisjoint(self._heard)

    def hints_at(self, words: set[str]) -> bool:
        """Whether a word that was heard begins with one of these, as "statistics" does with "stat"."""
        return any(heard.startswith(tuple(words)) for heard in self._heard)

    def counts(self, number: int) -> bool:
        """Whether the request has a number that may be a count, as the 2 of "customer 2" is not."""
        asked = fold_text(self.asked)
        return any(not ends_in_a_label(asked[: place.start()]) for place in _places(number, asked))

    def is_an_action(self, spec: ToolSpec) -> bool:
        return spec.is_declared_write or (spec.is_write and acts(spec))

    def is_harmless(self, spec: ToolSpec) -> bool:
        return not spec.is_write or (says_it_only_looks(spec) and not self.is_an_action(spec))

    def lacks(self, value: Any) -> bool:
        return bool(self.sources.missing(value))

    @cached_property
    def jargon(self) -> set[str]:
        """The words that the tools use of themselves."""
        return stems(" ".join(_headline(spec) for spec in self.request.tools))

    def look_up_for(self, spec: ToolSpec, key: str) -> ToolSpec | None:
        """Another tool that turns a number into what this parameter is about, such as an id into a name."""
        about = stems(key) | (stems(property_of(spec, key).get("description", "")) & {"name"})
        if about & {"id", "numbe", "code"}:
            return None
        others = (other for other in self.request.tools if other is not spec and is_look_up(other))
        return next((other for other in others if about & stems(_headline(other))), None)

    def found_for(self, spec: ToolSpec) -> dict[str, str]:
        """For each required parameter that this turn has looked up, the one thing that was found."""
        found = {}
        for key in spec.parameters.get("required", ()):
            look_up, tried = self.look_up_for(spec, key), self.situation.now.tried
            values = [value for each in tried if look_up and each.call.name == look_up.name for value in each.values]
            if len(values) == 1 and isinstance(values[0], str) and property_of(spec, key).get("type") == "string":
                found[key] = values[0]
        return found

    def gives_id(self, number: float, spec: ToolSpec, key: str) -> bool:
        """Whether a number was given as this id. In "2 pizzas" it is a count, and an order's id is no customer's."""
        if self.lacks(number) or number > _LARGEST_COUNT:
            return not self.lacks(number)
        said = fold_text(self._said)
        return bool(re.search(rf'"(?:id|{re.escape(key)})": ?{number}\b', self._results)) or any(
            _last_words(said[: word.start()], 4) & (_ID_WORDS | subject_of(spec) | stems(key))
            or (word[0].isdigit() and not re.match(r" ?[a-z]", said[word.end() : word.end() + 2]))
            for word in _places(number, said)
        )


def _places(number: float, text: str) -> Iterator[re.Match[str]]:
    words = re.finditer(r"\d+|[^\W\d]+", text)
    return (word for word in words if word[0] == str(number) or NUMBERS.get(word[0]) == number)


def ends_in_a_label(text: str) -> bool:
    """Whether a number after this text would be an id, as after "customer" or "my number is"."""
    return bool(_last_words(re.sub(r" (?:is|es|to) $", " ", text[-80:]), 1) & _ID_WORDS) and not text.endswith(", ")


def _last_words(text: str, count: int) -> set[str]:
    return stems(" ".join(text[-80:].split()[-count:]))


def _headline(spec: ToolSpec) -> str:
    return " ".join([spec.name, spec.description, *spec.parameters.get("properties", {})])
