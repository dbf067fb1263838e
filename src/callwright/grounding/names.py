"""Find a name, an address or an id in a text, ignoring case and accents.

An inflected form may be another person's name: Daniela is also the Polish genitive of Daniel. So it matches only on
evidence in the name itself, or in the preposition or count that governs it. The rest of the text has no effect.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import pairwise, product

from .inflection import ACCUSATIVE, CASES, FEMININE_SURNAME, Case, is_distinctive_form, list_case_forms, list_plurals
from .lexicon import NUMBERS, compile_lazily, fold_text
from .tokens import CLAUSE_BREAK, drop_breaks_after_numbers, find_compounds, tokenize_text

type Pattern = Sequence[Set[str]]  # the tokens that may stand at each index

_NAME_IN_TWO_PARTS = compile_lazily(
    r"\b(?:name|imie|nombre|vorname) (?:is |to |es |ist )?(\w+) (?=(\S+))(?:, )?(?:\w{1,4} ){0,2}"
    r"(?:last name|surname|family name|nazwisko|apellido|nachname) (?:is |to |es |ist )?(\w+)(?= (\S+))"
)
_PLURAL_COUNTS = {*map(str, range(2, 21)), *(word for word, value in NUMBERS.items() if 1 < value <= 20)}


class Phrase:
    """The tokens of a value. `is_lowercase` marks a common noun."""

    def __init__(self, words: list[str], *, is_lowercase: bool) -> None:
        self.words = words
        self.is_lowercase = is_lowercase

    @cached_property
    def exact_pattern(self) -> Pattern:
        return [{word} for word in self.words]

    @cached_property
    def plural_pattern(self) -> Pattern:
        return [{word, *list_plurals(word)} for word in self.words]

    @cached_property
    def case_patterns(self) -> dict[Case, Pattern]:
        """For each case, the forms of the words. All that can inflect must do so, except a woman's surname."""
        is_feminine = self.words[0].endswith(("a", "а"))
        patterns: dict[Case, Pattern] = {}
        for case in CASES:
            pattern = [list_case_forms(word, case) or frozenset([word]) for word in self.words]
            for index, word in enumerate(self.words[1:], 1):
                # After folding, the accusative Kowalską equals the nominative.
                if is_feminine and (case is ACCUSATIVE or not word.endswith(("a", "а"))):
                    pattern[index] |= {word}
            patterns[case] = pattern
        return patterns

    def is_covered_by(self, tokens: Set[str]) -> bool:
        """Whether each word is among `tokens` in some form."""
        if not tokens:
            return False
        all_forms = zip(self.plural_pattern, *self.case_patterns.values(), strict=True)
        return all(any(not tokens.isdisjoint(forms) for forms in word_forms) for word_forms in all_forms)


def split_phrases(value: str) -> list[Phrase]:
    """Return the phrases that must all be found for `value`. The clauses of an address may be found separately."""
    text = " ".join(tokenize_text(value)).strip(", ")
    clauses = [text]
    if re.search(r"\d", text) and re.search("[a-z]", text):
        clauses = text.split(CLAUSE_BREAK)
    word_lists = [drop_breaks_after_numbers(re.sub(r",( ,)+", ",", clause).split()) for clause in clauses]
    return [Phrase(words, is_lowercase=value.islower()) for words in word_lists if words]


