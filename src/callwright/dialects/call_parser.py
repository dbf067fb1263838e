"""Parse a sequence of calls, and find where it ends.

Each function here receives text that may be incomplete. Its result is final once `LOOKAHEAD` more characters
have arrived than it examined, which makes the result independent of how the text was split.
"""

import re
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from ..messages import ToolSpec
from ..serialization.json_codec import ArgumentParseError
from ..serialization.lenient_json import TRUNCATED, Reader, TruncatedInputError
from .body_parser import (
    ARGUMENT_KEYS,
    BODY_START,
    DECORATED_NAME,
    JSON_CALL,
    NAME_KEYS,
    TAGGED_NAME,
    parse_body,
    resolve_tool_name,
)
from .markers import HARMONY_OPENERS
from .registry import REGISTRY
from .segments import TextCall
from .stream_buffer import LOOKAHEAD

_HARMONY_HEADER = re.compile(
    r"(?:<\|start\|>assistant|<\|channel\|>)(?:[\w.= -]|<\|constrain\|>|<\|channel\|>)*+<\|message\|>"
)
_WHITESPACE = re.compile(r"\s*+")
# What may follow a body: stray brackets, and (group 1) end tags that are too common to be markers elsewhere.
_TRAILER = re.compile(
    r"\s*+(?:[;})>]|\](?=\s?<)|```(?!\w)|,(?=\s{0,32}[{<])|<\|close\|>\w{1,9}<\|sep\|>|<function/?>(?!\w)"
    r"|(</(?:function|invoke|arguments|call|function_calls?|tool_calls|tools|assistant|s)>|<sep>))"
)
# After a body with no end tag, text that shows that the body continued.
_BODY_REMAINDER = re.compile(r"""[,:"'\]]|[^<\n]{0,100}\s?</(?:tool_call|function)>""")
_PYTHON_OPERATOR = re.compile(r" {0,8}(?:[.+*/%-]|\[(?!TOOL_CALLS)|(?:if|for|and|or) )")
_NAME_FIELD = re.compile(rf"""\b(?:{"|".join(NAME_KEYS)})["']?\s?:\s?["']([\w.-]{{1,80}})["']""")
_ARGUMENTS_FIRST = re.compile(rf"""\[?\s*\{{\s*["']?(?:{"|".join(ARGUMENT_KEYS)})\b""")
# Unlike JSON, a list of calls with keyword arguments is never an answer, even if the tool is unknown.
_KEYWORD_CALLS = re.compile(r"\[\s*[a-z][\w.-]*\(\s*\w+=")
_AFTER_UNMARKED_NAME = re.compile(
    r"(?:\.call)?\(|>?\s?\{|\s?```json|\[ARGS\]|\[CALL_ID\]|</function>| ?(?:json|commentary|<\|)"
)
# What may precede a call that has no marker. Group 1 is the language of a code block.
_WRAPPER = re.compile(r"```(\w{0,20}+)\s*|functools(?=\[)|Action:\s*```json\s*|<(?:tools|function)>\s*", re.I)
_CALL_LANGUAGES = (None, "json", "tool_code", "tool_call", "tool_calls")  # in any other, what does not parse is code
_IDENTIFIER = re.compile(r"[\w.-]+")
# For finding the end of a malformed call.
_STRING = r""""(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.)*+'?|<\|"\|>.*?(?:<\|"\|>|\Z)"""
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|(?P<open>[{{\[(])|(?P<close>[}}\])])", re.S)
_STRING_OR_END_TAG = re.compile(rf"{_STRING}|(</tool_call>|</function>|<tool_call\|>|(?=</think>))", re.S)

_UNMARKED_DIALECTS = {"python": "llama3-pythonic", "json": "llama3-json"}  # by body format


class ParsedCalls(Struct):
    """Consecutive calls that end at index `end`. The parser examined the text up to `examined_end`."""

    calls: list[TextCall]
    end: int
    examined_end: int
    has_end_tag: bool = False  # after the last call


def match_harmony_header(text: str, position: int) -> str:
    """Return the header of the gpt-oss message at `position`, or an empty string."""
    match = _HARMONY_HEADER.match(text, position, position + LOOKAHEAD)
    return match[0] if match else ""


def match_opener(text: str, position: int) -> str:
    """Return the marker that opens a call at `position`, or an empty string."""
    token = REGISTRY.markers.all.match_token(text, position)
    if token not in REGISTRY.markers.openers:
        return ""
    if token in HARMONY_OPENERS and " to=" not in match_harmony_header(text, position):
        return ""
    return token


def is_opener_without_body(text: str, position: int, line_prefix: str, tools: Mapping[str, ToolSpec]) -> bool:
    """Whether the opener at `position`, after `line_prefix` on its line, is part of the prose and starts no call."""
    opener = match_opener(text, position)
    following_text = text[position + len(opener) : position + LOOKAHEAD]
    body = following_text.lstrip()
    if _names_tool(body, tools):
        return False
    if match_opener(body, 0) or opener in HARMONY_OPENERS:
        return False
    is_spaced_word = line_prefix.strip() and following_text[:1] == " " and body[:1].isalpha()
    if BODY_START.match(body) and not is_spaced_word:
        return False
    if following_text.startswith((" ", ",", ".", ")")) and body:
        return True
    may_be_code = REGISTRY.markers.openers[opener][0].read and body[:1].isascii() and body[:1].isalpha()
    return bool(line_prefix.strip()) and not may_be_code


