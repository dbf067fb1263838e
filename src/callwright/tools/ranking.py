"""Rank tools by relevance to a request: BM25 over each tool's words, with no model."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..messages import ToolSpec

_NAME_WEIGHT = 3.0
_DESCRIPTION_WEIGHT = 1.5
_PARAMETER_WEIGHT = 1.0
_SATURATION = 2.0  # BM25's k1
_LENGTH_PENALTY = 0.6  # BM25's b
_PREFIX_LENGTH = 4  # words also match by prefix: "multiply", "multiplication"; "pogoda", "pogodę"
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W\d_\u3040-\u9fff\uac00-\ud7af]+")
_SUFFIX = re.compile(r"(?<=...)(?:ations?|ions?|ing|ies|ied|ed|es|(?<!s)s|e|y)$")
_STOP_WORD = re.compile(
    "a|an|the|of|in|on|at|to|for|from|by|with|and|or|is|are|was|be|it|its|this|that|i|me|my|you|your|we|"
    "can|could|would|will|do|does|please|what|which|how|if|as|s"
)


class ToolIndex:
    """Built once for a set of tools. A query costs only as much as the tools that share its words."""

    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        self._specs = list(specs)
        term_frequencies = [_get_term_frequencies(spec) for spec in self._specs]
        lengths = [sum(terms.values()) for terms in term_frequencies]
        average_length = sum(lengths) / max(len(lengths), 1) or 1.0
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, terms in enumerate(term_frequencies):
            damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths[index] / average_length)
            for term, count in terms.items():
                self._postings[term].append((index, count / (count + damping)))

    def rank_specs(self, query: str) -> list[ToolSpec]:
        """Every tool, best first. Ties keep the order in which the tools were registered."""
        scores = [0.0] * len(self._specs)
        for term in dict.fromkeys(_iter_terms(query)):
            postings = self._postings.get(term, [])
            inverse_frequency = math.log(1 + (len(scores) - len(postings) + 0.5) / (len(postings) + 0.5))
            for index, weight in postings:
                scores[index] += inverse_frequency * weight
        order = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
        return [self._specs[index] for index in order]


def _iter_terms(text: str) -> Iterator[str]:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text).casefold().replace("ł", "l")
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
    for word in _WORD.findall(text):
        if not _STOP_WORD.fullmatch(word):
            stem = _SUFFIX.sub("", word)
            yield stem
            yield stem[:_PREFIX_LENGTH] + "*"


def _get_term_frequencies(spec: ToolSpec) -> dict[str, float]:
    if ToolIndex not in spec.memo:
        terms: dict[str, float] = defaultdict(float)
        parameters = " ".join(_iter_schema_text(spec.parameters))
        fields = (spec.name, _NAME_WEIGHT), (spec.description, _DESCRIPTION_WEIGHT), (parameters, _PARAMETER_WEIGHT)
        for text, weight in fields:
            for term, count in Counter(_iter_terms(text)).items():
                terms[term] += weight * count
        spec.memo[ToolIndex] = terms
    cached: dict[str, float] = spec.memo[ToolIndex]
    return cached


def _iter_schema_text(schema: dict[str, Any]) -> Iterator[str]:
    """Parameter names, descriptions and allowed values, at any depth."""
    stack: list[Any] = [schema]
    while stack:
        node = stack.pop()
        if isinstance(node, list):
            stack += node
        elif isinstance(node, dict):
            for key, value in node.items():
                if key == "properties" and isinstance(value, dict):
                    yield from value
                    stack += value.values()
                elif key in ("description", "enum", "const"):
                    yield from map(str, value if isinstance(value, list) else [value])
                else:
                    stack.append(value)
