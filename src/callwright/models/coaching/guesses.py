"""Tell a value that the model made up from one that it copied or worked out."""

import re
from typing import Any

from ...grounding.lexicon import fold_text
from ...messages import ToolSpec
from ...serialization.json_schema import iter_scalars
from .clues import SURE, Clues, is_number
from .parameters import choices_of, is_look_up, options_of, property_of, stems
from .people import is_same, looks_like_a_name, person_keys, stands_as_a_name
from .proposals import Proposal

_BARE_ID = re.compile(r"(?:[^\W\d]+[ #:]+){0,7}#?\d+")
_PROPER_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+)*")
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u2e80-\ud7ff]{2}")
_COUNTS = stems("quantity qty count")
_STAND_IN = re.compile(r"(?:(?:my|your|the) )?(?:i|me|you|myself|name|unknown|)")


def guessed(proposal: Proposal, clues: Clues) -> list[str]:
    """The parameters that the call needs and whose values the model made up."""
    spec = clues.request.specs_by_name[proposal.name]
    marked = spec.sourced_parameters
    return [
        key
        for key, value in proposal.arguments.items()
        if (key in marked and clues.lacks(value))
        or (key in spec.parameters.get("required", ()) and _is_guess(proposal, spec, key, clues))
    ]


def is_unnamed_choice(proposal: Proposal, key: str, clues: Clues) -> bool:
    """Whether a value is one that the tool offers and nobody named. It may be a translation, or a guess."""
    value, schema = proposal.arguments[key], property_of(clues.request.specs_by_name[proposal.name], key)
    if not isinstance(value, str) or not clues.lacks(value) or clues.echoes(value):
        return False
    described = stems(value) <= stems(schema.get("description", "")) and proposal.sureness.get(key, 0) < SURE / 5
    return len(choices_of(schema)) > 1 or (described and not _PROPER_NAME.fullmatch(value))


def _is_guess(proposal: Proposal, spec: ToolSpec, key: str, clues: Clues) -> bool:
    value, schema, sureness = proposal.arguments[key], property_of(spec, key), proposal.sureness.get(key, 0.0)
    parts = [leaf for leaf in iter_scalars(value) if type(leaf) is not bool]
    if not parts:
        return value == [] and key not in spec.sourced_parameters and sureness < SURE
    if key in person_keys(spec) and isinstance(value, str) and not _is_someone(value, sureness, spec, clues):
        return True
    if isinstance(value, int) and clues.names(options_of(schema).get(value, "")):
        return False
    if is_look_up(spec) and "id" in stems(key) and is_number(value) and not choices_of(schema):
        return not clues.gives_id(value, spec, key)
    if is_unnamed_choice(proposal, key, clues):
        return False  # that takes a question
    if len(parts) == 1 and isinstance(text := parts[0], str) and not choices_of(schema):
        if _is_filler(text, proposal, spec, key, clues):
            return True
        if " " in text and _PROPER_NAME.fullmatch(text) and clues.lacks(text):
            # A model can be very sure of John Doe, and can make up half of a name.
            is_heard = clues.echoes(text) or "".join(word[0] for word in text.split()) in clues.asked.split()
            return not is_heard or (text is value and sureness < 3 * SURE)
    if isinstance(value, list) and clues.is_an_action(spec) and not choices_of(schema) and sureness < SURE:
        words = stems(" ".join(part for part in parts if isinstance(part, str) and clues.lacks(part))) - clues.jargon
        if not all(map(clues.echoes, words)):
            return True  # one item that was asked for does not vouch for the rest
    if any(not clues.lacks(part) or (isinstance(part, str) and clues.echoes(part)) for part in parts):
        return False
    is_one_of_it = value == 1 and bool(stems(key) & _COUNTS)
    if clues.is_an_action(spec) and re.search(r"\d", str(value)) and not is_one_of_it:
        return True  # a model is very sure of card 1234
    return sureness < _least_sureness(value, spec, key, clues)


def _least_sureness(value: Any, spec: ToolSpec, key: str, clues: Clues) -> float:
    """For a value of which nothing was heard."""
    if isinstance(value, str) and (re.fullmatch("[a-z]{1,3}", value) or _OTHER_SCRIPT.search(clues.asked)):
        return 3 * SURE  # "lbs" for pounds, or a translation: there are no letters to match
    schema = property_of(spec, key)
    is_described = stems(str(value)) <= stems(f"{schema.get('description', '')} {schema.get('default', '')}")
    return 2 * SURE if is_described else SURE


def _is_someone(value: str, sureness: float, spec: ToolSpec, clues: Clues) -> bool:
    """Whether a value is a name that the request introduces, one that was looked up, or one plainly copied."""
    if any(is_same(value, name) for name in clues.people.names):
        return not clues.lacks(value)
    # An accent costs likelihood, and an action's names are also put to the model as a question.
    is_copied = sureness > (2 if value.isascii() and not clues.is_an_action(spec) else 5) * SURE and stands_as_a_name(
        value, clues.asked
    )
    is_plain = is_copied or fold_text(value) not in fold_text(clues.asked)
    return looks_like_a_name(value, clues.asked) and is_plain and not clues.lacks(value)


def _is_filler(text: str, proposal: Proposal, spec: ToolSpec, key: str, clues: Clues) -> bool:
    """Whether the model took words that were at hand, for want of the value."""
    sureness = proposal.sureness.get(key, 0.0)
    if _STAND_IN.fullmatch(fold_text(text).strip()) and f"'{text}'" not in property_of(spec, key).get(
        "description", ""
    ):
        return True
    if _BARE_ID.fullmatch(text) and clues.look_up_for(spec, key):
        return True
    if sureness < SURE / 5 and _is_the_kind(text, spec, key):
        return True  # "pizza" is no answer to "which pizza?"
    others = [str(leaf) for other, each in proposal.arguments.items() if other != key for leaf in iter_scalars(each)]
    if text in others and clues.asked.count(text) < 2 and (sureness < SURE or key in person_keys(spec)):
        return True
    is_doubtful = sureness < 4 * SURE or key in person_keys(spec)
    return bool(stems(text) & stems(" ".join(others))) and is_doubtful and text not in clues.people.names


def _is_the_kind(text: str, spec: ToolSpec, key: str) -> bool:
    """Whether a value is only the word that its parameter uses for such things, leaving examples aside."""
    if text.lower() in re.findall(r"[a-z]+", key.lower()) and len(stems(key)) > 2:
        return False  # one of the alternatives that the key lists
    description = property_of(spec, key).get("description", "")
    description = re.split(r"(?i)e\.g|such as|like|example|between|[(:']", description)[0]
    about = f"{key} {description or spec.name + ' ' + spec.description}".replace("_", " ")
    return text.isalpha() and len(text) > 2 and bool(re.search(rf"(?i)\b{text}s?\b", about))
