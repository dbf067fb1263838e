"""Parse the body that follows a call's opener. A few body formats serve every dialect."""

import builtins
import re
from collections.abc import Mapping
from typing import Any

from ..messages import ToolSpec
from ..serialization.json_codec import ArgumentParseError, build_object
from ..serialization.lenient_json import Reader, coerce_to_arguments, join_surrogates
from .dialect import NamedArguments
from .registry import REGISTRY
from .xml_parser import CALL_END, ELEMENT_START, parse_xml_arguments

NAME_KEYS = ("name", "tool", "tool_name", "function", "function_name", "recipient_name", "action")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input", "action_input")
_WRAPPER_KEYS = ("tool_calls", "tool_call", "function_call", "function")
_METADATA_KEYS = ("type", "id", "index", "call_id", "tool_call_id")
_ENVELOPE_KEY = "|".join((*NAME_KEYS, *ARGUMENT_KEYS, *_WRAPPER_KEYS, *_METADATA_KEYS))
JSON_CALL = re.compile(rf"""(?:\[\s{{0,32}})?\{{\s{{0,32}}["']?(?:{_ENVELOPE_KEY})["']?\s?:""")

_NAME = r"(?:[\w-]|\.(?!call\()(?=\w)){1,96}+"
_HARMONY_RECIPIENT = r"(?:assistant)? ?(?:<\|channel\|>)?(?:commentary|analysis)? ?to="
# A tool's name, with the prefix, quotes and call number that dialects add.
DECORATED_NAME = re.compile(
    rf"""(?:{_HARMONY_RECIPIENT}|(?P<gemma>call:)|function(?:<[|｜]tool.sep[|｜]>|=))?["']?(?P<name>{_NAME})(?::\d{{1,9}})?["']?"""
)
# Everything that dialects, or models that corrupt them, put between a name and its arguments.
_SEPARATOR = re.compile(
    r"""(?:[\s>=:,]|\[\](?=\s?\{)|\[ARGS\]|\[CALL_ID\]\w{0,64}|<[|｜]tool.sep[|｜]>|</function>(?=\s?\{)|```
    |<\|(?:tool_call_argument_begin|constrain|message|channel)\|>|commentary|analysis|json|code|\.call
    |index="\d{1,9}"|<\|sep\|>|(?:arguments|parameters)(?=\s?[=:])){0,64}+""",
    re.X,
)
_PYTHON_CALL = re.compile(rf"(?P<print>print\(\s?(?=[\w.]+\())?(?P<name>{_NAME})(?:\.call)?(?=\()")
_PYTHON_LIST = re.compile(rf"\[\s{{0,32}}{_PYTHON_CALL.pattern}")
_FENCE = re.compile(r"```(?:json|python)?")
_DOUBLED_BRACE = re.compile(r'\{(?=\{")')  # as in a format string
_ONLY_KEYWORDS = re.compile(r"\(\s{0,32}[\w-]{1,64} ?=(?!=)")
_CODE_END = re.compile(r"<\|(?:eom_id|eot_id|eom|eot|python_end|python_tag|end_of_text)\|>|(?<![\"'])</think>|\Z")
# Llama's built-in calls do not escape the quotes around a phrase.
_QUERY_TEXT = r'[^"\\\n<=]*+'
_UNESCAPED_QUERY = re.compile(
    rf'(brave_search|wolfram_alpha)\.call\(query="((?:{_QUERY_TEXT}(?<=[ "])"\w{_QUERY_TEXT}(?<! )")++{_QUERY_TEXT})"\)'
)
TAGGED_NAME = re.compile(rf'(?:<call id="[^"<>]{{0,64}}">\s{{0,32}})?<name>({_NAME})</name>\s{{0,32}}<arguments>')
BODY_START = re.compile(
    rf"[{{\[]|```|<name>|<call id=|"
    rf"{DECORATED_NAME.pattern}(?x:{_SEPARATOR.pattern})(?:[{{(\[]|/>|{ELEMENT_START}|{CALL_END})"
)
_CALL_PREFIX = re.compile(r"""\{|<|```json|\[\s*(?:\{|\]|\Z)|[\w-]+(?:\.call\b|\{)|["'](?:name|type)["']\s*:""")
_FIRST_IDENTIFIER = re.compile(r"\[?\s*([\w-]+)(?![\w-]| ?=)")
_NAMESPACE = re.compile(r"^(?:functions|default_api|tools)\.")
# A server that strips special tokens leaves the words on either side joined to the name.
_STRIPPED_TOKEN_TEXT = re.compile(r"^function|(?:commentary|json)+$")


