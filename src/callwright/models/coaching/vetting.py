"""From drafted calls to those that may run: ask again where in doubt, and hold back what was guessed."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import Any

from ...grounding.lexicon import fold_text
from ...messages import ToolSpec
from ..types import ModelResponse
from . import questions, relevance
from .channel import Channel
from .clues import Clues, is_number
from .doubts import Doubt, Slot, doubts_about
from .drafting import Drafter
from .guesses import guessed, is_unnamed_choice
from .intent import Intent, intent_of
from .leftovers import Leftovers
from .parameters import choices_of, is_look_up, property_of
from .people import person_keys
from .proposals import Proposal

_CHOICE_ODDS = 0.0  # the natural log of the odds that a choice which nobody named needs, against "not given"
_FOREIGN_CHOICE_ODDS = -1.5  # the model is less sure of words in other languages
_PERSON_LIKELIHOOD = -1.2
_MAX_SECOND_TRIES = 8  # in a step


@dataclass(slots=True)
class Decision:
    calls: list[Proposal] = field(default_factory=list)
    missing: tuple[ToolSpec, list[str]] | None = None  # a tool that fits, and what the user must still give
    unclear: Proposal | None = None  # an action that the user may not have asked for
    unread: ModelResponse | None = None  # cut off or malformed, so left to the dialect's reader


class Vetter:
    def __init__(self, channel: Channel, drafter: Drafter, clues: Clues, levers: Container[str]) -> None:
        self._channel, self._drafter, self._clues, self._levers = channel, drafter, clues, levers
        self._known, self._tries_left = channel.request.specs_by_name, _MAX_SECOND_TRIES
        self._mended: dict[tuple[str, str, str], Any] = {}  # a made-up value is copied into the later calls

    async def vetted(self, proposals: Sequence[Proposal]) -> Decision:
        """Keep back every call to a tool for which something was guessed. A later step may find the value."""
        proposals = await self.revised([each for each in self._once(proposals) if not self._is_stale(each)])
        intents = [(each, await self._intent(each)) for each in proposals]
        proposals = [each for each, intent in intents if intent == "asked"]
        if not proposals:
            unclear = [each for each, intent in intents if intent == "unclear" and not await self._guessed(each)]
            return Decision(unclear=next(iter(unclear), None))
        if "guesses" not in self._levers:
            return Decision(proposals)
        guesses = [await self._guessed(each) for each in proposals]
        held = {each.name: keys for each, keys in zip(proposals, guesses, strict=True) if keys}
        ready = [each for each in proposals if each.name not in held]
        if ready:
            return Decision(ready)
        name, keys = next(iter(held.items()))
        return Decision(missing=(self._known[name], keys))

    async def fits(self, proposal: Proposal) -> bool:
        spec = self._known[proposal.name]
        return "relevance" not in self._levers or await relevance.fits(self._channel, self._clues, proposal, spec)

    async def revised(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        revised = list(proposals)
        for index, proposal in enumerate(proposals):
            spec = self._known[proposal.name]
            for key in spec.parameters.get("properties", {}):
                for _ in range(2):  # a second try may bring a new fault
                    # The other calls count as first drafted, since they may all have the same fault.
                    drafts = [*proposals[:index], revised[index], *proposals[index + 1 :]]
                    slot = Slot(revised[index], spec, key, drafts, self._clues, Leftovers(self._clues, drafts))
                    if not (second := await self._second_try(slot, revised[:index])):
                        break
                    revised[index] = second
        if "totals" in self._levers and len(revised) == 1:
            revised = [await self._totalled(revised[0])]
        return [await self._uninflected(each) for each in revised] if "names" in self._levers else revised

    async def _second_try(self, slot: Slot, before: Sequence[Proposal]) -> Proposal | None:
        first, key = slot.proposal, slot.key
        fault = (first.name, key, repr(slot.value))
        as_before = [Doubt({"const": self._mended[fault]})] if fault in self._mended else []
        for doubt in islice(chain(as_before, doubts_about(slot, self._levers)), self._tries_left):
            self._tries_left -= 1
            second = await self._drafter.one({first.name: slot.narrowed(doubt)}, before)
            if second and second.likelihood_of(key) > first.likelihood_of(key) - doubt.allowance:
                if isinstance(slot.value, str) and key in second.arguments and self._clues.lacks(slot.value):
                    self._mended[fault] = second.arguments[key]
                return first.taking(second, key) if second.arguments != first.arguments else None
        return None

    async def _guessed(self, proposal: Proposal) -> list[str]:
        spec, keys = self._known[proposal.name], guessed(proposal, self._clues)
        for key in spec.parameters.get("required", ()):
            if key in proposal.arguments and key not in keys and is_unnamed_choice(proposal, key, self._clues):
                keys += [] if await self._is_meant(proposal, key) else [key]
        for key in person_keys(spec) if "people" in self._levers and self._clues.is_an_action(spec) else ():
            keys += [] if key in keys or await self.is_a_person(str(proposal.arguments.get(key))) else [key]
        return keys

    async def is_a_person(self, name: str) -> bool:
        """Spelling cannot tell Ann Lee from New York. A login, or what is given as a name or looked up, is taken."""
        asked = fold_text(self._clues.asked)
        is_given = re.search(rf"(?:name is|name:|llamo|nazywam sie|\n(?=[^,]*$)) ?{re.escape(fold_text(name))}", asked)
        if is_given or fold_text(name) not in asked or not name.replace(" ", "").isalpha():
            return True
        likelihood = await questions.likelihood_of_person(self._channel, name)
        return likelihood is None or likelihood > _PERSON_LIKELIHOOD

    async def _intent(self, proposal: Proposal) -> Intent:
        spec = self._known[proposal.name]
        return await intent_of(self._channel, self._clues, proposal, spec) if "intent" in self._levers else "asked"

    async def _is_meant(self, proposal: Proposal, key: str) -> bool:
        """Whether the request gives a choice in another language, or in other words."""
        value, schema = proposal.arguments[key], property_of(self._known[proposal.name], key)
        if self._clues.names_choice(value):
            return True
        options = ", ".join(map(str, choices_of(schema))) or schema.get("description", "")
        odds = await questions.odds_of_choice(self._channel, self._clues.asked, key, options, value)
        is_strict = self._clues.is_english or self._clues.is_an_action(self._known[proposal.name])
        return odds is None or odds > (_CHOICE_ODDS if is_strict else _FOREIGN_CHOICE_ODDS)

    def _once(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Equal calls would all run, so keep them only if they stand together and the request gives their count."""
        kept: list[Proposal] = []
        for text, run in groupby(proposals, key=lambda each: each.text):
            equal = list(run)
            if all(each.text != text for each in kept):
                kept += equal if equal[1:] and self._clues.counts(len(equal)) else equal[:1]
        return kept

    def _is_stale(self, proposal: Proposal) -> bool:
        spec = self._known[proposal.name]
        is_final = spec.is_write or (is_look_up(spec) and not guessed(proposal, self._clues))
        return is_final and relevance.is_stale(proposal, spec, self._clues)

    async def _totalled(self, proposal: Proposal) -> Proposal:
        """The model takes the first of "1200 and a bonus of 800", but it can say which numbers to add."""
        numbers = [(key, value) for key, value in proposal.arguments.items() if is_number(value)]
        spare, spec = Leftovers(self._clues, [proposal]).figures, self._known[proposal.name]
        if len(numbers) != 1 or not 0 < len(spare) < 4 or self._clues.situation.now.tried or is_look_up(spec):
            return proposal
        key, value = numbers[0]
        figures = spare if str(value) not in Leftovers(self._clues, []).figures else [str(value), *spare]
        total = await questions.total(self._channel, self._clues.asked, key, figures) if figures[1:] else None
        return proposal if total is None else proposal.having(key, int(total) if total % 1 == 0 else float(total))

    async def _uninflected(self, proposal: Proposal) -> Proposal:
        """Polish bends a name after "dla" (for) and as a recipient, and the model copies it bent."""
        for key, value in proposal.arguments.items():
            is_name = isinstance(value, str) and value.istitle() and value.replace(" ", "").isalpha()
            if is_name and re.search(rf"\b[Dd]la (?:[Pp]an[ai] )?{value}\b|(?={value[:4]})\w+owi\b", self._clues.asked):
                name = await questions.base_form(self._channel, value, self._clues.asked)
                proposal = proposal if self._clues.lacks(name) else proposal.having(key, name)
        return proposal
