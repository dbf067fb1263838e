"""What a doubt is about, and what it proposes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ....messages import ToolSpec
from ..clues import Clues
from ..leftovers import Leftovers
from ..parameters import Schema, property_of, stems
from ..proposals import Proposal

# How much less likely a second try may be than the first, as a natural log, by the strength of the case for it.
WEAK, FAIR, STRONG, CERTAIN = 2.0, 4.5, 10.0, 20.0
FILLERS = stems(
    "is has include use show with enable get return need only should the of to a whether default true false option"
)


@dataclass(frozen=True, slots=True)
class Doubt:
    schema: Schema | None  # for the second try; None leaves the parameter out
    allowance: float = FAIR


@dataclass(slots=True)
class Slot:
    """One parameter of one call, filled or not."""

    proposal: Proposal
    spec: ToolSpec
    key: str
    everything: Sequence[Proposal]  # the reply's calls, this one among them
    clues: Clues
    spare: Leftovers

    @property
    def schema(self) -> Schema:
        return property_of(self.spec, self.key)

    @property
    def value(self) -> Any:
        return self.proposal.arguments.get(self.key)

    @property
    def sureness(self) -> float:
        return self.proposal.sureness.get(self.key, 0.0)

    @property
    def is_required(self) -> bool:
        return self.key in self.spec.parameters.get("required", ())

    @property
    def siblings(self) -> list[Proposal]:
        return [each for each in self.everything if each.name == self.proposal.name]

    @property
    def is_described(self) -> bool:
        """Whether the request has most of the words in which the parameter describes itself."""
        words = {word for word in stems(self.schema.get("description", "")) - FILLERS if len(word) > 3}
        heard = sum(map(self.clues.names, words))
        return heard >= 3 and heard >= 0.6 * len(words)

    def narrowed(self, doubt: Doubt) -> Schema:
        """The tool's parameters, with every other one held to what the model wrote."""
        written: dict[str, Schema | None] = {key: {"const": v} for key, v in self.proposal.arguments.items()}
        written[self.key] = doubt.schema
        order = written if self.key in self.proposal.arguments else self.spec.parameters["properties"]
        properties = {key: written[key] for key in order if written.get(key)}
        return {"properties": properties, "required": list(properties)}
