"""A set of cases in a set of modes: which outcomes are stored already, and running the rest."""

import hashlib
import json
from asyncio import CancelledError
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import Any

from ..errors import CallwrightError
from .case_tools import ToolsLoader, is_stubbed_by_default, load_case_tools
from .cases import Case, ConversationCase
from .modes import Mode
from .records import Outcome, ResultsFile
from .runner import run_case


@dataclass(frozen=True, slots=True)
class Trial:
    """One case in one mode. `key` identifies its outcome in the results file."""

    case: Case
    mode: Mode
    key: str


class Evaluation:
    def __init__(
        self, cases: Sequence[Case], modes: Sequence[Mode], model_identity: list[Any], results: ResultsFile
    ) -> None:
        """`model_identity` is JSON data: an outcome is reused only for an equal one."""
        self.cases = cases
        self.modes = modes
        self.results = results
        self._keys = {
            (case.id, mode.name): _compute_key(model_identity, mode, case) for case in cases for mode in modes
        }

    def get_outcome(self, case: Case, mode: Mode) -> Outcome | None:
        return self.results.outcomes_by_key.get(self._keys[case.id, mode.name])

    def list_completed_cases(self) -> list[Case]:
        """Return the cases that have an outcome in every mode."""
        return [case for case in self.cases if all(self.get_outcome(case, mode) for mode in self.modes)]

    def collect_outcomes(self, completed_cases: Sequence[Case]) -> dict[str, list[Outcome]]:
        """Return the outcomes of `completed_cases` by mode name."""
        outcomes_by_key = self.results.outcomes_by_key
        return {
            mode.name: [outcomes_by_key[self._keys[case.id, mode.name]] for case in completed_cases]
            for mode in self.modes
        }

    def list_pending_trials(self) -> list[Trial]:
        """The order of modes rotates with each case, so that load and a warm cache favour none of them."""
        trials = []
        for case_index, case in enumerate(self.cases):
            offset = case_index % len(self.modes)
            for mode in [*self.modes[offset:], *self.modes[:offset]]:
                outcome = self.get_outcome(case, mode)
                if outcome is None or outcome.should_retry:
                    trials.append(Trial(case, mode, self._keys[case.id, mode.name]))
        return trials


def _compute_key(model_identity: list[Any], mode: Mode, case: Case) -> str:
    inputs = [model_identity, mode.name, mode.disabled_levers, mode.baseline_prompt, case.id, case.get_inputs()]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]


def find_stubbed_tools(trials: Sequence[Trial], load_tools: ToolsLoader) -> set[str]:
    """Return the names of the writes that will not run. Loading also validates each case before any request."""
    names: set[str] = set()
    for case in {trial.case.id: trial.case for trial in trials}.values():
        if isinstance(case, ConversationCase):
            tools = load_case_tools(case, load_tools).tools
            names.update(tool.name for tool in tools if is_stubbed_by_default(tool, case))
    return names


def run_trials(trials: Sequence[Trial], load_tools: ToolsLoader, job_count: int) -> Generator[Outcome]:
    """Yield each outcome as it completes. One job runs on the calling thread."""

    def run_trial(trial: Trial) -> Outcome:
        try:
            return run_case(trial.case, trial.mode, trial.key, load_tools)
        except CancelledError:  # at exit; a BaseException would end a pool thread with a traceback
            raise CallwrightError(f"Case {trial.case.id!r} was cancelled.") from None

    if job_count == 1:
        yield from map(run_trial, trials)
        return
    with ThreadPool(job_count) as pool:  # its threads are daemons, so Ctrl-C does not wait for a request
        yield from pool.imap_unordered(run_trial, trials)