def parse_body(reader: Reader) -> list[NamedArguments]:
    """Parse a JSON call, a Python call, a list of either, or a name and then its arguments."""
    recipient = _take_header(reader)
    calls = _parse_calls(reader)
    if recipient in reader.tools and any(name != recipient for name, _ in calls):
        raise ArgumentParseError(f"The call is addressed to {recipient!r}, but names another tool.")
    return calls


def _take_header(reader: Reader) -> str:
    """Consume a recipient or an id that is followed by the call's own opener, and return it."""
    start = reader.pos
    header = reader.take(DECORATED_NAME)
    if header:
        _skip_separators(reader)
    has_opener = False
    while header and (token := _match_token(reader)) in REGISTRY.markers.openers:
        has_opener = True
        reader.pos += len(token)
        reader.peek()
    reader.is_marked = has_opener
    if not (header and has_opener):
        reader.pos = start
        return ""
    return resolve_tool_name(header["name"], reader.tools)


def _match_token(reader: Reader) -> str:
    return REGISTRY.markers.all.match_token(reader.text, reader.pos)


def _skip_separators(reader: Reader) -> None:
    reader.take(_SEPARATOR)
    while (token := _match_token(reader)) in REGISTRY.markers.separators:
        reader.pos += len(token)
        reader.take(_SEPARATOR)


def _parse_calls(reader: Reader) -> list[NamedArguments]:
    if reader.take(_FENCE):
        reader.peek()
    if _PYTHON_LIST.match(reader.text, reader.pos):
        return [_parse_python_call(reader) for _ in reader.items("]")]
    if _PYTHON_CALL.match(reader.text, reader.pos):
        return [_parse_python_call(reader)]
    if reader.peek() == "{":
        reader.repaired |= bool(reader.take(_DOUBLED_BRACE))
        reader.body_format = "json"
        return _extract_json_calls(reader, reader.value(-1))  # the envelope does not count toward MAX_DEPTH
    if reader.peek() == "[":
        reader.body_format = "list"
        return _extract_json_calls(reader, reader.value(-2))
    if tagged := reader.take(TAGGED_NAME):
        reader.name = tagged[1]
        return [(reader.name, reader.arguments())]
    return [_parse_named_call(reader)]


def parse_keyed_calls(reader: Reader) -> list[NamedArguments]:
    """Parse a list of objects that each map a tool's name to its arguments."""
    reader.body_format = "list"
    value = reader.value(-2)
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict) or len(item) != 1:
            raise ArgumentParseError("A call must be an object with one key, the tool's name.")
        [(name, arguments)] = item.items()
        reader.name = resolve_tool_name(name, reader.tools)
        calls.append((reader.name, coerce_to_arguments(arguments)))
    return calls


def parse_call_or_code(reader: Reader) -> list[NamedArguments]:
    """Parse what follows Llama's python tag. Text that begins like a call is one, even if malformed; else code."""
    text = reader.text
    start = reader.pos
    if search := reader.take(_UNESCAPED_QUERY):
        reader.repaired = True
        return [(search[1], {"query": join_surrogates(search[2])})]
    if _is_call_start(reader):
        return parse_body(reader)
    end = _CODE_END.search(text, start)
    reader.pos = end.start() if end else len(text)
    reader.name = "code_interpreter"
    reader.body_format = "code"
    code = join_surrogates(text[start : reader.pos].rstrip())
    if not code or any(f"{name}.call(" in code for name in reader.tools):
        raise ArgumentParseError("Write either one call by itself, or code that calls no tool.")
    return [(reader.name, {"code": code})]


def _is_call_start(reader: Reader) -> bool:
    head = reader.text[reader.pos : reader.pos + 100]
    if _CALL_PREFIX.match(head):
        return True
    if call := _PYTHON_LIST.match(head) or _PYTHON_CALL.match(head):
        name = call["name"]
        if resolve_tool_name(name, reader.tools) in reader.tools:
            return True
        is_python_function = call["print"] or "." in name or hasattr(builtins, name)
        return not is_python_function and bool(_ONLY_KEYWORDS.match(head, call.end()))
    identifier = _FIRST_IDENTIFIER.match(head)
    return bool(identifier and identifier[1] in reader.tools)


