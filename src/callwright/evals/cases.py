"""The two kinds of case, and the selection of a sample. Field names are the keys of case files."""

import hashlib
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

Phrase = Annotated[str, Meta(pattern=r"\S")] | float

_PART_SLICES = frozendict(all=slice(None), tune=slice(0, None, 2), report=slice(1, None, 2))


class ExpectedCall(Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] = {}


class ExpectedTurn(Struct, forbid_unknown_fields=True):
    user: str
    calls: list[ExpectedCall] = []
    or_calls: list[ExpectedCall] | None = None
    forbidden: list[str] = []
    contains: list[Phrase | list[Phrase]] = []
    excludes: list[Phrase] = []
    asks: bool | list[str] = False


class ConversationCase(Struct, forbid_unknown_fields=True):
    """A conversation on the tools file at the path `tools`."""

    id: str
    tools: str
    turns: Annotated[list[ExpectedTurn], Meta(min_length=1)]
    category: str = "conversations"
    instructions: str | None = None
    grounded: bool = False
    run_writes: bool = False
    results: dict[str, Any] = {}
    errors: dict[str, str] = {}
    env: dict[str, str] = {}

    def get_inputs(self) -> Any:
        """Return all that the outcome depends on. Expectations are omitted, so that they can change offline."""
        tools_digest = hashlib.sha256(Path(self.tools).read_bytes()).hexdigest()
        options = [self.instructions, self.grounded, self.run_writes, self.results, self.errors, self.env]
        return [tools_digest, options, [turn.user for turn in self.turns]]


class BfclMessage(Struct):
    role: Literal["system", "user", "assistant"]
    content: str


class BfclCase(Struct):
    """A row of BFCL. `ground_truth` lists the accepted values of each argument of each call."""

    id: str
    question: Annotated[list[Annotated[list[BfclMessage], Meta(min_length=1)]], Meta(min_length=1, max_length=1)]
    function: list[dict[str, Any]]
    ground_truth: list[Annotated[dict[str, dict[str, list[Any]]], Meta(min_length=1, max_length=1)]] | None = None

    @property
    def category(self) -> str:
        return self.id.rpartition("_")[0] or self.id

    def get_inputs(self) -> Any:
        return msgspec.to_builtins([self.question, self.function])


type Case = BfclCase | ConversationCase


def select_cases(cases: Sequence[Case], part: str = "all", sample: int | None = None, skip: int = 0) -> list[Case]:
    """Order each category by a hash of the id, split it into two parts, and take `sample` cases after `skip`.

    The result interleaves the categories, so a run that is interrupted is still balanced.
    """
    cases_by_category: dict[str, list[Case]] = {case.category: [] for case in cases}
    for case in sorted(cases, key=_hash_case_id):
        cases_by_category[case.category].append(case)
    samples = [members[_PART_SLICES[part]][skip:][:sample] for members in cases_by_category.values()]
    return [case for row in zip_longest(*samples) for case in row if case]


def _hash_case_id(case: Case) -> bytes:
    return hashlib.sha256(f"split{case.id}".encode(errors="replace")).digest()