class TokenIndex:
    """The tokens of one message. `echoed_tokens` are those in the arguments of the call that it answers."""

    def __init__(self, texts: list[str], echoed_tokens: set[str]) -> None:
        self._texts = texts
        self._echoed_tokens = echoed_tokens
        tokens = [token for text in texts for token in (*tokenize_text(text), CLAUSE_BREAK, CLAUSE_BREAK)]
        for first, after_first, last, after_last in _NAME_IN_TWO_PARTS.findall(" ".join(tokens)):
            tokens += [*self._complete_word(first, after_first), *self._complete_word(last, after_last)]
            tokens += [CLAUSE_BREAK, CLAUSE_BREAK]
        self._tokens = drop_breaks_after_numbers(tokens)
        # Keyed by one token and by two adjacent ones, so that names that share a word are not compared.
        self._positions: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for position, bigram in enumerate(pairwise(self._tokens)):
            self._positions[bigram[:1]].append(position)
            self._positions[bigram].append(position)

    def contains_phrase(self, phrase: Phrase) -> bool:
        """Whether the words of `phrase` are adjacent here: two people's names do not make a third."""
        is_present = (
            any(self._iter_matches(phrase.exact_pattern))
            or self._contains_plural(phrase)
            or self._contains_case_form(phrase)
        )
        return is_present and not phrase.is_covered_by(self._echoed_tokens)

    def _contains_plural(self, phrase: Phrase) -> bool:
        """Lucas is not a plural of Luca: the word must be in lower case, or the phrase must follow a count."""
        for position, forms in self._iter_matches(phrase.plural_pattern):
            if phrase.is_lowercase and self._lowercase_words.issuperset(forms):
                return True
            if self._get_token(position - 1) in _PLURAL_COUNTS and forms[:-1] == phrase.words[:-1]:
                return True
        return False

    def _contains_case_form(self, phrase: Phrase) -> bool:
        return any(
            self._has_case_evidence(phrase.words, forms, position, case)
            for case, pattern in phrase.case_patterns.items()
            for position, forms in self._iter_matches(pattern)
        )

    def _has_case_evidence(self, words: list[str], forms: list[str], position: int, case: Case) -> bool:
        inflected = [(form, word) for form, word in zip(forms, words, strict=True) if form != word]
        if any(is_distinctive_form(form, word) or form in self._accusative_words for form, word in inflected):
            return True
        if len(inflected) > 1 and not FEMININE_SURNAME.search(forms[-1]):  # the words agree: Jana Nowaka
            return True
        previous = self._get_token(position - 1)
        if previous == "i":  # a preposition governs both names of "o Piotrze i Kasi"
            previous = self._get_token(position - 3)
        if previous in case.prepositions and len(inflected) == len(words):
            return True
        # Weaker evidence does not outweigh an ending that names have: "do Daniela a favour", "przez Anne Lee".
        is_governed = previous in case.prepositions + case.ambiguous_prepositions
        return is_governed and not any(form.endswith(("a", "e")) for form, _ in inflected)

    def _iter_matches(self, pattern: Pattern) -> Iterator[tuple[int, list[str]]]:
        """Yield the position of each match, and its tokens in the order of `pattern`."""
        for position in self._iter_positions(pattern):
            yield position, self._tokens[position : position + len(pattern)]
        if len(pattern) == 2:  # Nowak Jan
            for position in self._iter_positions(pattern[::-1]):
                yield position, [self._tokens[position + 1], self._tokens[position]]

    def _iter_positions(self, pattern: Pattern) -> Iterator[int]:
        """Yield the start of each match, checking only the occurrences of the rarest bigram."""
        occurrences = [
            [self._positions[key] for key in product(*pattern[offset : offset + 2]) if key in self._positions]
            for offset in range(max(1, len(pattern) - 1))
        ]
        offset = min(range(len(occurrences)), key=lambda index: sum(map(len, occurrences[index])))
        for positions in occurrences[offset]:
            for position in positions:
                start = position - offset
                is_match = all(self._get_token(index) in forms for index, forms in enumerate(pattern, start))
                if is_match and not (self._compounds and self._splits_compound(start, len(pattern))):
                    yield start

    def _splits_compound(self, start: int, length: int) -> bool:
        """Whether the `length` tokens at `start` begin or end inside a word: Ann Lee-Park is not Ann Lee."""
        for boundary in (start, start + length):
            pair = (self._get_token(boundary - 1), self._get_token(boundary))
            if pair in self._compounds and (length > 1 or not self._compounds[pair]):
                return True
        return False

    def _complete_word(self, token: str, next_token: str) -> list[str]:
        if (token, next_token) in self._compounds:
            return [token, next_token]
        return [token]

    def _get_token(self, position: int) -> str:
        return self._tokens[position] if 0 <= position < len(self._tokens) else ""

    @cached_property
    def _compounds(self) -> dict[tuple[str, str], bool]:
        return find_compounds("\n".join(self._texts))

    @cached_property
    def _unfolded_words(self) -> set[str]:
        return {word for text in self._texts for word in re.findall(r"\w+", unicodedata.normalize("NFC", text))}

    @cached_property
    def _lowercase_words(self) -> set[str]:
        return {fold_text(word) for word in self._unfolded_words if word.islower()}

    @cached_property
    def _accusative_words(self) -> set[str]:
        """Annę is a form of Anna, but folds to the name Anne."""
        return {fold_text(word) for word in self._unfolded_words if word.endswith(("ę", "Ę"))}
