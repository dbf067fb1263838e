"""Build short histories for the grounding tests."""

import json

from callwright.grounding import Sources
from callwright.messages import Call, Message


def build_exchange(result, arguments=None, status="ok", call_id="c1"):
    """Return a call with `arguments`, and its `result`."""
    call = Call(call_id, "tool", json.dumps(arguments or {}))
    return [Message("assistant", calls=[call]), Message("tool", result, call_id=call_id, status=status)]


def find_unsourced(answer, *messages):
    return Sources("", messages).unsourced(answer)
