"""Write a conversation in a dialect. A new message only appends to the prompt, so cached prefixes stay valid."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, takewhile
from operator import itemgetter
from typing import Any, NamedTuple

from ..errors import ConfigError
from ..messages import Call, Message, ToolSpec, normalize_call_id, sanitize_tool_name
from ..serialization.arguments import parse_arguments
from ..serialization.json_codec import ArgumentParseError
from .dialect import EXAMPLE_CALL, Dialect, PastCall
from .escaping import escape_value, neutralise
from .registry import get_dialect

_ASSISTANT_ROLES = ("assistant", "call")
_REQUIRED_ROLES = frozenset(("user", "assistant", "tool"))


class _Turn(NamedTuple):
    role: str  # a key of `Dialect.turns`
    text: str


def build_chat_messages(
    dialect: Dialect, instructions: str, messages: Sequence[Message], tools: Sequence[ToolSpec], start: int = 0
) -> list[dict[str, str]]:
    """Build plain messages for a chat endpoint that is sent no `tools`.

    With `start`, the index of an assistant message, build only the messages from there on.
    """
    _check_promptable(dialect)
    if dialect.over_chat:
        dialect = get_dialect(dialect.over_chat)
    if start:
        earlier_call_count = sum([len(message.calls) for message in messages[:start]])
        return _merge_turns(_iter_turns(dialect, messages[start:], is_chat=True, call_count=earlier_call_count))
    instructions, messages = _extract_instructions(dialect, instructions, messages)
    declaration = _declare_tools(dialect, tools)
    # A declaration that is only data relies on a chat template that the server may not be using.
    if declaration and dialect.write and not dialect.explains_call_format:
        declaration += (
            f"\n\nTo use one of these tools, reply in this form, with no other text:\n{dialect.write([EXAMPLE_CALL])}"
        )
    chat_messages = _merge_turns(_iter_turns(dialect, messages, is_chat=True))
    if system_text := _build_system_text(dialect, instructions, declaration):
        chat_messages.insert(0, {"role": "system", "content": system_text})
    return chat_messages


def build_prompt(dialect: Dialect, instructions: str, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> str:
    """Build the exact text for a completions endpoint, without `dialect.bos`."""
    _check_promptable(dialect)
    if not dialect.turns.keys() >= _REQUIRED_ROLES:
        raise ConfigError(f"The dialect {dialect.name!r} lacks `turns`, so it needs a chat endpoint.")
    instructions, messages = _extract_instructions(dialect, instructions, messages)
    turns = [*_build_header_turns(dialect, instructions, tools), *_iter_turns(dialect, messages, is_chat=False)]
    parts = [dialect.prefix]
    previous_role = ""
    pending_system_text = ""  # without a system turn, it goes into the first user turn
    for role, text in turns:
        if role == "system" and role not in dialect.turns:
            pending_system_text = text + "\n\n"
            continue
        opening, _, closing = dialect.turns.get(role, dialect.turns["assistant"]).partition("{}")
        if role in _ASSISTANT_ROLES:
            opening = _get_assistant_opening(dialect, previous_role)
        elif role == "user":
            opening += pending_system_text
            pending_system_text = ""
        parts += (opening, text, closing)
        previous_role = role
    parts.append(_get_assistant_opening(dialect, previous_role))
    return "".join(parts)


def _check_promptable(dialect: Dialect) -> None:
    if not dialect.promptable:
        raise ConfigError(
            f"The dialect {dialect.name!r} is read but cannot be prompted. Use dialect='auto' or 'hermes'."
        )


def _merge_turns(turns: Iterable[_Turn]) -> list[dict[str, str]]:
    """Merge adjacent turns, because many templates require that user and assistant alternate."""
    groups = groupby(turns, key=lambda turn: "assistant" if turn.role in _ASSISTANT_ROLES else "user")
    return [{"role": role, "content": "\n\n".join(turn.text for turn in group)} for role, group in groups]


def _build_header_turns(dialect: Dialect, instructions: str, tools: Sequence[ToolSpec]) -> list[_Turn]:
    declaration = _declare_tools(dialect, tools)
    if "tools" in dialect.turns:
        turns = [_Turn("system", instructions), _Turn("tools", declaration)]
    else:
        turns = [_Turn("system", _build_system_text(dialect, instructions, declaration))]
    if dialect.tools_first:
        turns.reverse()
    return [turn for turn in turns if turn.text]


def _get_assistant_opening(dialect: Dialect, previous_role: str) -> str:
    template = dialect.turns["assistant"]
    if previous_role == "tool":
        template = dialect.turns.get("resumed", template)
    return template.partition("{}")[0]


def _declare_tools(dialect: Dialect, tools: Sequence[ToolSpec]) -> str:
    if tools and dialect.declare:
        return dialect.declare(tools)
    return ""


def _build_system_text(dialect: Dialect, instructions: str, declaration: str) -> str:
    if dialect.tools_first:
        return _join_paragraphs(declaration, instructions)
    return _join_paragraphs(instructions, declaration)


def _join_paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _extract_instructions(
    dialect: Dialect, instructions: str, messages: Sequence[Message]
) -> tuple[str, Sequence[Message]]:
    """Move the system messages at the start of `messages` into `instructions`, and return both."""
    system_messages = takewhile(lambda message: message.role == "system", messages)
    texts = [neutralise(message.text, _get_dialect_tokens(dialect)) for message in system_messages]
    return _join_paragraphs(instructions, *texts), messages[len(texts) :]


def _iter_turns(dialect: Dialect, messages: Sequence[Message], is_chat: bool, call_count: int = 0) -> Iterator[_Turn]:
    """Yield the turns of `messages`. `call_count` is the number of calls before them."""
    calls_by_id: dict[str, tuple[str, int]] = {}  # each call's tool name and number
    results: list[tuple[int, str]] = []
    for message in messages:
        tool_name, call_number = calls_by_id.get(message.call_id, (message.name, call_count))
        memo_key = (dialect, is_chat, call_number)
        text = message.memo.get(memo_key)
        if text is None:
            text = _format_message(dialect, message, tool_name, call_number, is_chat)
            message.memo[memo_key] = text
        for call in message.calls:
            calls_by_id[call.id] = (call.name, call_count)
            call_count += 1
        if message.role == "tool":
            results.append((call_number, text))
            continue
        if results:
            yield from _build_result_turns(dialect, results, is_chat)
            results = []
        yield _Turn(_get_turn_role(message), text)
    if results:
        yield from _build_result_turns(dialect, results, is_chat)


def _get_turn_role(message: Message) -> str:
    if message.calls:
        return "call"
    if message.role == "system":
        return "user"  # templates allow a system turn only at the start
    return message.role


def _build_result_turns(dialect: Dialect, results: list[tuple[int, str]], is_chat: bool) -> list[_Turn]:
    """Sort `results` by call number, because most dialects have no call ids."""
    texts = [text for _, text in sorted(results, key=itemgetter(0))]
    separator = "\n" if is_chat else dialect.result_separator
    if separator is None:
        return [_Turn("tool", text) for text in texts]
    return [_Turn("tool", separator.join(texts))]


def _format_message(dialect: Dialect, message: Message, tool_name: str, call_number: int, is_chat: bool) -> str:
    text = neutralise(message.text, _get_dialect_tokens(dialect))
    if message.role == "tool":
        call = PastCall(sanitize_tool_name(tool_name or "tool"), {}, normalize_call_id(message.call_id), call_number)
        return _format_result(dialect, text, call, is_chat)
    if message.calls and dialect.write:
        calls = [_build_past_call(dialect, call, number) for number, call in enumerate(message.calls, call_number)]
        if text:
            text = dialect.preamble_template.format(text)
        return text + dialect.write(calls)
    if message.role == "assistant":
        return dialect.answer_template.format(text)
    return text


def _format_result(dialect: Dialect, text: str, call: PastCall, is_chat: bool) -> str:
    template = dialect.result
    if not isinstance(template, str):
        return template(text, call)
    if is_chat and template == "{text}":  # a chat endpoint has no role that marks a result
        template = "Result of {name}:\n{text}"
    return template.format(text=text, name=call.name, id=call.id, number=call.number)


def _build_past_call(dialect: Dialect, call: Call, number: int) -> PastCall:
    arguments: dict[str, Any]
    try:
        arguments, _ = parse_arguments(call.arguments)
    except ArgumentParseError:
        arguments = {}
    arguments = escape_value(arguments, _get_dialect_tokens(dialect))
    return PastCall(sanitize_tool_name(call.name), arguments, normalize_call_id(call.id), number)


@cache
def _get_dialect_tokens(dialect: Dialect) -> tuple[str, ...]:
    return (*dialect.special_tokens, *dialect.frame_tokens)
