"""One step of a coached model. It keeps no state: everything is read from the history each time."""

from dataclasses import dataclass, replace

from ...errors import ConfigError
from ...messages import find_turn_start
from ..response_builder import ResponseBuilder
from ..types import FinishReason, ModelRequest, ModelResponse, SendRequest, StreamCallbacks
from .calling import Caller
from .channel import Channel
from .grammar import Grammar, literal, request_fields
from .levers import parse_lever_names
from .prompts import OPEN, for_calls
from .situation import read_situation
from .speaking import Speaker
from .vetting import Decision


@dataclass(frozen=True, slots=True)
class Coach:
    levers: frozenset[str]
    vllm: bool = False

    def disable_levers(self, names: str) -> Coach:
        """Return a copy without the levers in `names`, which are separated by commas or spaces."""
        return replace(self, levers=self.levers - parse_lever_names(names, "The list of levers to disable"))

    async def generate_response(
        self, request: ModelRequest, send_request: SendRequest, callbacks: StreamCallbacks
    ) -> ModelResponse:
        request = _prepare_request(request)
        if not request.tools and not request.output_schema:
            return await send_request(request, callbacks)
        channel, situation, decision = Channel(request, send_request, self.vllm), read_situation(request), Decision()
        if request.tools and request.tool_choice != "none" and not situation.now.corrected:
            decision = await Caller(channel, situation, self.levers).decide()
        if decision.unread:
            reply = _as_written(request, callbacks, decision.unread.raw_text, decision.unread.finish_reason)
        elif decision.calls:
            text = f"{OPEN}{', '.join(call.text for call in decision.calls)}]</tool_call>"
            reply = _as_written(request, callbacks, text, "stop")
        else:
            reply = await Speaker(channel, situation, callbacks).speak(decision)
        return replace(reply, usage=channel.usage)


@dataclass(frozen=True, slots=True)
class BarePrompt:
    """The coach's prompt and nothing else of it, to measure the rest against."""

    async def generate_response(
        self, request: ModelRequest, send_request: SendRequest, callbacks: StreamCallbacks
    ) -> ModelResponse:
        request = _prepare_request(request)
        channel = Channel(request, send_request)
        reply = await channel.send(for_calls(read_situation(request), request.tools))
        return replace(_as_written(request, callbacks, reply.raw_text, reply.finish_reason), usage=channel.usage)


@dataclass(frozen=True, slots=True)
class Constraint:
    """The grammar alone, for a model that is prompted in a dialect of tagged JSON calls. The default is Hermes."""

    opener: str = "<tool_call>"
    closer: str = "</tool_call>"
    vllm: bool = False

    async def generate_response(
        self, request: ModelRequest, send_request: SendRequest, callbacks: StreamCallbacks
    ) -> ModelResponse:
        if not request.tools:
            return await send_request(request, callbacks)
        grammar, choice = Grammar(), request.tool_choice or "auto"
        schemas = {spec.name: spec.parameters for spec in request.tools if choice in ("auto", "required", spec.name)}
        body = f'"\\n"? {grammar.call(schemas)} "\\n"? {literal(self.closer)}' if schemas else ""
        root = grammar.prose_with(self.opener, body)
        if choice not in ("auto", "none"):
            root = f"{literal(self.opener)} {body} {root}"
        fields = request_fields(grammar.text(root), vllm=self.vllm)
        return await send_request(replace(request, settings={**request.settings, **fields}), callbacks)


def _prepare_request(request: ModelRequest) -> ModelRequest:
    """Reject files, and remove the tool that runs a held call: a small model would confirm its own mistake."""
    if any(message.files for message in request.messages[find_turn_start(request.messages) :]):
        raise ConfigError("This model reads text only, but the turn has an image or a PDF. Use a model with vision.")
    name = request.confirmation_tool
    if not name:
        return request
    tools = [spec for spec in request.tools if spec.name != name]
    specs_by_name = {key: spec for key, spec in request.specs_by_name.items() if key != name}
    return replace(request, tools=tools, specs_by_name=specs_by_name)


def _as_written(request: ModelRequest, callbacks: StreamCallbacks, text: str, finish: FinishReason) -> ModelResponse:
    """Calls pass through the same reader as any model's, with its events and its check for copied calls."""
    builder = ResponseBuilder(request, callbacks, find_calls=True, prompted=True)
    builder.append_text(text)
    builder.set_finish_reason(finish)
    return builder.build_response()
