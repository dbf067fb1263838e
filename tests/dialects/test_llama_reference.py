"""Llama's framing, token for token against Meta's `llama-models` package."""

import json

import pytest
from llama_models.datatypes import BuiltinTool, RawMessage, StopReason, ToolCall, ToolPromptFormat
from llama_models.llama3.chat_format import ChatFormat
from llama_models.llama3.tokenizer import Tokenizer
from llama_models.llama4.tokenizer import Tokenizer as Llama4Tokenizer

from callwright.dialects import build_chat_messages, build_prompt, get_dialect
from callwright.messages import Call, Message
from tests.support.scanning import TOOLS, get_valid_calls, scan_all_splits


@pytest.fixture(scope="module")
def chat_format():
    return ChatFormat(Tokenizer.get_instance())


def build_exchange_prompt(name, tool, arguments):
    """The raw prompt for one call and its result, and the text of its system turn."""
    dialect = get_dialect(name)
    tools = [TOOLS[tool]]
    messages = [
        Message("user", "Zażółć 2^10?"),
        Message("assistant", calls=[Call("c1", tool, json.dumps(arguments))]),
        Message("tool", "1024", call_id="c1"),
        Message("assistant", "It is 1024."),
        Message("user", "Thanks"),
    ]
    system = build_chat_messages(dialect, "Be brief.", [], tools)[0]["content"]
    return dialect.bos + build_prompt(dialect, "Be brief.", messages, tools), system


def build_reference_messages(system, **call_turn):
    return [
        RawMessage(role="system", content=system),
        RawMessage(role="user", content="Zażółć 2^10?"),
        RawMessage(role="assistant", **{"content": "", **call_turn}),
        RawMessage(role="tool", content="1024"),
        RawMessage(role="assistant", content="It is 1024.", stop_reason=StopReason.end_of_turn),
        RawMessage(role="user", content="Thanks"),
    ]


@pytest.mark.parametrize(
    ("name", "tool", "arguments", "prompt_format"),
    [
        ("llama3-builtin", "code_interpreter", {"code": "print(2**10)"}, "json"),
        ("llama3-builtin", "brave_search", {"query": "2^10"}, "json"),
        ("llama3-json", "get_orders", {"user": "ada"}, "json"),
        ("llama3-function", "get_orders", {"user": "ada"}, "function_tag"),
        ("llama3-pythonic", "note", {"body": "hi", "count": 2, "pinned": True}, "python_list"),
    ],
)
def test_build_prompt_llama3_matches_reference_tokens(chat_format, name, tool, arguments, prompt_format):
    prompt, system = build_exchange_prompt(name, tool, arguments)
    is_builtin = name == "llama3-builtin"
    call = ToolCall(call_id="c1", tool_name=BuiltinTool(tool) if is_builtin else tool, arguments=arguments)
    stop = StopReason.end_of_message if is_builtin else StopReason.end_of_turn
    messages = build_reference_messages(system, tool_calls=[call], stop_reason=stop)
    expected = chat_format.encode_dialog_prompt(messages, ToolPromptFormat(prompt_format)).tokens
    written = chat_format.tokenizer.decode(chat_format.encode_message(messages[2], ToolPromptFormat(prompt_format))[0])
    assert get_valid_calls(scan_all_splits(written.partition("\n\n")[2]).calls) == [(tool, arguments)]
    if tool == "brave_search":  # the package leaves out the tag that Meta's own format document shows
        assert prompt.count("<|python_tag|>") == 1
        prompt = prompt.replace("<|python_tag|>", "")
    if name == "llama3-json":  # the package adds a key that the chat template does not
        prompt = prompt.replace('\n\n{"name": "get_orders"', '\n\n{"type": "function", "name": "get_orders"')
    assert chat_format.tokenizer.encode(prompt, bos=False, eos=False, allowed_special="all") == expected


def test_llama4_tokens_exist_in_reference_vocabulary():
    """Its encoder needs PyTorch, so only its tokenizer is consulted."""
    tokenizer = Llama4Tokenizer.get_instance()
    dialect = get_dialect("llama4")
    assert {*dialect.special_tokens, *dialect.frame_tokens} <= tokenizer.special_tokens.keys()
    assert build_exchange_prompt("llama4", "get_time", {})[0].endswith(
        "<|header_start|>assistant<|header_end|>\n\n[get_time()]<|eom|>"
        "<|header_start|>ipython<|header_end|>\n\n1024<|eom|>"
        "<|header_start|>assistant<|header_end|>\n\nIt is 1024.<|eot|>"
        "<|header_start|>user<|header_end|>\n\nThanks<|eot|><|header_start|>assistant<|header_end|>\n\n"
    )
