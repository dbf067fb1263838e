"""What the request holds and a draft's calls do not use. It shows where the model has misread."""

import re
from collections.abc import Sequence
from functools import cached_property

from ...grounding.lexicon import MONTH, WEEKDAY, fold_text
from ...serialization.json_schema import iter_scalars
from .clues import Clues
from .parameters import stems
from .people import is_counted
from .proposals import Proposal

_FIGURE = re.compile(
    r"(?<![\w.,:/^-])\d{1,3}(?:,\d{3})+(?![\w,]\d)|(?<![\w.,:/^-])\d{1,15}(?:\.\d{1,9})?(?![\w/-]|[.,:]\d)"
)
_CALENDAR = re.compile(f"{MONTH}|{WEEKDAY}")
_NAME_IN_SENTENCE = re.compile(r"(?<=[\w,] )[A-Z][^\W\d_A-Z]+(?: [A-Z][^\W\d_A-Z]+)*")
_LITERAL = re.compile(
    r"""(?<!\w)(?:'([^'\n]{1,200})'|"([^"\n]{1,80})")(?!\w)|(?<!\S)([\w~./-]{0,80}\w[_/]\w[\w./-]*\w)"""
)


class Leftovers:
    def __init__(self, clues: Clues, proposals: Sequence[Proposal]) -> None:
        self._clues = clues
        self._values = [str(leaf) for each in proposals for leaf in iter_scalars(each.arguments)]
        self._in_values = stems(" ".join(self._values))
        self._in_calls = stems(" ".join(each.text for each in proposals))

    def has(self, value: object) -> bool:
        """Whether the request names a value, and no call uses it."""
        return self._clues.names_choice(value) and not stems(str(value)) <= self._in_values

    @property
    def texts(self) -> list[str]:
        return [*self.names, *self.literals]

    @cached_property
    def figures(self) -> list[str]:
        used = {float(figure) for value in self._values for figure in re.findall(r"\d{1,15}(?:\.\d+)?", value)}
        written = (figure.replace(",", "") for figure in _FIGURE.findall(self._clues.asked))
        return [figure for figure in written if used.isdisjoint({float(figure), float(figure) / 100})]

    @cached_property
    def words(self) -> list[str]:
        """The longer words that are in no call, and that the tools do not use of themselves."""
        used, written = self._in_calls | self._clues.jargon, re.findall(r"[^\W\d_]{4,}", self._clues.asked)
        unused = (word for word in written if self._clues.names(word) and not stems(word) & used)
        return [word for word in unused if not _CALENDAR.fullmatch(fold_text(word))]  # a call has these as figures

    @cached_property
    def names(self) -> list[str]:
        """The names inside sentences of which no call uses a word."""
        spare, written = stems(" ".join(self.words)), _NAME_IN_SENTENCE.findall(self._clues.asked)
        unused = (name for name in written if not stems(name) & self._in_calls)
        return [name for name in unused if stems(name) & spare or (" " in name and stems(name) - self._clues.jargon)]

    @cached_property
    def things(self) -> list[str]:
        """The words among them that are counted, as in "a calzone"."""
        return [word for word in self.words if is_counted(word, self._clues.asked)]

    @cached_property
    def literals(self) -> list[str]:
        """Quotations, paths and identifiers: text that is meant to be passed on as it stands."""
        used, written = fold_text("\n".join(self._values)), map("".join, _LITERAL.findall(self._clues.asked))
        return [
            text
            for text in written
            if fold_text(text) not in used and not all(map(str.isdigit, stems(text) - self._clues.jargon))
        ]
