"""Translate settings, which may have any protocol's names, to the protocol in use.

A setting that the protocol is known to lack is dropped. An unknown one is sent as it is: it may be the server's own.
"""

from collections.abc import Iterable
from typing import Any

from ..profile import ProviderProfile
from .schema_transform import adapt_schema

type Fields = dict[str, Any]

_OUTPUT_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_CHAT_ONLY_SETTINGS = frozenset(
    {"seed", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "n"}
    | {"audio", "modalities", "prediction", "web_search_options"}
)
_MISSING_FROM_RESPONSES = _CHAT_ONLY_SETTINGS | {"stop", "stop_sequences", "top_k", "thinking", "cache_control"}
_MISSING_FROM_MESSAGES = (
    _CHAT_ONLY_SETTINGS
    | {"temperature", "top_p", "top_k"}  # the pinned API version rejects any value
    | {"top_logprobs", "verbosity", "store", "moderation", "stream_options", "include", "truncation", "text"}
    | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
)
_ANTHROPIC_EFFORTS = frozendict(none="low", minimal="low")
_ANTHROPIC_SERVICE_TIERS = frozendict(auto="auto", standard_only="standard_only", default="standard_only")


def translate_settings(fields: Fields, protocol: str, profile: ProviderProfile) -> set[str]:
    """Rewrite `fields` in place, but none of its values. Return the names of the settings that were dropped."""
    if protocol == "anthropic":
        return _translate_for_messages(fields, profile)
    if protocol == "responses":
        return _translate_for_responses(fields)
    return _translate_for_chat(fields, profile)


def _translate_for_chat(fields: Fields, profile: ProviderProfile) -> set[str]:
    _rename_fields(fields, ("max_tokens", "max_output_tokens"), profile.max_tokens_field)
    if "max_completion_tokens" in profile.unsupported_settings:
        _rename_fields(fields, ["max_completion_tokens"], profile.max_tokens_field)
    _rename_fields(fields, ["seed"], profile.seed_field)
    _rename_fields(fields, ["stop_sequences"], "stop")
    return _drop_fields(fields, profile.unsupported_settings)


def _translate_for_responses(fields: Fields) -> set[str]:
    _rename_fields(fields, _OUTPUT_LIMIT_NAMES, "max_output_tokens")
    _set_nested_default(fields, "reasoning", "effort", fields.pop("reasoning_effort", None))
    _set_nested_default(fields, "text", "verbosity", fields.pop("verbosity", None))
    response_format = fields.pop("response_format", None)
    if isinstance(response_format, dict) and "json_schema" in response_format:
        response_format = {"type": "json_schema", **response_format["json_schema"]}
    _set_nested_default(fields, "text", "format", response_format)
    return _drop_fields(fields, _MISSING_FROM_RESPONSES)


def _translate_for_messages(fields: Fields, profile: ProviderProfile) -> set[str]:
    dropped_names = _drop_fields(fields, _MISSING_FROM_MESSAGES)
    _rename_fields(fields, _OUTPUT_LIMIT_NAMES, "max_tokens")
    _rename_fields(fields, ["stop"], "stop_sequences")
    if isinstance(fields.get("stop_sequences"), str):
        fields["stop_sequences"] = [fields["stop_sequences"]]

    reasoning = fields.pop("reasoning", None) or {}
    effort = fields.pop("reasoning_effort", None) or reasoning.get("effort")
    _set_nested_default(fields, "output_config", "effort", _ANTHROPIC_EFFORTS.get(str(effort), effort))

    match fields.pop("response_format", None):
        case {"json_schema": {"schema": dict(schema)}}:
            output_format = {"type": "json_schema", "schema": adapt_schema(schema, profile, "anthropic", True)[0]}
            _set_nested_default(fields, "output_config", "format", output_format)
        case None | {"type": "text"}:
            pass
        case _:
            dropped_names.add("response_format")

    metadata = dict(fields.pop("metadata", None) or {})
    user_ids = [metadata.pop("user_id", None), fields.pop("safety_identifier", None), fields.pop("user", None)]
    _set_nested_default(fields, "metadata", "user_id", next(filter(None, user_ids), None))
    if metadata:
        dropped_names.add("metadata")

    tier = fields.pop("service_tier", None)
    if str(tier) in _ANTHROPIC_SERVICE_TIERS:
        fields["service_tier"] = _ANTHROPIC_SERVICE_TIERS[tier]
    elif tier:
        dropped_names.add("service_tier")
    return dropped_names


def _rename_fields(fields: Fields, old_names: Iterable[str], new_name: str) -> None:
    """A value that already has `new_name` takes precedence. None means unset."""
    for name in old_names:
        value = fields.pop(name, None)
        if value is not None and fields.get(new_name) is None:
            fields[new_name] = value


def _set_nested_default(fields: Fields, name: str, key: str, value: Any) -> None:
    if value is not None:
        fields[name] = {key: value, **(fields.get(name) or {})}


def _drop_fields(fields: Fields, names: frozenset[str]) -> set[str]:
    """Remove `names` from `fields`, and return those that had a value."""
    return {name for name in names.intersection(fields) if fields.pop(name) is not None}
