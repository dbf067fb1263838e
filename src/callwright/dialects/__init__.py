"""The formats in which models write calls as text: parsing them, and prompting for them. No I/O.

A reply is parsed from the outside in:

    scanner        splits a stream into prose, reasoning and calls, with `stream_buffer` and `reply_prefix`
    call_policy    decides whether a call is real, quoted or made up, with `quote_tracker`
    call_parser    finds where a sequence of calls ends, with markers or without
    body_parser    parses one call's name and arguments; `xml_parser` and `element_tree` do so for XML
    unread_markup  finds a call in a format that none of these reads

`prompt_builder` writes a prompt from a `Dialect`, and `escaping` escapes the untrusted text in it.
`echo_detection` finds calls that were copied from such text. `registry` holds the dialects and their `markers`.
The parsers and `families` are imported lazily, so a reply with no markup does not load them.
"""

from .dialect import Dialect, PastCall
from .echo_detection import EchoDetector
from .escaping import contains_markers, neutralise
from .registry import REGISTRY, detect_dialect, get_dialect, list_dialect_names, register_dialect
from .scanner import Scanner
from .segments import Prose, Segment, TextCall, Thought
lazy from .families import BUILTIN_DIALECTS
lazy from .prompt_builder import build_chat_messages, build_prompt

__all__ = [
    "Dialect",
    "EchoDetector",
    "PastCall",
    "Prose",
    "Scanner",
    "Segment",
    "TextCall",
    "Thought",
    "build_chat_messages",
    "build_prompt",
    "contains_markers",
    "detect_dialect",
    "get_dialect",
    "list_dialect_names",
    "neutralise",
    "register_dialect",
]

# The built-in dialects depend on the registry, through `neutralise`, as a user's dialect does.
REGISTRY.set_builtin_loader(lambda: BUILTIN_DIALECTS)