def parse_marked_calls(text: str, position: int, tools: Mapping[str, ToolSpec], is_cut_off: bool) -> ParsedCalls:
    """Parse the calls that begin with the opener at `position`."""
    parsed = ParsedCalls([], position, position)
    opener = ""
    while True:
        start = _skip_whitespace(text, parsed.end)
        next_opener = match_opener(text, start)
        if not next_opener and not _is_next_call(text[start : start + LOOKAHEAD], tools, parsed.has_end_tag):
            break
        while next_opener:  # the innermost opener selects the dialect
            opener = next_opener
            start = _skip_whitespace(text, start + len(opener))
            next_opener = match_opener(text, start)
        _parse_marked_body(Reader(text, start, tools), opener, parsed, is_cut_off)
    if start == len(text):
        parsed.end = start
    parsed.examined_end = max(parsed.examined_end, start)
    return parsed


def may_be_unmarked_call(head: str, tools: Mapping[str, ToolSpec]) -> bool:
    """Whether a reply that begins with `head` may consist only of calls."""
    wrapper = _WRAPPER.match(head)
    start = wrapper.end() if wrapper else 0
    if wrapper and wrapper[1] is not None and match_opener(head, start):
        return True
    if JSON_CALL.match(head, start):
        names_tool = any(resolve_tool_name(name, tools) in tools for name in _NAME_FIELD.findall(head))
        return names_tool or bool(_ARGUMENTS_FIRST.match(head, start))
    if _KEYWORD_CALLS.match(head):
        return True
    body = head[start:].removeprefix("[").lstrip().removeprefix("print(")
    match = DECORATED_NAME.match(body)
    if not match or resolve_tool_name(match["name"], tools) not in tools:
        return False
    return bool(_AFTER_UNMARKED_NAME.match(body, match.end()))


def parse_unmarked_calls(text: str, position: int, tools: Mapping[str, ToolSpec], is_cut_off: bool) -> ParsedCalls:
    """Parse `text` from `position` to its end as calls. If it contains anything else, the result has no calls."""
    calls: list[TextCall] = []
    start = _skip_whitespace(text, position)
    wrapper = _WRAPPER.match(text, start)
    code_block = None
    if wrapper and wrapper[1] is not None:
        code_block = wrapper[1].lower()
    while start < len(text):
        head = text[start : start + LOOKAHEAD]
        if calls and not (head[0] == "{" or match_opener(head, 0) or may_be_unmarked_call(head, tools)):
            return ParsedCalls([], position, start)
        reader = Reader(text, start, tools)
        body_calls = _parse_unmarked_body(reader)
        if body_calls is None or (code_block not in _CALL_LANGUAGES and _is_code(body_calls)):
            return ParsedCalls([], position, reader.pos)
        calls += [replace(call, code_block=code_block) for call in body_calls]
        start = _skip_whitespace(text, reader.pos)
    if is_cut_off:  # the missing text might have shown that these are examples
        calls = [replace(call, arguments={}, error_message=call.error_message or TRUNCATED) for call in calls]
    is_valid_keyword_list = _KEYWORD_CALLS.match(text, position) and not any(call.error_message for call in calls)
    if not is_valid_keyword_list and not any(call.name in tools for call in calls):
        calls = []
    return ParsedCalls(calls, len(text), len(text))


def _names_tool(body: str, tools: Mapping[str, ToolSpec]) -> bool:
    """Whether the first word of `body`, or any word before a closer that follows, is one of `tools`."""
    end, token = REGISTRY.markers.all.find_token(body, 0, is_complete=True)
    words = _IDENTIFIER.findall(body, 0, end)
    if token not in REGISTRY.markers.call_closers:
        words = words[:1]
    return any(resolve_tool_name(word, tools) in tools for word in words)


def _is_code(calls: list[TextCall]) -> bool:
    return any(call.error_message and call.body_format not in ("json", "list") for call in calls)


def _is_next_call(head: str, tools: Mapping[str, ToolSpec], is_after_end_tag: bool) -> bool:
    """Whether `head` begins another call under the same opener, or one whose opener is missing."""
    if TAGGED_NAME.match(head):
        return True
    if JSON_CALL.match(head):
        return not is_after_end_tag or may_be_unmarked_call(head, tools)
    return not is_after_end_tag and not _WRAPPER.match(head) and may_be_unmarked_call(head, tools)


