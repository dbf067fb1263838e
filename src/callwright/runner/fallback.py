"""Move a turn to its model's fallback."""

import logging

from ..errors import ModelError
from ..events import Retrying
from ..models.error_policy import is_unavailable
from ..models.types import StreamCallbacks
from .config import RunConfig

logger = logging.getLogger("callwright")


def switch_to_fallback(config: RunConfig, error: ModelError, callbacks: StreamCallbacks) -> bool:
    """Replace `config.model` if `error` calls for its fallback, and return whether it did.

    The rest of the run keeps the fallback: going back would wait for the same failure and miss both prompt caches.
    """
    model = config.model
    fallback = model.fallback
    if fallback is None or not is_unavailable(error):
        return False
    logger.warning("%s failed, so the turn continues on %s: %s", model.label, fallback.label, error)
    config.model = fallback
    if fallback.profile.filters_after_stream:
        callbacks.on_call_ready = None
    if callbacks.emit:
        callbacks.emit(Retrying(str(error)))
    return True