def resolve_tool_name(name: str, tools: Mapping[str, ToolSpec]) -> str:
    """Return `name` without the namespace or the token text that a dialect added."""
    if name in tools:
        return name
    unqualified_name = _NAMESPACE.sub("", name)
    stripped_name = _STRIPPED_TOKEN_TEXT.sub("", unqualified_name)
    if stripped_name in tools and unqualified_name not in tools:
        return stripped_name
    return unqualified_name


def _parse_python_call(reader: Reader) -> NamedArguments:
    call = reader.take(_PYTHON_CALL) or reader.fail("a call such as name(key=value)")
    reader.name = resolve_tool_name(call["name"], reader.tools)
    arguments = _parse_python_arguments(reader)
    if call["print"]:
        if reader.peek() != ")":
            reader.fail("')'")
        reader.pos += 1
    return reader.name, arguments


def _parse_python_arguments(reader: Reader) -> dict[str, Any]:
    reader.body_format = "python"
    positional, keywords = reader.call_arguments()
    if not positional:
        return keywords
    reader.repaired = True
    properties = reader.properties
    if len(positional) == 1 and not keywords:
        [value] = positional
        if isinstance(value, dict) and value.keys() <= properties.keys():
            return value
        if len(properties) == 1:
            return dict.fromkeys(properties, value)
    raise ArgumentParseError("Give every argument by name.")


def _extract_json_calls(reader: Reader, value: Any) -> list[NamedArguments]:
    if isinstance(value, list):
        return [call for item in value for call in _extract_json_calls(reader, item)]
    if not isinstance(value, dict):
        raise ArgumentParseError('A call must be an object with "name" and "arguments".')
    fields = {key: item for key, item in value.items() if key not in _METADATA_KEYS}
    wrapper = next((key for key in _WRAPPER_KEYS if isinstance(fields.get(key), dict | list)), None)
    if wrapper and len(fields) == 1:
        return _extract_json_calls(reader, fields[wrapper])
    if wrapper and isinstance(fields[wrapper], dict):
        fields = build_object([*fields.pop(wrapper).items(), *fields.items()])
    name_key = next((key for key in NAME_KEYS if key in fields), "")
    name = fields.pop(name_key, None)
    if not isinstance(name, str):
        raise ArgumentParseError('The call has no "name".')
    reader.name = resolve_tool_name(name, reader.tools)
    return [(reader.name, _extract_json_arguments(reader, fields, value.keys() - fields.keys()))]


def _extract_json_arguments(reader: Reader, fields: dict[str, Any], envelope_keys: set[str]) -> dict[str, Any]:
    """Return the arguments in `fields`, which are a JSON call's members other than `envelope_keys`."""
    if len(fields) == 1:
        [(key, value)] = fields.items()
        if key in ARGUMENT_KEYS:
            reader.repaired |= not isinstance(value, dict)
            return coerce_to_arguments(value)
    # Arguments beside the name are unambiguous, unless a parameter has the same name as an envelope key.
    parameter_names = reader.properties.keys()
    if fields.keys() <= parameter_names and envelope_keys.isdisjoint(parameter_names):
        reader.repaired = True
        reader.body_format = "flat"
        return fields
    raise ArgumentParseError('A call must have only "name" and "arguments", with every argument inside "arguments".')


def _parse_named_call(reader: Reader) -> NamedArguments:
    match = reader.take(DECORATED_NAME) or reader.fail("a tool's name")
    reader.name = resolve_tool_name(match["name"], reader.tools)
    reader.body_format = "gemma" if match["gemma"] else "named"
    _skip_separators(reader)
    reader.is_marked |= bool(REGISTRY.markers.all.find_token(reader.text[match.start() : reader.pos], 0, True)[1])
    arguments = parse_xml_arguments(reader)
    if arguments is not None:
        return reader.name, arguments
    if reader.peek() == "(":
        return reader.name, _parse_python_arguments(reader)
    return reader.name, reader.arguments()
