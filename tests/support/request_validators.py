"""Validators that reject a request body which breaks a rule that its provider documents."""

import functools
import json
import re
import typing
from collections import abc

from typing_extensions import is_typeddict


def assert_rule(condition, message):
    if not condition:
        raise AssertionError(message)


@functools.cache
def _get_typed_dict_fields(annotation):
    hints = typing.get_type_hints(annotation, include_extras=True)
    return hints, {name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required}


def matches_type(value, annotation):
    """Whether JSON data is an SDK's request type, with no key that the type lacks."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return matches_type(value, arguments[0])
    if origin is typing.Union:
        return any(matches_type(value, entry) for entry in arguments)
    if origin is typing.Literal:
        return value in arguments
    if is_typeddict(annotation):
        hints, required = _get_typed_dict_fields(annotation)
        has_valid_keys = type(value) is dict and required <= value.keys() <= hints.keys()
        return has_valid_keys and all(matches_type(item, hints[key]) for key, item in value.items())
    if origin in (list, abc.Iterable, abc.Sequence) or "SequenceNotStr" in str(origin):
        return type(value) is list and all(matches_type(item, arguments[0]) for item in value)
    return isinstance(value, (int, float) if annotation is float else origin or annotation)


def omit_key(mapping, key):
    return {name: value for name, value in mapping.items() if name != key}


def iter_subschemas(node):
    yield node
    nested = [*node.get("properties", {}).values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
    for child in nested + ([node["items"]] if "items" in node else []):
        if type(child) is dict:
            yield from iter_subschemas(child)


def is_valid_pattern(pattern):
    try:
        re.compile(pattern)
    except re.PatternError:
        return False
    return not re.search(r"(?<!\\)\(\?<?[=!]", pattern)  # lookaround


def validate_schema(schema, strict, anthropic=False):
    assert_rule(schema["type"] == "object" and not {"anyOf", "oneOf", "allOf"} & schema.keys(), "the root is no object")
    for node in iter_subschemas(schema):
        for pattern in (node.get("pattern", ""), *node.get("patternProperties", ())):
            assert_rule(is_valid_pattern(pattern), f"Invalid schema for function: {pattern!r} is not a 'regex'")
        names = node.get("properties", ()) if anthropic else ()
        assert_rule(all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in names), "a bad property name")
    banned = {"oneOf", "allOf", "not", "minLength", "maxLength", "uniqueItems", "prefixItems"}
    banned |= {"minimum", "maximum", "maxItems"} if anthropic else {"default"}
    for node in iter_subschemas(schema) if strict else ():
        assert_rule(not banned & node.keys(), f"unsupported keyword in {node}")
        assert_rule("$ref" not in node or len(node) == 1, "$ref has siblings")
        assert_rule({"type", "anyOf", "$ref"} & node.keys(), "a schema has no type")
        if node.get("type") == "object":
            assert_rule(node.get("additionalProperties") is False, "an object is open")
            assert_rule(anthropic or set(node["required"]) == set(node["properties"]), "a key is optional")


def create_chat_validator(provider):
    from openai.types.chat.completion_create_params import (
        CompletionCreateParamsNonStreaming,
        CompletionCreateParamsStreaming,
    )

    forbidden = {
        "openai": {"max_tokens"},
        "azure": {"max_tokens"},
        "groq": {"store", "max_tokens", "logprobs", "logit_bias", "metadata", "prompt_cache_key"},
        "gemini": {"store", "stream_options", "prompt_cache_key"},
        "vertex": {"store", "stream_options", "prompt_cache_key"},
        "cerebras": {"logit_bias"},
        "zai": {"max_completion_tokens", "tool_choice"},
        "mistral": {"max_completion_tokens", "seed", "stream_options"},
        "deepseek": {"max_completion_tokens"},
        "ollama": {"max_completion_tokens", "tool_choice"},
    }.get(provider, set())

    def validate_request(body):
        assert_rule(not forbidden & body.keys(), f"unknown field {forbidden & body.keys()}")
        assert_rule(body.get("tools") or not {"tools", "tool_choice", "parallel_tool_calls"} & body.keys(), "no tools")
        assert_rule(provider != "moonshot" or body.get("tool_choice") in (None, "auto", "none"), "a forced tool_choice")
        if provider in ("openai", "azure", "groq", "sherlock"):
            standard_body = body
            if provider == "groq":  # its SDK's assistant message also has `reasoning`
                standard_body = body | {"messages": [omit_key(message, "reasoning") for message in body["messages"]]}
            assert_rule(
                matches_type(standard_body, CompletionCreateParamsStreaming | CompletionCreateParamsNonStreaming),
                "not the SDK's type",
            )
        for tool in body.get("tools", ()):
            assert_rule(re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"]), "a bad tool name")
            validate_schema(tool["function"]["parameters"], tool["function"].get("strict"))
            assert_rule(
                provider not in ("ollama", "ollama-cloud", "gemini", "vertex") or "$ref" not in json.dumps(tool),
                "$ref is lost",
            )
        unanswered_ids = []
        seen = set()
        previous_role = "system"
        for message in body["messages"]:
            role = message["role"]
            calls = message.get("tool_calls")
            has_content = calls or role == "tool" or message["content"] or "function_call" in message
            assert_rule(calls != [] and has_content, "an empty message")
            assert_rule(
                provider != "mistral" or role != "system" or previous_role in ("system", "user"),
                "a late system message",
            )
            assert_rule(
                unanswered_ids.pop(0) == message["tool_call_id"] if role == "tool" else not unanswered_ids,
                "a call has no result",
            )
            previous_role = role
            parts = message["content"] if type(message["content"]) is list else ()
            assert_rule(
                role == "user" or all(part["type"] in ("text", "thinking") for part in parts), "a misplaced file"
            )
            for call in calls or ():
                pattern = "[a-zA-Z0-9]{9}" if provider == "mistral" else ".{1,40}"
                assert_rule(re.fullmatch(pattern, call["id"]) and call["id"] not in seen, "a bad call id")
                assert_rule(type(json.loads(call["function"]["arguments"])) is dict, "invalid tool call arguments")
                seen.add(call["id"])
                unanswered_ids.append(call["id"])
            if calls:
                assert_rule(
                    provider not in ("deepseek", "moonshot") or "reasoning_content" in message,
                    "reasoning_content is missing",
                )
                assert_rule(
                    provider not in ("gemini", "vertex") or "extra_content" in calls[0],
                    "a call is missing a thought_signature",
                )
        assert_rule(
            not unanswered_ids and previous_role in ("user", "tool", "function"), "the last message is not the user's"
        )

    return validate_request


def validate_responses_request(body):
    from openai.types.responses.response_create_params import (
        ResponseCreateParamsNonStreaming,
        ResponseCreateParamsStreaming,
    )

    assert_rule(
        matches_type(body, ResponseCreateParamsStreaming | ResponseCreateParamsNonStreaming), "not the SDK's type"
    )
    assert_rule(body["store"] is False, "the conversation would be stored")
    for tool in body.get("tools", ()):
        validate_schema(tool["parameters"], tool["strict"])
    items = body["input"]
    call_ids = [item["call_id"] for item in items if item["type"] == "function_call"]
    assert_rule(
        call_ids == [item["call_id"] for item in items if item["type"] == "function_call_output"], "an unpaired call"
    )
    assert_rule(
        len(set(call_ids)) == len(call_ids) and all(0 < len(entry) <= 64 for entry in call_ids), "a bad call id"
    )
    for index, item in enumerate(items):
        # Fixtures number a reasoning item and the items that depend on it alike: rs_1, fc_1a, fc_1b.
        if item["type"] == "reasoning":
            following = items[index + 1].get("id", "")
            assert_rule(following.partition("_")[2][:1] == item["id"][3], "reasoning lacks its following item")
        elif item["type"] == "function_call" and "id" in item:
            assert_rule(any(entry.get("id") == f"rs_{item['id'][3]}" for entry in items), "a call lacks its reasoning")


def validate_vertex_request(body):
    """Claude on Vertex AI: the URL names the model, and the body has the API version."""
    assert_rule("model" not in body and "anthropic_version" in body, "model or anthropic_version")
    validate_anthropic_request(omit_key(body, "anthropic_version") | {"model": "m"})


def validate_anthropic_request(body):
    from anthropic.types.message_create_params import MessageCreateParams

    assert_rule(matches_type(body, MessageCreateParams), "not the SDK's type")
    strict = [tool["input_schema"] for tool in body.get("tools", ()) if tool.get("strict")]
    nodes = [node for schema in strict for node in iter_subschemas(schema)]
    optional = sum(len(set(node.get("properties", ())) - set(node.get("required", ()))) for node in nodes)
    assert_rule(
        len(strict) <= 20 and optional <= 24 and sum("anyOf" in node for node in nodes) <= 16, "over the limits"
    )
    for tool in body.get("tools", ()):
        validate_schema(tool["input_schema"], tool.get("strict"), anthropic=True)
    unanswered_ids = []
    seen = set()
    for index, message in enumerate(body["messages"]):
        blocks = message["content"]
        assert_rule(blocks and message["role"] == ("user", "assistant")[index % 2], "the roles do not alternate")
        assert_rule(all(block["text"].strip() for block in blocks if block["type"] == "text"), "blank text")
        for block in blocks:
            assert_rule(not block.get("is_error") or type(block["content"]) is str, "an error result has a file")
        results = [block.get("tool_use_id") for block in blocks]
        assert_rule(
            results[: len(unanswered_ids)] == unanswered_ids and not any(results[len(unanswered_ids) :]),
            "results must come first",
        )
        unanswered_ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        assert_rule(
            all(re.fullmatch(r"[a-zA-Z0-9_-]+", entry) for entry in unanswered_ids) and seen.isdisjoint(unanswered_ids),
            "a bad id",
        )
        seen.update(unanswered_ids)
    assert_rule(not unanswered_ids, "a call has no result")
