"""Where figures and arguments came from. Pure functions of a history: no model, no I/O."""

from .sources import Figure, Sources
from .stream_filter import StreamFilter

__all__ = ["Figure", "Sources", "StreamFilter"]
