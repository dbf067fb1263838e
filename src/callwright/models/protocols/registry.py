"""The supported wire protocols, by the value of `Model(api=...)`."""

from collections.abc import Callable

from ...dialects import Dialect
from ...errors import ConfigError
from ..profile import ProviderProfile
from .base import RequestEncoder, WireProtocol
lazy from .anthropic_encoder import ANTHROPIC_PROTOCOL
lazy from .chat_encoder import CHAT_PROTOCOL
lazy from .completions import COMPLETIONS_PROTOCOL
lazy from .responses_encoder import RESPONSES_PROTOCOL

# The lambdas defer each import until its protocol is used.
_PROTOCOL_LOADERS: dict[str, Callable[[], WireProtocol]] = {
    "chat": lambda: CHAT_PROTOCOL,
    "completions": lambda: COMPLETIONS_PROTOCOL,
    "responses": lambda: RESPONSES_PROTOCOL,
    "anthropic": lambda: ANTHROPIC_PROTOCOL,
}


def get_protocol(api: str) -> WireProtocol:
    """Return the protocol named `api`. Raise ConfigError if there is none."""
    if api not in _PROTOCOL_LOADERS:
        raise ConfigError(f"There is no api {api!r}. Use one of: {', '.join(_PROTOCOL_LOADERS)}.")
    return _PROTOCOL_LOADERS[api]()


def create_encoder(
    api: str,
    profile: ProviderProfile,
    model_name: str,
    dialect: Dialect | None = None,
    uses_legacy_functions: bool = False,
    unsupported_features: frozenset[str] = frozenset(),
) -> RequestEncoder:
    """Return an encoder for `api`. It is immutable, so create another when an argument changes."""
    return get_protocol(api).encoder_class(profile, model_name, dialect, uses_legacy_functions, unsupported_features)
