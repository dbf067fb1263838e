"""A call holds something that the user did not ask for."""

import re
from bisect import bisect
from collections import Counter

from ....grounding.lexicon import NUMBERS, fold_text
from ....serialization.json_schema import iter_scalars
from ..clues import SURE, Clues, ends_in_a_label
from ..parameters import choices_of, options_of, property_of, stems
from ..people import is_common, is_counted, person_keys
from .slot import CERTAIN, FILLERS, STRONG, WEAK, Doubt, Slot

_COUNT = "[2-9]|" + "|".join(word for word, number in NUMBERS.items() if 1 < number < 10)
_LONGEST_NAME = 6  # words


def unasked_option(slot: Slot) -> Doubt | None:
    """An optional value that nobody asked for."""
    value, schema, clues = slot.value, slot.schema, slot.clues
    if slot.is_required or value is None or value == schema.get("default") or choices_of(schema):
        return None  # a choice may have been named in other words, or in another language
    if isinstance(value, bool):
        is_asked = clues.hints_at(stems(slot.key) - FILLERS) or slot.is_described
        # In another language, it may have been asked for in words that we cannot match.
        return Doubt(None, STRONG) if clues.is_english and not is_asked else None
    label = options_of(schema).get(value, value) if isinstance(value, str | int) else value
    if any(not clues.lacks(leaf) or (isinstance(leaf, str) and clues.echoes(leaf)) for leaf in iter_scalars(label)):
        return None
    if isinstance(value, str) and value.isalpha() and len(value) < 4 and clues.hints_at(stems(value)):
        return None  # short for a word that was said
    return Doubt(None, WEAK)  # the model will not part with a value that was given in other words


def embellished_name(slot: Slot) -> Doubt | None:
    """A name of which the user gave only a part."""
    is_text = isinstance(slot.value, str) and not choices_of(slot.schema)
    parts = _given_parts(slot.value, slot.clues) if is_text and slot.clues.lacks(slot.value) else []
    return Doubt({"enum": parts}) if parts else None


def _given_parts(name: str, clues: Clues) -> list[str]:
    """The longest runs of a name's words that were given together: "Jan" out of "Jan Kowalski"."""
    words = name.split()
    if len(words) > _LONGEST_NAME or not all(word.isalpha() for word in words) or not name[:1].isupper():
        return []
    for length in range(len(words) - 1, 0, -1):
        runs = [" ".join(words[start : start + length]) for start in range(len(words) - length + 1)]
        if given := [run for run in runs if not clues.lacks(run)]:
            return given
    return []


def padded_list(slot: Slot) -> Doubt | None:
    """A list with items that were not asked for this time, or not that often."""
    value, clues = slot.value, slot.clues
    if not isinstance(value, list) or choices_of(slot.schema) or not all(isinstance(item, str) for item in value):
        return None
    people = [str(slot.proposal.arguments.get(key)) for key in person_keys(slot.spec)]
    items = [_bare(item, people) if people else item for item in value if item not in people]
    items = [item for item in items if not (people and is_common(item))]
    if slot.sureness < 3 * SURE:
        given = stems(" ".join(item for item in items if not clues.lacks(item))) | clues.jargon
        items = [item for item in items if not clues.lacks(item) or clues.echoes(" ".join(stems(item) - given))]
    before = [o.arguments.get(slot.key) for each in clues.situation.earlier for o in each.tried if o.ran]
    if people and any(map(clues.names, items)):  # "add a Marinara" does not order the first pizza again
        items = [item for item in items if clues.names(item) or item not in iter_scalars(before)]
    items = [item for item in items if not _is_for_another(item, slot)]
    items = [item for item, written in Counter(items).items() for _ in range(_count(item, written, slot))]
    return Doubt({"const": items}, CERTAIN) if items and sorted(items) != sorted(value) else None


def _bare(item: str, people: list[str]) -> str:
    """The thing itself: "Calzone" out of "una Calzone para mí"."""
    whom = "|".join(["me", "mí", "mnie", *(re.escape(name[:3]) + ".*" for name in people if name)])
    return re.sub(rf"(?i)^(?:an?|una?) | (?:for|under|para|dla) (?:{whom})$", "", item)


def _is_for_another(item: str, slot: Slot) -> bool:
    """Whether a request that takes people in turn, each with their items, has this one with someone else."""
    asked, keys = fold_text(slot.clues.asked), person_keys(slot.spec)
    holders = [each for each in slot.siblings if item in iter_scalars(each.arguments.get(slot.key))]
    if not keys or len(holders) < 2 or asked.count(fold_text(item)) != 1:
        return False
    places = sorted(asked.find(fold_text(str(each.arguments.get(keys[0])))[:4]) for each in slot.siblings)
    items = [
        asked.find(fold_text(str(leaf)))
        for leaf in iter_scalars([each.arguments.get(slot.key) for each in slot.siblings])
    ]
    if places[0] < 0 or not any(places[0] < place < places[-1] for place in items):
        return False  # "a Calzone each for Ann and Bo"
    turn = bisect(places, asked.find(fold_text(item))) - (min(items) > places[0])
    return places[min(turn, len(places) - 1)] != asked.find(fold_text(str(slot.proposal.arguments.get(keys[0])))[:4])


def _count(item: str, written: int, slot: Slot) -> int:
    """How often an item belongs in a list: as often as the request counts it or, failing that, has it."""
    clues, start = slot.clues, re.escape(fold_text(item)[:5])
    asked = fold_text(clues.asked)
    others = [property_of(slot.spec, key).get("type") for key in slot.spec.parameters["properties"] if key != slot.key]
    holds_quantities = person_keys(slot.spec) and not re.search("integer|number|array|object", str(others))
    found = re.search(rf"\b({_COUNT})(?: ?x)? (\w+ )??{start}", asked) if holds_quantities else None
    # "A four cheese" and "customer 2 wants Funghi" count nothing.
    if found and stems(found[2] or "") <= clues.jargon and not is_counted(found[0], asked):
        is_label = ends_in_a_label(asked[: found.start()])
        return written if is_label or slot.siblings[1:] else NUMBERS.get(found[1]) or int(found[1])
    return written if written <= len(re.findall(start, asked)) or clues.counts(written) else 1
