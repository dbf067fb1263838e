"""Decide a step's calls: draft them, check them against the conversation, and ask again where that helps."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from ...messages import ToolSpec
from . import coverage, prompts, questions, relevance
from .chains import Chain
from .channel import Channel, preference
from .clues import Clues
from .drafting import Drafter
from .guesses import guessed
from .leftovers import Leftovers
from .parameters import Schema, choices_of, is_look_up, narrowed_to, property_of, stems
from .people import People, is_same, person_keys
from .proposals import Proposal
from .situation import Outcome, Situation
from .vetting import Decision, Vetter

# Thresholds are natural logs of odds, set on the tuning cases in docs/local-model.md.
_HALF_HEARTED = 3.5  # of a call against a refusal; below this, the user may only be chatting
_FORCED_NAME = -3.0  # a name this unlikely came from the grammar: the model wanted a tool that is not there
_SECOND_CHOICE = -2.0  # how likely another tool must be to stand in for the first
_MAX_ADDED_TOOLS, _MAX_CLAUSES = 2, 8


class Caller:
    def __init__(self, channel: Channel, situation: Situation, levers: Container[str]) -> None:
        self._channel, self._request, self._levers = channel, channel.request, levers
        self._situation, self._clues = situation, Clues(channel.request, situation)
        self._people = self._clues.people if "people" in levers else People("")
        self._harmless = list(filter(self._clues.is_harmless, channel.request.tools))
        self._drafter = Drafter(channel, situation)
        self._vetter = Vetter(channel, self._drafter, self._clues, levers)

    async def decide(self) -> Decision:
        now, choice = self._situation.now, self._request.tool_choice
        if choice not in (None, "auto"):
            return await self._first([t for t in self._request.tools if choice in (t.name, "required")], forced=True)
        if now.has_held_call or _is_stuck(now.outcomes) or not now.said.strip():
            return Decision()
        if not now.tried:
            return await self._first(self._request.tools, forced=False)
        if "chains" in self._levers and all(outcome.result.status in ("ok", None) for outcome in now.tried):
            return await Chain(self._request, self._drafter, self._vetter, self._clues).after(now.tried)
        return Decision()  # after a failure, another try would be a guess at what the user wants instead

    async def _first(self, tools: Sequence[ToolSpec], *, forced: bool) -> Decision:
        schemas = {spec.name: spec.parameters for spec in tools}
        reply = await self._drafter.calls(schemas, may_refuse=not forced, free="grammar" not in self._levers)
        if "<tool_call>" not in reply.raw_text:
            return Decision()
        if not (proposals := self._drafter.read(reply)):
            return Decision(unread=reply)
        eagerness = preference(reply, "<", prompts.REFUSAL)
        is_half_hearted = eagerness is not None and eagerness < _HALF_HEARTED
        await self._translate(proposals, is_half_hearted)
        proposals = await self._for_the_right_people(proposals)
        if forced:
            return Decision(await self._vetter.revised(proposals))
        if "relevance" in self._levers and self._is_idle(proposals, is_half_hearted):
            return Decision()
        decision = await self._vetter.vetted(await self._with_the_right_tools(proposals))
        if decision.missing:
            decision = await self._detour(proposals, *decision.missing)
        elif not decision.calls and not decision.unclear:
            return decision
        # Several calls with nothing made up in them are no accident.
        if len(decision.calls) < 2 and not await self._vetter.fits([*decision.calls, *proposals][0]):
            return Decision()
        return Decision(await self._completed(decision.calls)) if decision.calls else decision

    async def _translate(self, proposals: Sequence[Proposal], is_half_hearted: bool) -> None:
        """Tools are declared in English, so a request in another language cannot be matched against them as it is."""
        keys = [
            (self._request.specs_by_name[each.name], key, value)
            for each in proposals
            for key, value in each.arguments.items()
        ]
        has_choice = any(choices_of(property_of(spec, key)) and self._clues.lacks(value) for spec, key, value in keys)
        if "translation" in self._levers and not self._clues.is_english and (has_choice or is_half_hearted):
            self._clues.translated = stems(await questions.in_english(self._channel, self._clues.asked))

    def _is_idle(self, proposals: Sequence[Proposal], is_half_hearted: bool) -> bool:
        """Whether the model called only because it could."""
        spec = self._request.specs_by_name[proposals[0].name]
        is_chat = is_half_hearted and not relevance.has_footing(proposals[0], spec, self._clues)
        return is_chat or all(each.intent < _FORCED_NAME for each in proposals)

    async def _for_the_right_people(self, proposals: list[Proposal]) -> list[Proposal]:
        """Draft again, with only the request's names on offer, if the calls are for anyone else or miss someone."""
        known, people = self._request.specs_by_name, self._people
        slots = [(each, key) for each in proposals for key in person_keys(known[each.name]) if key in each.arguments]
        if not slots or "people" not in self._levers:
            return proposals
        drafted = [str(each.arguments[key]) for each, key in slots]
        is_sound = not any(key in guessed(each, self._clues) for each, key in slots)
        if is_sound and not people.names:
            others = [name for name in Leftovers(self._clues, proposals).names[:_MAX_CLAUSES] if " " in name]
            others = [name for name in others if await self._vetter.is_a_person(name)]
            people = People(self._clues.asked, [*drafted, *others] if others else [])
        is_served = all(any(is_same(name, each) for each in drafted) for name in people.names)
        if not people.names or (is_sound and (is_served or not people.clauses)):
            return proposals
        personal = {each.name: known[each.name] for each, _ in slots}
        first, impersonal = proposals.index(slots[0][0]), [each for each in proposals if each.name not in personal]
        redrafted = await self._redrafted(list(personal.values()), people)
        return [*impersonal[:first], *redrafted, *impersonal[first:]] if redrafted else proposals

    async def _redrafted(self, tools: Sequence[ToolSpec], people: People) -> list[Proposal]:
        if not people.clauses:
            return self._drafter.read(await self._drafter.calls(self._schemas(tools), may_refuse=False))
        redrafted = []
        for name, clause in people.clauses[:_MAX_CLAUSES]:
            drafter = Drafter(self._channel, replace(self._situation, now=replace(self._situation.now, said=clause)))
            redrafted.append(await drafter.one(self._schemas(tools, [name])))
        return list(filter(None, redrafted))

    async def _with_the_right_tools(self, drafts: list[Proposal]) -> list[Proposal]:
        """The model mixes up tools that take the same values."""
        proposals = list(drafts)
        for index, draft in enumerate(drafts[:_MAX_CLAUSES] if "coverage" in self._levers else ()):
            likelier = coverage.likelier_tools(draft, drafts, self._harmless, self._clues)
            other = await self._drafter.one(self._schemas(likelier), proposals[:index])
            if other and other.intent > _FORCED_NAME and not guessed(other, self._clues):
                proposals[index] = other
        return proposals

    def _schemas(self, tools: Iterable[ToolSpec], names: Sequence[str] = ()) -> dict[str, Schema]:
        """The tools' parameters, with people held to those that the request names."""
        names = names or self._people.names
        return {
            spec.name: narrowed_to(spec, dict.fromkeys(person_keys(spec) if names else (), names)) for spec in tools
        }

    async def _completed(self, calls: list[Proposal]) -> list[Proposal]:
        """Add the look-ups that the request asks for and the draft left out, to harmless tools alone."""
        if "coverage" not in self._levers:
            return calls
        for spec in coverage.unused_tools(self._harmless, calls, self._clues)[:_MAX_ADDED_TOOLS]:
            spare = self._spare(calls)
            extra = await self._drafter.one(self._schemas([spec]), calls) if spare else None
            if extra and self._spare([*calls, extra]) != spare:
                calls = [*calls, *(await self._vetter.vetted([extra])).calls]
        for spec in self._harmless:
            calls = [*calls, *coverage.combinations(spec, calls, self._clues)]
        return calls

    def _spare(self, calls: Sequence[Proposal]) -> list[str]:
        spare = Leftovers(self._clues, calls)
        return [*spare.figures, *spare.texts]

    async def _detour(self, blocked: Sequence[Proposal], spec: ToolSpec, keys: list[str]) -> Decision:
        """Before asking the user: look up an id that they gave, or do without one that they did not give."""
        asking = Decision(missing=(spec, keys))
        if is_look_up(spec):
            return await self._without_id() or asking
        kept = [replace(each, arguments={k: v for k, v in each.arguments.items() if k not in keys}) for each in blocked]
        if not Leftovers(self._clues, kept).figures:
            return asking
        look_ups = list(filter(None, (self._clues.look_up_for(spec, key) for key in keys)))
        other = await self._drafter.one(self._schemas(look_ups))
        decision = await self._vetter.vetted([other]) if other else asking
        return decision if decision.calls else asking

    async def _without_id(self) -> Decision | None:
        """The model starts from a made-up id when it is told a name. Try the tools that need none."""
        schemas = self._schemas(t for t in self._request.tools if not is_look_up(t) and t.parameters.get("required"))
        for _ in range(2):
            if (other := await self._drafter.one(schemas)) is None:
                break
            if other.intent > _SECOND_CHOICE:
                return await self._vetter.vetted([other])
            del schemas[other.name]
        return None


def _is_stuck(outcomes: Sequence[Outcome]) -> bool:
    """A refused call gets another try with its fault in the prompt, unless it was cut off or has come twice."""
    refused = [outcome.call for outcome in outcomes if outcome.result.status == "refused"]
    distinct = {(call.name, call.arguments) for call in refused}
    return len(refused) > min(2, len(distinct)) or any(call.fault for call in refused)
