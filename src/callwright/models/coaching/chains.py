"""The calls that come after results: those that needed what was looked up."""

import re
from collections.abc import Sequence

from ...grounding.lexicon import fold_text
from ...messages import ToolSpec
from ...serialization.json_schema import iter_scalars
from ..types import ModelRequest
from . import relevance
from .clues import SURE, Clues
from .drafting import Drafter
from .guesses import guessed
from .leftovers import Leftovers
from .parameters import Schema, is_look_up, narrowed_to, stems, takes_orders, words_of
from .proposals import Proposal
from .situation import Outcome
from .vetting import Decision, Vetter

_ASKS_WHO = re.compile(r"\b(?:who|whose|names?|called|details|kto|kim|czyj\w*|nazw\w+|nazyw\w+|quien|nombre|llam\w+)\b")


class Chain:
    def __init__(self, request: ModelRequest, drafter: Drafter, vetter: Vetter, clues: Clues) -> None:
        self._request, self._drafter, self._vetter, self._clues = request, drafter, vetter, clues

    async def after(self, done: Sequence[Outcome]) -> Decision:
        request = self._request
        writes = {spec.name for spec in request.specs_by_name.values() if spec.is_write}
        finished = {outcome.call.name for outcome in done} & writes
        if all(spec.name in finished for spec in request.tools):
            return Decision()
        made = [Proposal(outcome.call.name, outcome.arguments) for outcome in done]
        added = await self._drafter.after(done, {spec.name: spec.parameters for spec in request.tools})
        tried = [(o.call.name, o.arguments) for o in self._clues.situation.now.outcomes if o.result.status != "skipped"]
        added = [each for each in added if each.name not in finished and (each.name, each.arguments) not in tried]
        if not added:
            return await self._dropped(made)
        added = [await self._with_result(each, made) for each in added]
        return await self._vetter.vetted([each for each in added if not self._is_unbidden(each)])

    def _is_unbidden(self, proposal: Proposal) -> bool:
        """Whether a write comes from a result alone, with neither its values nor its name in the request."""
        is_echoed = not stems(self._clues.asked).isdisjoint(words_of(proposal.arguments))
        spec = self._request.specs_by_name[proposal.name]
        return spec.is_write and not is_echoed and not relevance.is_named(spec, self._clues)

    async def _dropped(self, made: list[Proposal]) -> Decision:
        """The model often stops at a look-up. Try each tool that can take what was found, the neediest first."""
        if not all(is_look_up(self._request.specs_by_name[each.name]) for each in made):
            return Decision()
        spare, asks_who = Leftovers(self._clues, made), _ASKS_WHO.search(fold_text(self._clues.asked))
        takers = [spec for spec in self._request.tools if self._clues.found_for(spec)]
        for spec in sorted(takers, key=lambda spec: -len(spec.parameters["required"])):
            needed = [key for key in spec.parameters["required"] if key not in self._clues.found_for(spec)]
            is_named = relevance.is_named(spec, self._clues)
            if needed:
                is_worth_asking = bool(spare.names or (spare.words and not asks_who))
            else:
                is_worth_asking = is_named or not (asks_who or spec.is_write)
            extra = await self._drafter.one({spec.name: self._taking_result(spec)}, made) if is_worth_asking else None
            decision = await self._vetter.vetted([extra]) if extra else Decision()
            if decision.missing and spare.names:
                return decision
            for call in decision.calls:
                given = [leaf for key in needed for leaf in iter_scalars(call.arguments[key])]
                is_asked = any(map(spare.has, given)) and (takes_orders(spec) or await self._vetter.fits(call))
                if is_asked or not needed:
                    return decision
        return Decision()

    async def _with_result(self, proposal: Proposal, made: list[Proposal]) -> Proposal:
        """Ask again for a call that passes over what was looked up for it."""
        spec = self._request.specs_by_name[proposal.name]
        for key, found in self._clues.found_for(spec).items():
            is_doubtful = key in guessed(proposal, self._clues) or proposal.sureness.get(key, 0.0) < SURE
            if is_doubtful and proposal.arguments[key] != found:
                return await self._drafter.one({spec.name: self._taking_result(spec)}, made) or proposal
        return proposal

    def _taking_result(self, spec: ToolSpec) -> Schema:
        return narrowed_to(spec, {key: [found] for key, found in self._clues.found_for(spec).items()})
