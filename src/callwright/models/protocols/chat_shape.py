"""The shape of nearly every chunk in a Chat Completions stream: more text, or more of one call's arguments.

Such a chunk is decoded straight into these types. Any other chunk fails validation, and is decoded as a dict.
A field typed `None` sends the chunk to the general parser whenever it has a value.
"""

from typing import Literal

from msgspec import Struct, json


class _Function(Struct, gc=False, forbid_unknown_fields=True):
    arguments: str
    name: None = None


class _Fragment(Struct, gc=False, forbid_unknown_fields=True):
    index: int
    function: _Function
    id: None = None
    type: str | None = None


class _Delta(Struct, gc=False, forbid_unknown_fields=True):
    content: str | None = None
    tool_calls: tuple[_Fragment] | None = None
    role: str | None = None
    reasoning_content: None = None
    reasoning: None = None
    refusal: None = None


class _Choice(Struct, gc=False, forbid_unknown_fields=True):
    delta: _Delta
    index: Literal[0] = 0
    finish_reason: None = None
    native_finish_reason: None = None
    logprobs: None = None
    token_ids: None = None


class CommonChunk(Struct, gc=False):
    choices: tuple[_Choice]
    usage: None = None
    error: None = None
    x_groq: None = None
    timings: None = None
    prompt_filter_results: None = None
    prompt_annotations: None = None


decode_common_chunk = json.Decoder(CommonChunk).decode
