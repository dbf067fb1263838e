"""A step that makes no call: report the results, ask for what is missing, or just talk."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...events import Retrying, TextDelta
from ...grounding import Sources
from ...messages import Message
from ..types import ModelResponse, StreamCallbacks
from . import prompts
from .channel import Channel
from .grammar import Grammar, literal
from .intent import confirmation
from .parameters import stems
from .situation import Outcome, Situation
from .vetting import Decision

_UNKNOWN = "Sorry, something went wrong, and I cannot tell whether that went through. Please have it checked."
_NOTHING_DONE = "I have not changed anything just now."
_CLAIM = re.compile(
    r"(?i)\bsuccessfully\b|\bI(?:'ll| will) (?!(?:need|be|try|help|do my|not|have to)\b)"
    r"|\b(?:ha(?:s|ve) been|is now|I(?:'ve| have)?) (?:\w+ly |just |already |now )?"
    r"(?!(?:ask|mention|not|ne|receiv|miss|enjoy|lov)e?ed\b)(?:\w+ed|sent|paid|frozen)\b"
)
_MAX_FIGURES, _SHORT_RESULT, _FIELD_NAME = 64, 60, 24
_ACKNOWLEDGEMENTS = stems("ok done success placed accepted saved sent created null")


class Speaker:
    def __init__(self, channel: Channel, situation: Situation, listener: StreamCallbacks) -> None:
        self._channel, self._situation, self._listener = channel, situation, listener

    async def speak(self, decision: Decision) -> ModelResponse:
        situation, now = self._situation, self._situation.now
        if schema := self._channel.request.output_schema:
            grammar = Grammar()
            return await self._say(prompts.for_chat(situation), grammar=grammar.text(grammar.value(schema)))
        if any(outcome.result.status == "unknown" for outcome in now.outcomes):
            return self._fixed(_UNKNOWN)
        if not decision.missing and not decision.unclear:
            return await (self._report() if now.outcomes else self._chat())
        before = ""
        if now.tried:
            before = (await self._report()).message.text + " "
            self._show(" ")
        if decision.missing:
            prompt = prompts.for_question(*decision.missing)
            reply = await self._say(prompt, "Could you", r'root ::= [^?\n0-9]+ "?"', limit=48)
        elif decision.unclear:
            reply = self._fixed(confirmation(decision.unclear))
        return replace(reply, message=Message("assistant", before + reply.message.text))

    async def _report(self) -> ModelResponse:
        """The results in words. A figure from nowhere gets a second try, in which digits can only be copied."""
        now, request = self._situation.now, self._channel.request
        prompt = prompts.for_report(self._situation)
        failed = not all(outcome.ran for outcome in now.tried or now.outcomes)
        opening = "Sorry," if failed and not any(outcome.ran for outcome in now.outcomes) else "Answer:"
        sources = Sources(request.instructions, request.messages)
        copying = _copying([now.said, *(outcome.result.text for outcome in now.tried)])
        reply = await self._say(prompt, opening, copying if now.corrected else "")
        if not now.corrected and sources.unsourced(reply.message.text):
            self._retract("The answer held a figure that has no source.")
            reply = await self._say(prompt, opening, copying)
        left_out = [_left_out(outcome, reply.message.text, sources) for outcome in now.latest]
        if any(left_out):
            self._show(addition := f" The result is: {', '.join(filter(None, left_out))}")
            return replace(reply, message=Message("assistant", reply.message.text + addition))
        return reply

    async def _chat(self) -> ModelResponse:
        situation = self._situation
        results = [outcome.result.text for exchange in situation.earlier for outcome in exchange.tried]
        grammar = _copying([*results, situation.now.said]) if situation.now.corrected else ""
        reply = await self._say(prompts.for_chat(situation), grammar=grammar)
        request = self._channel.request
        if not (_CLAIM.search(reply.message.text) and any(spec.is_write for spec in request.tools)):
            return reply
        self._retract("The answer claimed an action that was not taken.")
        if not (last := situation.last_with_calls):
            return self._fixed(_NOTHING_DONE)
        self._show(lead := f"{_NOTHING_DONE} As things stand: ")
        reply = await Speaker(self._channel, replace(situation, earlier=[], now=last), self._listener)._report()
        return replace(reply, message=Message("assistant", lead + reply.message.text))

    def _fixed(self, text: str) -> ModelResponse:
        """Where too much hangs on the wording to leave it to the model."""
        self._show(text)
        return ModelResponse(Message("assistant", text), self._channel.usage, raw_text=text)

    def _retract(self, reason: str) -> None:
        if self._listener.emit:
            self._listener.emit(Retrying(reason))

    async def _say(
        self, prompt: Sequence[Message], opening: str = "", grammar: str = "", limit: int = 256
    ) -> ModelResponse:
        """An opening that ends in a colon only cues the model. Any other is part of what it says."""
        text = spoken = "" if opening.endswith(":") else opening
        self._show(spoken)

        def relay(event: object) -> None:
            nonlocal text
            if isinstance(event, TextDelta):
                piece = event.text if text != spoken else event.text.removeprefix(opening)
                piece = piece if text else piece.lstrip()
                text += piece
                self._show(piece)
            elif isinstance(event, Retrying) and self._listener.emit:
                self._listener.emit(event)
                self._show(spoken)

        listener = StreamCallbacks(relay)
        reply = await self._channel.send(prompt, opening=opening, grammar=grammar, limit=limit, listener=listener)
        return replace(reply, message=Message("assistant", text))

    def _show(self, text: str) -> None:
        if text and self._listener.emit:
            self._listener.emit(TextDelta(text))


def _left_out(outcome: Outcome, answer: str, sources: Sources) -> str:
    """A result that is one short value, if the answer fails to give it."""
    values = outcome.values
    if not outcome.ran or len(values) != 1 or isinstance(values[0], bool):
        return ""
    text = str(values[0])
    words = {word for word in stems(text) if not word.isdigit()}
    if len(text) > _SHORT_RESULT or len(words) > 3 or words & _ACKNOWLEDGEMENTS:
        return ""
    if any(character.isdigit() for character in text) and len(words) < 2:
        if len(outcome.result.text) > len(text) + _FIELD_NAME:
            return ""  # a number beside an echo of the arguments is a receipt, such as an order's id
        quoted = any(figure.call_id == outcome.call.id for figure in sources.trace(answer))
        return "" if quoted or text in answer else text
    return "" if words <= stems(answer) else text


def _copying(texts: Sequence[str]) -> str:
    """A grammar for prose whose figures all stand in `texts`."""
    figures = list(dict.fromkeys(re.findall(r"\d+(?:[.,]\d+)*", "\n".join(texts))))[-_MAX_FIGURES:]
    if not figures:
        return "root ::= [^0-9]+"
    root = "root ::= [^0-9]+ (figure [.,]? [^0-9.,] [^0-9]*)* (figure [.]?)?"
    return f"{root}\nfigure ::= {' | '.join(map(literal, figures))}"