def _parse_marked_body(reader: Reader, opener: str, parsed: ParsedCalls, is_cut_off: bool) -> None:
    """Parse one body and its closers, and extend `parsed` with them."""
    body_start = reader.pos
    dialects = REGISTRY.markers.openers[opener]
    error_message = None
    try:
        calls = []
        if not _match_closer(reader.text, body_start):
            calls = (dialects[0].read or parse_body)(reader)
        parsed.has_end_tag = _skip_closers(reader)
        if not parsed.has_end_tag:
            _check_unclosed_call(reader, is_cut_off)
    except ArgumentParseError as error:
        error_message = str(error)
        calls = [(_guess_tool_name(reader, body_start), {})]
        parsed.examined_end = max(parsed.examined_end, reader.pos)
        parsed.has_end_tag = True
        reader.pos = _find_end_tag(reader.text, body_start, reader.pos)
        _skip_closers(reader)
    dialect = next((dialect for dialect in dialects if dialect.body_format == reader.body_format), dialects[0])
    parsed.end = reader.pos
    for name, arguments in calls:
        parsed.calls.append(TextCall(name, arguments, error_message, reader.repaired, dialect.name, reader.body_format))


def _parse_unmarked_body(reader: Reader) -> list[TextCall] | None:
    """Parse one body and its closers. Return None if it is data, which makes the reply an answer."""
    reader.take(_WRAPPER)
    body_start = reader.pos
    if match_opener(reader.text, body_start):  # in a code block, or after a call whose opener was in the prompt
        parsed = parse_marked_calls(reader.text, body_start, reader.tools, is_cut_off=False)
        reader.pos = max(parsed.end, parsed.examined_end)
        if reader.pos > parsed.end or any(call.error_message for call in parsed.calls):
            return None
        return parsed.calls
    error_message = None
    try:
        calls = parse_body(reader)
    except ArgumentParseError as error:
        if reader.name and reader.body_format in ("json", "list") and not isinstance(error, TruncatedInputError):
            return None  # well-formed JSON with another structure
        error_message = str(error)
        calls = [(_guess_tool_name(reader, body_start), {})]
        reader.pos = max(reader.pos, _find_closing_bracket(reader.text, body_start))
    if reader.body_format == "flat" or any(_is_schema(arguments) for _, arguments in calls):
        return None
    closer = _match_closer(reader.text, _skip_whitespace(reader.text, reader.pos))
    is_marked = reader.is_marked or closer in REGISTRY.markers.call_closers
    _skip_closers(reader)
    dialect_name = _UNMARKED_DIALECTS.get(reader.body_format, "unmarked")
    return [
        TextCall(name, arguments, error_message, reader.repaired, dialect_name, reader.body_format, is_marked)
        for name, arguments in calls
    ]


def _check_unclosed_call(reader: Reader, is_cut_off: bool) -> None:
    """Raise ArgumentParseError if a call with no end tag may be incomplete."""
    text = reader.text
    next_start = _skip_whitespace(text, reader.pos)
    if is_cut_off and next_start == len(text):
        reader.ran_out()
    head = text[next_start : next_start + LOOKAHEAD]
    is_expression = reader.body_format == "python" and _PYTHON_OPERATOR.match(text, reader.pos)
    if (is_expression or _BODY_REMAINDER.match(head)) and not _is_next_call(head, reader.tools, is_after_end_tag=False):
        reader.pos = next_start
        raise ArgumentParseError(f"The call is followed by {head[:24]!r}, which has no place in it.")


def _skip_whitespace(text: str, position: int) -> int:
    match = _WHITESPACE.match(text, position)
    return match.end() if match else position


def _match_closer(text: str, position: int) -> str:
    token = REGISTRY.markers.all.match_token(text, position)
    return token if token in REGISTRY.markers.closers else ""


def _skip_closers(reader: Reader) -> bool:
    """Consume the markup that ends a call, and return whether it includes an end tag."""
    markers = REGISTRY.markers
    has_end_tag = False
    while True:
        start = _skip_whitespace(reader.text, reader.pos)
        token = markers.all.match_token(reader.text, start)
        if token in markers.closers or token in markers.ignored:
            reader.pos = start + len(token)
            has_end_tag |= token in markers.closers
        elif token in markers.openers:
            return has_end_tag
        elif trailer := reader.take(_TRAILER):
            has_end_tag |= bool(trailer[1])
        else:
            return has_end_tag


def _guess_tool_name(reader: Reader, body_start: int) -> str:
    """Return the tool that a malformed call seems to name. It only labels the error."""
    if reader.name:
        return reader.name
    if field := _NAME_FIELD.search(reader.text, body_start, body_start + LOOKAHEAD):
        return resolve_tool_name(field[1], reader.tools)
    return ""


def _is_schema(arguments: dict[str, object]) -> bool:
    return arguments.get("type") == "object" and isinstance(arguments.get("properties"), dict)


def _find_end_tag(text: str, body_start: int, error_position: int) -> int:
    """Return the index after a malformed call's end tag. A marker inside one of its strings does not count."""
    for match in _STRING_OR_END_TAG.finditer(text, body_start):
        if match.lastindex and match.end() >= error_position:
            return match.end()
    return len(text)


def _find_closing_bracket(text: str, position: int) -> int:
    """Return the index after the bracket that closes the first one from `position` on."""
    depth = 0
    for match in _STRING_OR_BRACKET.finditer(text, position):
        if match["open"]:
            depth += 1
        elif match["close"]:
            depth -= 1
            if depth <= 0:
                return match.end()
    return len(text)
