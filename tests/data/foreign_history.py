"""A history whose ids, names and opaque state come from other providers."""

from tests.support.loopback import build_tool_call

_CALLS = [
    build_tool_call("get_orders", {"user": "Al"}, "functions.get_orders:0", extra_content={"google": {"x": "foreign"}}),
    build_tool_call("math.factorial", '{"n": ', "x" * 70),
]
_STATE = {
    "chat": {"reasoning_content": "foreign", "reasoning_details": [{"type": "reasoning.text", "text": "foreign"}]},
    "unheard-of": {"anything": "foreign"},
}
FOREIGN_HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "assistant", "content": "Welcome."},
    {"role": "user", "content": "My orders? \ud83d"},
    {"role": "assistant", "content": " ", "tool_calls": _CALLS, "state": _STATE},
    {"role": "tool", "tool_call_id": "functions.get_orders:0", "content": ""},
    {"role": "assistant", "content": ""},
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": ""},
]
