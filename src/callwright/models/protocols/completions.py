"""Encode raw Completions requests, in which the dialect writes the whole prompt, special tokens included."""

from typing import override

from ...dialects import build_prompt
from ...errors import ConfigError
from ...serialization.json_codec import encode_json
from ..types import ModelRequest
from .base import WireProtocol
from .chat_encoder import ChatEncoder

_DEFAULT_MAX_TOKENS = 2048  # servers default to 16 in this protocol


class CompletionsEncoder(ChatEncoder):
    @override
    def encode_request(self, request: ModelRequest) -> bytes:
        assert self.dialect, "Model rejects api='completions' without a dialect"
        if any("files" in message for message in request.messages):
            raise ConfigError("api='completions' sends only text, so it cannot take a file. Use api='chat'.")
        fields = self._build_common_fields(request)
        prompt = build_prompt(self.dialect, request.instructions, request.messages, request.tools)
        if self.profile.supports_special_token_flags:
            fields["add_special_tokens"] = False
        if not self.profile.adds_bos_token:
            prompt = self.dialect.bos + prompt
        fields.setdefault("stop", self.dialect.stop)
        fields.setdefault(self.profile.max_tokens_field, _DEFAULT_MAX_TOKENS)
        return encode_json(fields | {"prompt": prompt})

    @override
    def _get_cache_default(self, request: ModelRequest) -> None:
        """This protocol has no `prompt_cache_key`."""


COMPLETIONS_PROTOCOL = WireProtocol(encoder_class=CompletionsEncoder, path="completions")
