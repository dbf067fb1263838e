import itertools
import json
import time

import pytest

from callwright.dialects import (
    Dialect,
    build_chat_messages,
    build_prompt,
    get_dialect,
    list_dialect_names,
)
from callwright.dialects.registry import REGISTRY
from callwright.errors import ConfigError
from callwright.messages import Call, Message, ToolSpec, create_runtime_message
from tests.support.scanning import TOOLS, create_spec

PROMPTABLE = [get_dialect(name) for name in list_dialect_names() if get_dialect(name).promptable]
parametrize_dialects = pytest.mark.parametrize("dialect", PROMPTABLE, ids=lambda dialect: dialect.name)
SPECS = list(TOOLS.values())


def create_history(text="words"):
    calls = [Call("first0000", "note", json.dumps({"body": text, f"a {text}": 1})), Call("call_2", "get_time")]
    return [
        Message("system", text),
        Message("user", text),
        Message("assistant", text, calls=calls),
        Message("tool", "noon", call_id="call_2"),
        Message("tool", text, call_id="first0000"),
        Message("assistant", text),
        create_runtime_message(text),
        Message("system", text),
        Message("assistant", "Done."),
    ]


@parametrize_dialects
def test_build_prompt_longer_history_keeps_prefix(dialect):
    prompts = [build_prompt(dialect, "Be brief.", create_history()[:end], SPECS) for end in (2, 5, 8, 9)]
    assert all(later.startswith(earlier) for earlier, later in itertools.pairwise(prompts))
    assert build_chat_messages(dialect, "", create_history(), SPECS)[:4] == build_chat_messages(
        dialect, "", create_history()[:5], SPECS
    )


@parametrize_dialects
def test_build_chat_messages_mixed_history_alternates_roles_and_orders_results(dialect):
    messages = build_chat_messages(dialect, "Be brief.", create_history(), SPECS)
    assert [message["role"] for message in messages] == ["system", *["user", "assistant"] * 3]
    assert all(part in messages[0]["content"] for part in ("Be brief.", "words", "get_orders"))
    assert messages[3]["content"].index("words") < messages[3]["content"].index("noon")


@parametrize_dialects
def test_build_prompt_untrusted_markers_add_no_token(dialect):
    tokens = {*REGISTRY.markers.all.tokens, *dialect.frame_tokens, *dialect.special_tokens}
    all_markers = " ".join(sorted(tokens)) + " <|im_end|"

    def count_tokens(text):
        tools = [ToolSpec("note", text, {"properties": {"body": {"type": "string", "description": text}}})]
        written = build_prompt(dialect, "", create_history(text), tools) + str(
            build_chat_messages(dialect, "", create_history(text), tools)
        )
        return {token: written.count(token) for token in tokens if token in REGISTRY.markers.all.tokens}

    assert count_tokens(all_markers) == count_tokens("words")


def test_build_prompt_html_like_token_is_escaped_only_in_its_dialect():
    messages = [Message("user", "<s>old</s>")]
    assert build_prompt(get_dialect("mistral"), "", messages, []) == "[INST]‹s>old‹/s>[/INST]"
    assert "<s>old</s>" in build_prompt(get_dialect("hermes"), "", messages, [])


def test_build_chat_messages_llama_builtin_writes_header(monkeypatch):
    monkeypatch.setattr(time, "localtime", lambda: time.gmtime(86400))
    tools = [TOOLS["brave_search"], create_spec("wolfram_alpha"), TOOLS["code_interpreter"]]
    assert build_chat_messages(get_dialect("llama3-builtin"), "Be brief.", [], tools)[0]["content"] == (
        "Environment: ipython\nTools: brave_search, wolfram_alpha\n"
        "Cutting Knowledge Date: December 2023\nToday Date: 2 January 1970\n\nBe brief."
    )


def test_build_prompt_harmony_declares_typescript():
    unit = {"anyOf": [{"$ref": "#/$defs/Unit"}, {"type": "null"}], "default": None}
    properties = {"a": {"type": "integer", "description": "First"}, "u": unit}
    schema = {"type": "object", "properties": properties, "required": ["a"], "$defs": {"Unit": {"enum": ["x", "y"]}}}
    prompt = build_prompt(get_dialect("harmony"), "", [], [ToolSpec("add", "Add.", schema), create_spec("now")])
    assert (
        '// Add.\ntype add = (_: {\n// First\na: number,\nu?: "x" | "y" | null, // default: null\n}) => any;' in prompt
    )
    assert "type now = () => any;" in prompt


def test_build_chat_messages_unpromptable_dialect_raises():
    with pytest.raises(ConfigError, match="cannot be prompted"):
        build_chat_messages(get_dialect("phi"), "", [], SPECS)


def test_build_prompt_dialect_without_turns_raises():
    with pytest.raises(ConfigError, match="needs a chat endpoint"):
        build_prompt(Dialect("custom", write=str, declare=str), "", [], SPECS)
