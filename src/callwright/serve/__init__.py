"""A chat page and an OpenAI-compatible endpoint, as one ASGI app."""

from ..errors import require_extra

with require_extra("serve"):
    from .app import create_app
    from .auth import Visitor
    from .limits import Limits

__all__ = ["Limits", "Visitor", "create_app"]
