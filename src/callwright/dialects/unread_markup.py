"""Find a call in a format that no dialect reads, so that it goes back to the model instead of being the answer."""

import re
from collections.abc import Collection

from .quote_tracker import QuoteTracker
from .registry import REGISTRY

UNREAD_FORMAT = (
    "This call was not run, because its format is not recognised. Send it again as a tool call, or as only a JSON "
    'object with "name" and "arguments".'
)
_WINDOW_LENGTH = 160
# A control token, or a start tag.
_MARKER = re.compile(r"(?P<token><[|｜][^<>\s]{1,60}>|\[[A-Z_]{4,30}\])|<(?P<tag>[^\W\d][\w:|.-]{0,63}+)[^<>]{0,80}>")
_CALL_TAG = re.compile(r"call|invo[ck]|action|(?:tool|function)(?!s)", re.I)
_IDENTIFIER = re.compile(r"[\w-]++")
_TWO_WORDS = re.compile(r"\w[,.]?\s+\w")
_NEXT_WORD = re.compile(r"[,.]?\s+\w++(?![=:])")  # as opposed to an argument
_TAG = re.compile(r"<[^<>]*>?")


def find_unread_call(text: str, tool_names: Collection[str]) -> tuple[int, str] | None:
    """Return the index of unquoted markup that leads directly to one of `tool_names`, and that name."""
    tracker = QuoteTracker()
    tracked_length = 0
    for marker in _MARKER.finditer(text):
        name = _find_named_tool(marker, tool_names)
        if not name:
            continue
        tracker.read_prose(text[tracked_length : marker.start()])
        tracked_length = marker.start()
        if not tracker.is_quoted:
            return marker.start(), name
    return None


def _find_named_tool(marker: re.Match[str], tool_names: Collection[str]) -> str | None:
    """Return the tool that `marker` names, or that follows it with only markup around the name."""
    window = marker.string[marker.start() : marker.start() + _WINDOW_LENGTH]
    tag = marker["tag"]
    if tag in tool_names:
        return tag if window[len(marker[0]) :].lstrip().startswith(("<", "{")) else None
    if tag and not _CALL_TAG.search(tag):
        return None
    name = next((word for word in _IDENTIFIER.finditer(window) if word[0] in tool_names), None)
    if not name:
        return None
    _, known_token = REGISTRY.markers.all.find_token(window[: name.end()], 0, is_complete=True)
    if known_token or _TWO_WORDS.search(_TAG.sub("<>", window[: name.end()])) or _NEXT_WORD.match(window, name.end()):
        return None
    return name[0]
