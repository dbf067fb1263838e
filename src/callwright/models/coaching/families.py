"""Which models are coached, and with which levers. A model with no row here costs nothing."""

import os
import re
from dataclasses import dataclass

from .coach import Coach
from .levers import LEVERS, parse_lever_names

_LEVERS_OFF_VARIABLE = "CALLWRIGHT_LEVERS_OFF"


@dataclass(frozen=True, slots=True)
class Family:
    """`pattern` is looked for in the model's name and chat template, as its server reports them."""

    pattern: str
    levers: frozenset[str]


# SmolLM3's template has the same sentence, but does not end the message with it.
FAMILIES = [Family(r"smollm-?2|named SmolLM, trained by Hugging Face<\|im_end\|>", frozenset(LEVERS))]


def create_coach(identity: str, *, vllm: bool = False) -> Coach | None:
    """Return the coach for the model that `identity` names or describes, if it belongs to a coached family."""
    family = next((row for row in FAMILIES if re.search(row.pattern, identity, re.IGNORECASE)), None)
    if family is None:
        return None
    disabled_levers = parse_lever_names(os.environ.get(_LEVERS_OFF_VARIABLE, ""), _LEVERS_OFF_VARIABLE)
    return Coach(family.levers - disabled_levers, vllm=vllm)
