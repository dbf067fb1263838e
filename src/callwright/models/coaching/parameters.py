"""What a tool's declaration says about it and its parameters, in its schema or in its descriptions."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...grounding.lexicon import fold_text
from ...messages import ToolSpec
from ...serialization.json_schema import iter_scalars, resolve_ref

Schema = Mapping[str, Any]

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CODE = re.compile(r"\b(\d{1,6})'? (?:for|to|corresponds to|represents|means|=) (?:an? )?([^\W\d][\w -]{1,40})")
_QUOTED = re.compile(r"(?<!\w)'([^'\n]{1,40})'(?!\w)")
_BRACKETED_LIST = re.compile(r"\(((?:[a-z]+, )+[a-z]+)\)")
_CODE_KEYS = frozenset(["code", "command", "expression", "script", "sql"])
_ORDERS = frozenset(["order", "book", "booking", "buy", "purchase", "reserve", "reservation"])
_ACTIONS = _ORDERS | {"pay", "transfer", "send", "refund", "charge", "withdraw", "redeem", "create", "add", "submit"}
_ACTIONS |= {"cancel", "delete", "remove", "freeze", "block", "lock", "unlock", "close", "reset", "unsubscribe", "sell"}
_ACTIONS |= {"ship", "dispatch", "schedule", "subscribe", "renew", "upgrade", "deposit", "suspend", "terminate"}
_ACTIONS |= {"activate", "deactivate", "approve", "register", "publish", "update", "modify", "change", "reschedule"}
_ACTIONS |= {"redirect", "move", "extend", "pause", "resume", "downgrade", "enroll", "assign", "issue", "replace"}
_ACTION_VERBS = _ACTIONS - {"booking", "reservation"}
ANY_ACTION = "|".join(sorted(_ACTION_VERBS))
_THEN_ACTS = re.compile(rf"(?i)\b(?:and|then|or) (?:{ANY_ACTION})s?\b(?! (?:of|id|date|number))")
_LOOKS = frozenset(["get", "find", "list", "search", "check", "calculate", "status", "info", "details", "history"])
_LOOKING = re.compile(
    r"(?i)\W*(?:analy[sz]e|assess|calculate|compute|determine|estimate|fetch|find|get|list|locate|look|predict"
    r"|retrieve|search)(?:e?s)?\b"
)


def stems(text: str) -> set[str]:
    """Words cut short enough for "details" to meet "detailed", and "extraInfo" to meet "extra info"."""
    words = _WORD.findall(fold_text(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))
    return {word if word.isdigit() else word[:5].removesuffix("s") or word for word in words}


def words_of(value: Any) -> set[str]:
    return stems(" ".join(map(str, iter_scalars(value))))


_VERBS = stems("get calculate calc compute find fetch retrieve search from by of to in for info data details")


def subject_of(spec: ToolSpec) -> set[str]:
    """The words of a tool's name that say what it is about."""
    return stems(spec.name) - _VERBS


def is_look_up(spec: ToolSpec) -> bool:
    """Whether all that a tool needs is an id."""
    required = spec.parameters.get("required", ())
    return len(required) == 1 and not stems(required[0]).isdisjoint({"id", "numbe"})


def acts(spec: ToolSpec) -> bool:
    """Whether a tool is named for an action that is hard to take back, as in `book_taxi` or `find_and_delete`."""
    if _THEN_ACTS.search(spec.name.replace("_", " ")) or _THEN_ACTS.search(spec.description.partition(". ")[0]):
        return True
    words = _name_words(spec)
    if words & _LOOKS or not words & _ACTIONS:
        return False
    # "Get the author of a book" makes a noun of the "book" in `book_author`, and "Get a taxi" does not.
    return not (says_it_only_looks(spec) and words & _ACTIONS & _described_words(spec))


def _described_words(spec: ToolSpec) -> set[str]:
    return {word.removesuffix("s") for word in _WORD.findall(spec.description.lower())}


def verbs_of(spec: ToolSpec) -> str:
    """A pattern for the verbs in an action's name, in which "reserv" also meets "reservar"."""
    verbs = _name_words(spec) & _ACTION_VERBS or {word.lower() for word in _WORD.findall(spec.name)[:1]} or {"do"}
    return "|".join(f"{verb.removesuffix('e')}e?" for verb in sorted(verbs))


def takes_orders(spec: ToolSpec) -> bool:
    return bool(_name_words(spec) & _ORDERS) and not _name_words(spec) & (_ACTIONS - _ORDERS - {"create", "add"})


def _name_words(spec: ToolSpec) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+", spec.name)}


def takes_code(spec: ToolSpec) -> bool:
    """Whether a tool is a general one, which can fit any request."""
    return not _CODE_KEYS.isdisjoint(spec.parameters.get("properties", {}))


def says_it_only_looks(spec: ToolSpec) -> bool:
    """Whether a tool describes itself as finding something out. Many that do are never declared as reads."""
    return bool(_LOOKING.match(spec.description or spec.name.replace("_", " ")))


def property_of(spec: ToolSpec, key: str) -> Schema:
    """A parameter's schema, seen through a reference or a union with null."""
    schema = spec.parameters.get("properties", {}).get(key)
    if not isinstance(schema, Mapping):
        return {}
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    inner = options[0] if len(options) == 1 and isinstance(options[0], Mapping) else schema
    found = resolve_ref(spec.parameters, inner.get("$ref", ""))
    return {k: v for k, v in {**found, **inner, **schema}.items() if k not in ("$ref", "anyOf") or len(options) > 1}


def narrowed_to(spec: ToolSpec, values: Mapping[str, Sequence[str]]) -> Schema:
    """A tool's parameters, with some of them held to the given values."""
    held = {key: {"enum": choices} for key, choices in values.items()}
    return {**spec.parameters, "properties": {**spec.parameters["properties"], **held}} if held else spec.parameters


def choices_of(schema: Schema) -> list[Any]:
    """The enum of a parameter or of its items."""
    items = schema.get("items")
    return list(schema.get("enum") or (isinstance(items, Mapping) and items.get("enum")) or ())


def options_of(schema: Schema) -> dict[Any, str]:
    """The values on offer, each with the words that name it: an enum, or a list or "2 for express" in prose."""
    description, choices = schema.get("description", ""), choices_of(schema)
    if schema.get("type") == "integer":
        codes = _CODE.findall(re.sub(r" (?:and|or) ", ", ", description))
        return {int(code): label for code, label in codes if codes[1:] and (not choices or int(code) in choices)}
    if not choices and schema.get("type") == "string":
        bracketed = _BRACKETED_LIST.search(description)
        listed = bracketed[1].split(", ") if bracketed else _QUOTED.findall(description)
        choices = listed if len(listed) > 1 else []
    return {choice: choice for choice in choices if isinstance(choice, str)}


def date_format(schema: Schema) -> str | None:
    """The `strftime` form of a day that the description asks for, as in "DD/MM/YYYY" or "month-day-year"."""
    part = "(d{2}|m{2}|y{4}|day|month|year)"
    found = re.search(rf"\b{part}([-/.]){part}\2{part}\b", schema.get("description", "").lower())
    return found[2].join(f"%{name[0]}" for name in found.group(1, 3, 4)).replace("y", "Y") if found else None
