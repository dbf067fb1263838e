"""BFCL's verdict on a list of calls. The rules, inconsistent ones included, are those of the leaderboard's checker."""

from collections.abc import Sequence
from typing import Any

from .cases import BfclCase
from .records import RecordedCall

_PYTHON_TYPES = frozendict(
    integer=int, float=float, number=float, boolean=bool, array=list, tuple=list, dict=dict, object=dict
)
_STRING_NORMALIZATION = str.maketrans("'", '"', " ,./-_*^")
_OMITTED = ""  # among the accepted values, it makes the argument optional


def find_failure(case: BfclCase, calls: Sequence[RecordedCall]) -> str | None:
    """Return the kind of failure, or None if `calls` are correct."""
    if "irrelevance" in case.category:
        return "call where no tool fits" if calls else None
    if not calls:
        return "no call"
    if case.ground_truth is None:
        return None
    if len(calls) > len(case.ground_truth):
        return "too many calls"
    if len(calls) < len(case.ground_truth):
        return "too few calls"
    functions_by_name = {function.get("name"): function for function in reversed(case.function)}
    unmatched_calls = list(calls)
    for expected_call in case.ground_truth:  # each consumes the first call that matches it
        [(name, accepted)] = expected_call.items()
        if len(case.function) == 1:
            name = case.function[0].get("name", name)
        schema = functions_by_name.get(name, {}).get("parameters", {})
        failures_by_index = {
            index: _check_arguments(schema, call.arguments, accepted)
            for index, call in enumerate(unmatched_calls)
            if call.name == name
        }
        matching_indexes = [index for index, failure in failures_by_index.items() if not failure]
        if not matching_indexes:
            return next(iter(failures_by_index.values()), "wrong tool")
        del unmatched_calls[matching_indexes[0]]
    return None


def _check_arguments(schema: dict[str, Any], arguments: dict[str, Any], accepted: dict[str, list[Any]]) -> str | None:
    properties = schema.get("properties", {})
    required = {*schema.get("required", ()), *(key for key, values in accepted.items() if _OMITTED not in values)}
    if required - arguments.keys():
        return "missing argument"
    for key, value in arguments.items():
        if key not in properties or key not in accepted:
            return "unexpected argument"
        failure = _check_value(properties[key], value, accepted[key])
        if failure == "wrong value" and key not in required:
            return "wrong optional value"
        if failure:
            return failure
    return None


def _check_value(schema: dict[str, Any], value: Any, accepted: list[Any]) -> str | None:
    declared_type = _get_declared_type(schema)
    accepted_type = _get_accepted_type(accepted)
    item_type = None
    if declared_type is list and "items" in schema:
        item_type = _get_declared_type(schema["items"])
    if declared_type is float and type(value) is int and value.bit_length() < 1024:  # never inside a list
        value = float(value)
    if type(value) not in (declared_type, accepted_type):
        return "wrong type"
    if item_type and type(value) is list and not any(_has_item_type(value, item_type, option) for option in accepted):
        return "wrong type"
    if accepted_type not in (None, declared_type):  # the ground truth is, for example, a variable's name
        is_accepted = value in accepted
    elif declared_type is dict:
        is_accepted = any(_matches_object(value, option) for option in accepted)
    elif declared_type is list:
        is_accepted = any(_matches_list(value, option, item_type) for option in accepted)
    else:
        is_accepted = any(_matches_scalar(value, option) for option in accepted)
    if not is_accepted:
        return "wrong value"
    return None


def _get_declared_type(schema: dict[str, Any]) -> type:
    return _PYTHON_TYPES.get(str(schema.get("type")), str)


def _get_accepted_type(accepted: list[Any]) -> type | None:
    return next((type(value) for value in accepted if value != _OMITTED), None)


def _has_item_type(items: Any, item_type: type, option: Any) -> bool:
    return type(option) is not list or all(type(item) in (item_type, _get_accepted_type(option)) for item in items)


def _matches_list(items: list[Any], option: Any, item_type: type | None) -> bool:
    if not isinstance(option, list | str) or len(option) != len(items):
        return False
    if item_type is dict:
        return all(map(_matches_object, items, option, strict=True))
    return all(map(_matches_scalar, items, option, strict=True))


def _matches_object(value: Any, option: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(option, dict):
        return False
    accepted = {key: list(values) for key, values in option.items() if isinstance(values, list | str)}
    for key, item in value.items():
        if not any(_matches_scalar(item, accepted_item) for accepted_item in accepted.get(key, ())):
            return False
    return all(key in value or _OMITTED in accepted.get(key, ()) for key in option)


def _matches_scalar(value: Any, option: Any) -> bool:
    return bool(_normalize_value(value) == _normalize_value(option))


def _normalize_value(value: Any) -> Any:
    if isinstance(value, str):
        return value.translate(_STRING_NORMALIZATION).lower()
    return value
