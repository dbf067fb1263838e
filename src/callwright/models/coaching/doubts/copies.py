"""The model means the right value, and spells it in its own way."""

import re
from difflib import get_close_matches

from ....grounding.lexicon import fold_text
from ..clues import SURE
from ..parameters import choices_of, date_format, options_of, stems
from ..people import unbent
from .slot import CERTAIN, STRONG, Doubt, Slot

_LONGEST_COPY, _SEARCHED = 24, 400  # words


def nearly_an_option(slot: Slot) -> Doubt | None:
    """A value made up around one that the description lists, as "next_day_air" is around "air"."""
    options = options_of(slot.schema)
    if not isinstance(slot.value, str) or slot.value in options or slot.sureness > SURE:
        return None
    inside = [option for option in options if stems(str(option)) and stems(str(option)) < stems(slot.value)]
    return Doubt({"enum": inside}) if inside and slot.clues.lacks(slot.value) else None


def misshapen_date(slot: Slot) -> Doubt | None:
    """The model writes ISO dates, whatever the description asks for."""
    form = date_format(slot.schema)
    if not form or form == "%Y-%m-%d" or not re.fullmatch(r"\d{4}-\d\d-\d\d", str(slot.value)):
        return None
    year, month, day = slot.value.split("-")
    read, swapped = (
        form.replace("%Y", year).replace("%m", m).replace("%d", d) for m, d in ((month, day), (day, month))
    )
    # The user may have written it in that very form, and the model taken the day for the month.
    return Doubt({"const": swapped if int(day) <= 12 and swapped in slot.clues.asked else read}, STRONG)


def miscopied(slot: Slot) -> Doubt | None:
    """Text that is nearly the user's own: respelt, corrected, or without its accents."""
    value, asked = slot.value, slot.clues.asked
    if not isinstance(value, str) or choices_of(slot.schema) or value.lower() in asked.lower():
        return None
    if fold_text(value) not in fold_text(asked) and (slot.sureness > SURE or not slot.clues.lacks(value)):
        return None
    # A shorter span is what the model added to; another last letter is an ending that it took off.
    closest = _closest(value, asked)
    return Doubt({"const": closest}) if closest not in value and closest[-1] == value[-1] else None


def miscopied_items(slot: Slot) -> Doubt | None:
    """The same, in what is ordered."""
    clues, value = slot.clues, slot.value
    if not isinstance(value, list) or choices_of(slot.schema) or not clues.is_an_action(slot.spec):
        return None
    copies = [_closest(item, clues.asked) if isinstance(item, str) and clues.lacks(item) else "" for item in value]
    items = [unbent(copy) if copy not in str(item) else item for copy, item in zip(copies, value, strict=True)]
    return Doubt({"const": items}, CERTAIN) if items != value and slot.sureness < SURE else None


def _closest(text: str, asked: str) -> str:
    """The words of the request that a text is a near copy of, if there are any."""
    words, length = asked.split()[-_SEARCHED:], len(text.split())
    sizes = range(length, length + 3) if length <= _LONGEST_COPY else ()
    runs = (" ".join(words[at : at + size]).strip("'\".,?!") for size in sizes for at in range(len(words) - size + 1))
    spans = {fold_text(run): run for run in runs}
    return "".join(spans[each] for each in get_close_matches(fold_text(text), spans, 1, 0.75))
