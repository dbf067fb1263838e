"""The requests that have the model write calls, each under a grammar of what it may write."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

from ..types import ModelResponse
from . import prompts
from .channel import Channel
from .grammar import Grammar, literal
from .parameters import Schema, takes_code
from .proposals import Proposal, is_overruled, read_proposals
from .situation import Outcome, Situation

_NAME_OPENING = '{"name": "'


class Drafter:
    """In each method, `schemas` has the parameters of the tools that may be called, by name."""

    def __init__(self, channel: Channel, situation: Situation) -> None:
        self._channel, asked = channel, situation.open_request
        # Given a backslash, the model garbles an accented letter as an escape. Without, it copies the letter.
        has_accents = any(letter.isalpha() for letter in asked if not letter.isascii())
        self._escapes = not has_accents or "\\" in asked or any(map(takes_code, channel.request.tools))
        self._prompt = prompts.for_calls(situation, channel.request.tools)

    async def calls(self, schemas: Mapping[str, Schema], *, may_refuse: bool, free: bool = False) -> ModelResponse:
        """The whole list. A grammar fixes the order of keys, so where that got in the model's way it is lifted."""
        first = await self._list(Grammar(escapes=self._escapes), schemas, may_refuse, free)
        if free or not is_overruled(first.logprobs):
            return first
        second = await self._list(Grammar(escapes=self._escapes, any_order=True), schemas, may_refuse, free)
        return second if self._worth(second) > self._worth(first) else first

    def _worth(self, reply: ModelResponse) -> float:
        proposals, known = self.read(reply), self._channel.request.specs_by_name
        is_whole = all(
            each.arguments.keys() >= {*known[each.name].parameters.get("required", ())} for each in proposals
        )
        return sum(each.likelihood for each in proposals) if proposals and is_whole else -inf

    async def _list(
        self, grammar: Grammar, schemas: Mapping[str, Schema], may_refuse: bool, free: bool
    ) -> ModelResponse:
        call = grammar.call(schemas)
        root = f'{literal(prompts.OPEN)} {call} (", " {call})* "]"'
        text = grammar.text(f"{root} | {literal(prompts.REFUSAL)}" if may_refuse else root)
        return await self._channel.send(self._prompt, grammar="" if free else text)

    async def after(self, done: Sequence[Outcome], schemas: Mapping[str, Schema]) -> list[Proposal]:
        """Show the model its own calls, up to their last value, and see what it adds."""
        written = prompts.OPEN + prompts.written_calls(done)
        cut, grammar = written.rindex('": ') + 2, Grammar(escapes=self._escapes)
        text = grammar.text(f'{literal(written[cut:])} (", " {grammar.call(schemas)})* "]"')
        reply = await self._channel.send(self._prompt, opening=written[:cut], grammar=text)
        return self.read(reply, written[:cut])[len(done) :]

    async def one(self, schemas: Mapping[str, Schema], before: Sequence[Proposal] = ()) -> Proposal | None:
        """Exactly one call, to follow those `before`."""
        if not schemas:
            return None
        opening = prompts.OPEN + "".join(f"{each.text}, " for each in before) + _NAME_OPENING
        grammar = Grammar(escapes=self._escapes)
        text = grammar.text(f'{grammar.call(schemas, written=_NAME_OPENING)} ("," | "]")')
        reply = await self._channel.send(self._prompt, opening=opening, grammar=text)
        return next(iter(self.read(replace(reply, raw_text=f"{reply.raw_text[:-1]}]"), opening)[len(before) :]), None)

    def read(self, reply: ModelResponse, opening: str = "") -> list[Proposal]:
        """The calls of a reply, or none unless all are whole and name a tool."""
        proposals = read_proposals(opening, reply.raw_text, reply.logprobs) or []
        return proposals if all(each.name in self._channel.request.specs_by_name for each in proposals) else []
