"""The plural and the Polish and Russian case forms of a word, as `fold_text` spells them.

Endings are added to a value and never removed from it, so "Jana" can be a form of Jan, but "Jan" is none of Jana.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from .lexicon import compile_lazily, compile_suffix

_VOWELS = "aeiouyаеиоуыя"
_PLURAL_RULES = ("$", "s"), ("y$", "ies"), ("z$", "ces"), ("(s|x|z|ch|sh|o|.{4}[lnr])$", r"\1es")
_FLEETING_VOWEL = compile_lazily("(?<=..)i?e([klcrn])$")  # Marek, Marka
# Endings that no nominative has. Any other may belong to a different name: Daniela, Annie, Marie.
_DISTINCTIVE_ENDING = compile_suffix(
    "owi|owie|iem|[^aeiou]e(?:go|mu|j)|ie(?:go|mu|j)|ym|rze|dze|dzie|sze|iu|ku|awie|[iyo][nm]ie|ом|ым"
)
# The feminine form of a Slavic surname equals the genitive of the masculine: Ivana Petrova, Ivan Petrov.
FEMININE_SURNAME = compile_suffix("[oe]va|ina|[ое]ва|ина")


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """A grammatical case. `endings` has rules of the form "old>new,new", where an empty `old` is any consonant."""

    endings: str
    prepositions: tuple[str, ...] = ()
    ambiguous_prepositions: tuple[str, ...] = ()  # also words in English, Spanish or Portuguese


ACCUSATIVE = Case(">a,ia,а a>e i>iego y>ego ko>ke а>у", ("przez",))
CASES = (
    Case(  # genitive
        ">a,u,ia,ow,а dz>dzi a>y,ej ka>ki,kiej ga>gi,giej la>li ia>i,ii ja>i,ji i>iego y>ego ko>ki а>ы,и,ои",
        ("dla", "od", "для", "от", "из", "у"),
        ("do", "z", "ze", "u"),
    ),
    Case(  # dative
        ">owi,iowi,у a>ie,y,ej ka>ce,kiej ga>dze,giej ra>rze ta>cie da>dzie cha>sze la>le,li ia>i,ii "
        "ja>i,ji i>iemu y>emu ko>ce а>е,ои",
        ("к",),
    ),
    ACCUSATIVE,
    Case(">em,iem,ом,ым i>im y>ym ko>ka а>ои", ("przed", "с"), ("z", "ze")),  # instrumental
    Case(  # locative
        ">u,iu,ie,е dz>dzi r>rze t>cie d>dzie l>le a>ie,y,ej ka>ce,kiej ga>dze,giej ra>rze ta>cie da>dzie cha>sze "
        "la>le,li ia>i,ii ja>i,ji i>im y>ym ko>ce а>е,ои",
        ("przy", "в", "о"),
        ("w", "we", "o", "na", "po"),
    ),
    Case(">ie,owie,y r>rze t>cie d>dzie a>y ka>ki ga>gi k>ki ko>ku"),  # vocative and plural
)


def _is_inflectable(word: str) -> bool:
    return len(word) >= 3 and word.isalpha()


@lru_cache(maxsize=1024)
def list_plurals(word: str) -> frozenset[str]:
    """Return the English and Spanish plurals that `word` may have."""
    if not _is_inflectable(word):
        return frozenset()
    return frozenset(re.sub(ending, plural, word) for ending, plural in _PLURAL_RULES) - {word}


@lru_cache(maxsize=1024)
def list_case_forms(word: str, case: Case) -> frozenset[str]:
    """Return the forms that `word` may have in `case`. Empty if it does not change."""
    if not _is_inflectable(word) or word.endswith(("owi", "ego", "emu", "iej")):  # Janowi is inflected already
        return frozenset()
    forms: set[str] = set()
    for stem in {word, _FLEETING_VOWEL.sub(r"\1", word), re.sub("ab$", "eb", word)}:  # Gołąb, Gołębia
        for rule in case.endings.split():
            old, _, endings = rule.partition(">")
            if stem.endswith(old) and (old or stem[-1] not in _VOWELS):
                forms.update(stem.removesuffix(old) + ending for ending in endings.split(","))
    return frozenset(forms - {word})


def is_distinctive_form(form: str, word: str) -> bool:
    """Whether `form` can only be an inflection of `word`, and not the nominative of another name."""
    if word.endswith("ek"):  # Marka
        return not form.startswith(word)
    return bool(_DISTINCTIVE_ENDING.search(form)) or word.endswith("ow") or form == f"{word}em"
