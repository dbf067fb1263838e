"""Parts of a request that a draft leaves out."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from typing import Any

from ...grounding.lexicon import fold_text
from ...messages import ToolSpec
from ...serialization.json_schema import iter_scalars
from .clues import Clues
from .leftovers import Leftovers
from .parameters import options_of, property_of, stems, subject_of
from .proposals import Proposal

_MAX_LISTED = 6
_PAIRED = re.compile(r"\b(?:respective\w*|former|latter|first|second)\b")
_JOINT = r"""['"]?(?:,? (?:and|&)|,) (?:the |their |its )?(?:\w+ )??['"]?"""


def unused_tools(tools: Sequence[ToolSpec], proposals: Sequence[Proposal], clues: Clues) -> list[ToolSpec]:
    """The tools that no call uses, although the request has the words that set their names apart."""
    called = {each.name for each in proposals}
    explained = stems(" ".join(each.text for each in proposals))
    own = ((spec, subject_of(spec) - explained) for spec in tools if spec.name not in called)
    return [spec for spec, words in own if words and 2 * sum(map(clues.names, words)) > len(words)]


def likelier_tools(
    proposal: Proposal, proposals: Sequence[Proposal], tools: Sequence[ToolSpec], clues: Clues
) -> list[ToolSpec]:
    """Similar tools whose words are in the call's own part of the request, where its tool's are not."""
    heard = {word for word in stems(_clause(proposal, proposals, fold_text(clues.asked))) if len(word) > 3}
    own = _words(clues.request.specs_by_name[proposal.name])
    alike = (spec for spec in tools if len(spec.parameters.get("properties", {}).keys() & proposal.arguments) > 1)
    return [spec for spec in alike if heard & (_words(spec) - own) and not heard & (own - _words(spec))]


def _words(spec: ToolSpec) -> set[str]:
    about = (f"{key} {property_of(spec, key).get('description', '')}" for key in spec.parameters.get("properties", {}))
    return stems(" ".join([spec.name, spec.description, *about]))


def _clause(proposal: Proposal, proposals: Sequence[Proposal], asked: str) -> str:
    """The request from the last value of the call before to the end of the clause that has this call's last."""
    if len(proposals) == 1:
        return asked
    values = Counter(
        value for each in proposals for value in {fold_text(str(leaf)) for leaf in iter_scalars(each.arguments)}
    )
    found = (re.search(rf"\b{re.escape(value)}\b", asked) for value, calls in values.items() if calls == 1)
    own = {fold_text(str(leaf)) for leaf in iter_scalars(proposal.arguments)}
    ends = {match.end(): match[0] in own for match in found if match}
    if not (mine := [end for end, is_mine in ends.items() if is_mine]):
        return ""
    start = max((end for end in ends if end < min(mine)), default=0)
    return asked[start : max(mine)] + re.split(r"[.,?!]| and ", asked[max(mine) :], maxsplit=1)[0]


def combinations(spec: ToolSpec, proposals: Sequence[Proposal], clues: Clues) -> list[Proposal]:
    """Asked for "A and B in X and Y", the model writes A in X and B in Y. These are the other two."""
    calls, asked = [each for each in proposals if each.name == spec.name], fold_text(clues.asked)
    if not calls or _PAIRED.search(asked):
        return []
    spare = Leftovers(clues, proposals)
    for key in calls[0].arguments:
        given = [each.arguments.get(key) for each in calls]
        unused = [option for option, label in options_of(property_of(spec, key)).items() if spare.has(label)]
        values = list(dict.fromkeys([*given, *unused])) if all(isinstance(value, str) for value in given) else []
        if 1 < len(values) <= _MAX_LISTED and _are_listed(values, asked):
            every = {(call := each.having(key, value)).text: call for each in calls for value in values}
            return [call for text, call in every.items() if all(text != each.text for each in calls)]
    return []


def _are_listed(values: list[Any], asked: str) -> bool:
    """Whether the values stand side by side in the request, joined by commas or "and"."""
    patterns = [re.escape(fold_text(str(value))).replace("_", "[ _]") for value in values]
    joined = [pair for pair in permutations(patterns, 2) if re.search(rf"\b{pair[0]}{_JOINT}{pair[1]}\b", asked)]
    return len(joined) >= len(values) - 1 and {each for pair in joined for each in pair} == set(patterns)
