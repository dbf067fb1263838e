"""The several short requests that make up one coached step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...messages import Message
from ...usage import Usage
from ..types import ModelRequest, ModelResponse, SendRequest, StreamCallbacks
from .grammar import request_fields

_UNLISTED = -20.0  # stands for a token too unlikely for the server to list
_LENGTH_FIELDS = ("max_tokens", "max_completion_tokens")


@dataclass(slots=True)
class Channel:
    """Sends ready-made prompts for one step, and adds up what they cost."""

    request: ModelRequest
    ask: SendRequest
    vllm: bool = False
    usage: Usage = Usage()  # noqa: RUF009 (frozen)

    async def send(
        self,
        messages: Sequence[Message],
        *,
        opening: str = "",
        grammar: str = "",
        limit: int = 1024,
        listener: StreamCallbacks | None = None,
    ) -> ModelResponse:
        """Have the model continue `opening`. A reply with a `listener` is for the user; others are scored."""
        settings: dict[str, Any] = {"temperature": 0, **self.request.settings}
        if listener is None:
            settings |= {"logprobs": True, "top_logprobs": 8}
        limits = [settings.pop(name) for name in _LENGTH_FIELDS if name in settings]
        settings["max_tokens"] = limits[0] if limits and limit > 64 else limit  # short ones are ours alone
        if grammar:
            settings |= request_fields(grammar, vllm=self.vllm)
        if opening:
            messages = [*messages, Message("assistant", opening)]
            if self.vllm:
                settings |= {"continue_final_message": True, "add_generation_prompt": False}
        stream = listener is not None and self.request.stream
        reply = await self.ask(
            ModelRequest("", messages, settings=settings, stream=stream, verbatim=True), listener or StreamCallbacks()
        )
        self.usage += reply.usage
        return replace(reply, raw_text=reply.raw_text.removeprefix(opening))  # llama.cpp repeats it in a whole reply


def likelihood(reply: ModelResponse, token: str) -> float | None:
    """The log of how likely the reply was to start with `token`."""
    if not reply.logprobs:
        return None
    listed = (float(entry["logprob"]) for entry in reply.logprobs[0]["top_logprobs"] if entry["token"] == token)
    return next(listed, _UNLISTED)


def preference(reply: ModelResponse, token: str, other: str) -> float | None:
    """The log of how much likelier the reply was to start with `token` than with `other`."""
    first, second = likelihood(reply, token), likelihood(reply, other)
    return None if first is None or second is None else first - second
