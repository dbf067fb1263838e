"""Something that the user said is in no call."""

import re

from ....grounding.lexicon import NUMBERS, fold_text
from ....serialization.json_schema import iter_scalars
from ..clues import SURE, is_number
from ..parameters import choices_of, options_of, stems
from ..people import person_keys, unbent
from .slot import FAIR, FILLERS, STRONG, WEAK, Doubt, Slot


def named_switch(slot: Slot) -> Doubt | None:
    """A switch that the user named, and that no call turns on."""
    if slot.schema.get("type") != "boolean" or any(each.arguments.get(slot.key) for each in slot.siblings):
        return None
    is_named = slot.clues.names(" ".join(stems(slot.key) - FILLERS)) or slot.is_described
    return Doubt({"const": True}) if is_named and not slot.is_required else None


def named_option(slot: Slot) -> Doubt | None:
    """Options that the user named and no call uses."""
    options, value = options_of(slot.schema), slot.value
    named = [option for option, label in options.items() if slot.clues.names_choice(label)]
    is_coded = slot.schema.get("type") == "integer"
    used = [each.arguments.get(slot.key) for each in slot.siblings]
    spare = [option for option in named if (option not in used if is_coded else slot.spare.has(option))]
    if not spare:
        return None
    if slot.schema.get("type") == "array":
        # An option that nobody named shows which call, and which item, the missing one belongs in.
        kept = [item for item in iter_scalars(value) if slot.clues.echoes(item)]
        is_elsewhere = kept == value and any(not slot.clues.echoes(item) for item in iter_scalars(used))
        return None if is_elsewhere else Doubt({"const": [*kept, *spare]}, STRONG)
    if value is None:
        # A short or much-used word may be there by chance.
        spare = [each for each in spare if any(len(word) > 2 for word in stems(options[each]) - slot.clues.jargon)]
        return Doubt({"enum": spare}, STRONG) if spare else None
    if value not in named and (is_coded or choices_of(slot.schema) or slot.clues.lacks(value)):
        return Doubt({"enum": spare}, STRONG if len(spare) == 1 else FAIR)
    others = [each.sureness.get(slot.key, 0.0) for each in slot.siblings]
    return Doubt({"enum": spare}) if others[1:] and slot.sureness == min(others) < SURE else None


def counted(slot: Slot) -> Doubt | None:
    """A count that stands before the very name of a parameter that was left out, as in "two double rooms"."""
    if slot.schema.get("type") != "integer" or slot.value not in (None, slot.schema.get("default")):
        return None
    pairs = re.findall(r"\b(?=(\w+) (?:[a-z]+ )?([a-z]+)s\b)", fold_text(slot.clues.asked))
    counts = {NUMBERS.get(word) for word, noun in pairs if stems(noun) <= stems(slot.key)} - {None, slot.value}
    return Doubt({"const": counts.pop()}, STRONG) if len(counts) == 1 and not slot.siblings[1:] else None


def overlooked(slot: Slot) -> Doubt | None:
    """Where the model wavered over a common or made-up value, or gave none, offer what no call uses."""
    value, spare, kind = slot.value, slot.spare, slot.schema.get("type")
    if choices_of(slot.schema) or slot.key in person_keys(slot.spec) or (value is not None and slot.sureness > SURE):
        return None
    if kind in ("integer", "number"):
        figures = [float(each) if "." in each else int(each) for each in spare.figures]
        figures = [each for each in figures if kind == "number" or isinstance(each, int)]
        is_open = value is None or (is_number(value) and slot.clues.lacks(value))
        return Doubt({"enum": figures}, WEAK) if figures and is_open and not options_of(slot.schema) else None
    if value is None:
        return Doubt({"enum": spare.literals or spare.names}) if kind == "string" and spare.texts else None
    if isinstance(value, str) and spare.literals and (value.islower() or slot.clues.lacks(value)):
        return Doubt({"enum": spare.literals})
    texts = list(iter_scalars(value))
    is_plain = not isinstance(value, dict) and all(isinstance(text, str) and _is_weak(text, slot) for text in texts)
    return _other_words(texts, slot) if is_plain else None


def _is_weak(text: str, slot: Slot) -> bool:
    """Whether a value is a common word, or words that nobody said."""
    is_common = text.isalpha() and not (text[0].isupper() and text in slot.clues.asked.split())
    return is_common or not (slot.clues.echoes(text) or re.search(r"\d", text))


def _other_words(texts: list[str], slot: Slot) -> Doubt | None:
    """The unused names or words that the model nearly began. Failing those, any name or thing that is unused."""
    spare, is_made_up = slot.spare, not any(map(slot.clues.echoes, texts))
    rivals = tuple(token.strip().lower() for token in slot.proposal.rivals[slot.key] if token.strip().isalpha())
    words = [word for word in spare.words if is_made_up and word.islower() and word.startswith(rivals)]
    names = [name for name in spare.names if name.lower().startswith(rivals)]
    if not names and (is_made_up or all(text.islower() and stems(text) <= slot.clues.jargon for text in texts)):
        names = spare.names or ([thing.title() for thing in spare.things] if slot.is_required else [])
    if not (offered := [*map(unbent, names)] or words):
        return None
    lists = [[each] for each in offered] + [list(dict.fromkeys(offered))]
    return Doubt({"enum": lists if isinstance(slot.value, list) else offered}, FAIR if names else WEAK)
