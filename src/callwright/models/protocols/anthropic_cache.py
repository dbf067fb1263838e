"""Keep Anthropic's cached prefix valid when the runtime steers one request.

The cache, and a thinking block's signature, hold only while each request extends the one before it under the same
`tool_choice`. So a note that is added to one request is stored with the response and sent again, and a turn that has
reached its step limit is first asked in words to make no call.
"""

from collections.abc import Sequence
from copy import replace

from ...messages import Message, create_runtime_message
from ..types import ModelRequest, ModelResponse

# Keys of `ModelRequest.memo`
_IS_CACHED_KEY = "anthropic is_cached"  # an earlier request of the run was cached with tools on
_NOTES_KEY = "anthropic notes"
_NO_CALL_NOTE = "Answer now, without calling any tool."


def preserve_cached_prefix(
    request: ModelRequest, tool_choice: str | None, is_caching: bool
) -> tuple[str | None, Sequence[Message]]:
    """Return the `tool_choice` and the messages to send, and record the notes that the history does not have."""
    messages = request.messages
    notes = _find_added_notes(request)
    if tool_choice in (None, "auto"):
        request.memo[_IS_CACHED_KEY] = is_caching
    elif tool_choice == "none" and request.memo.get(_IS_CACHED_KEY):
        tool_choice = None
        if not notes:
            notes = [_NO_CALL_NOTE]
            messages = [*messages, create_runtime_message(_NO_CALL_NOTE)]
    request.memo[_NOTES_KEY] = notes
    return tool_choice, messages


def get_request_notes(request: ModelRequest) -> list[str]:
    """Return the texts of the notes that were added to `request` when it was last sent."""
    notes: list[str] = request.memo.get(_NOTES_KEY, [])
    return notes


def create_enforced_request(request: ModelRequest, response: ModelResponse) -> ModelRequest | None:
    """If `response` ignored the note to make no call, return a request that is sent with `tool_choice` "none"."""
    if request.tool_choice == "none" and response.message.calls and request.memo.get(_IS_CACHED_KEY):
        return replace(request, memo={})
    return None


def _find_added_notes(request: ModelRequest) -> list[str]:
    notes: list[str] = []
    for message in reversed(request.messages):
        if message is request.history[-1] or message.status != "note":
            break
        notes.insert(0, message.text)
    return notes
