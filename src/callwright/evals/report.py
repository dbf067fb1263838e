"""From verdicts to metrics: accuracy with 95% intervals, kinds of failure, costs, and the best mode."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from .cases import Case
from .records import Outcome
from .scoring import score_outcome

_Z_SCORE = 1.96  # for a 95% interval
_SIGNIFICANCE_LEVEL = 0.05


def build_report(cases: Sequence[Case], outcomes_by_mode: Mapping[str, Sequence[Outcome]]) -> dict[str, Any]:
    """Return the report that `--json` prints. Each mode has one outcome for each of `cases`."""
    summaries = {name: _summarize_mode(cases, outcomes) for name, outcomes in outcomes_by_mode.items()}

    def get_sort_key(name: str) -> tuple[float, float]:
        return -round(summaries[name]["mean"], 9), summaries[name]["per_case"]["tokens"]

    best_mode, *other_modes = sorted(summaries, key=get_sort_key)
    tied_modes = [
        name
        for name in other_modes
        if _compute_p_value(summaries[best_mode]["wrong"], summaries[name]["wrong"]) > _SIGNIFICANCE_LEVEL
    ]
    return {"modes": summaries, "best": best_mode, "within_noise_of_best": tied_modes}


def _summarize_mode(cases: Sequence[Case], outcomes: Sequence[Outcome]) -> dict[str, Any]:
    verdicts = {case.id: score_outcome(case, outcome) for case, outcome in zip(cases, outcomes, strict=True)}
    failures = {case_id: verdict.failure for case_id, verdict in verdicts.items() if verdict.failure}
    case_counts = Counter(case.category for case in cases)
    correct_counts = Counter(case.category for case in cases if case.id not in failures)
    scores = {category: _build_score(correct_counts[category], count) for category, count in case_counts.items()}
    mean = fmean(score["accuracy"] for score in scores.values())
    return {
        "categories": scores,
        "mean": mean,
        "mean_interval": _compute_mean_interval(mean, list(scores.values())),
        "all": _build_score(len(cases) - len(failures), len(cases)),
        "failures": dict(Counter(failures.values()).most_common()),
        "duplicate_writes": sum(verdict.duplicate_writes for verdict in verdicts.values()),
        "invented_writes": sum(verdict.invented_writes for verdict in verdicts.values()),
        "per_case": _compute_mean_costs(outcomes),
        "wrong": failures,
        "why": {case_id: verdicts[case_id].detail for case_id in failures},
        "first_error": next((outcome.error for outcome in outcomes if outcome.error), None),
    }


def _compute_mean_costs(outcomes: Sequence[Outcome]) -> dict[str, float]:
    usages = [outcome.usage for outcome in outcomes]
    return {
        "requests": fmean(usage.requests for usage in usages),
        "tokens": fmean(usage.total_tokens for usage in usages),
        "input_tokens": fmean(usage.input_tokens for usage in usages),
        "cached_tokens": fmean(usage.cached_tokens for usage in usages),
        "output_tokens": fmean(usage.output_tokens for usage in usages),
        "seconds": fmean(outcome.seconds for outcome in outcomes),
    }


def _build_score(correct_count: int, total: int) -> dict[str, Any]:
    interval = compute_wilson_interval(correct_count, total)
    return {"right": correct_count, "total": total, "accuracy": correct_count / total, "interval": interval}


def compute_wilson_interval(correct_count: int, total: int) -> list[float]:
    denominator = total + _Z_SCORE**2
    center = (correct_count + _Z_SCORE**2 / 2) / denominator
    margin = _Z_SCORE * math.sqrt(correct_count * (total - correct_count) / total + _Z_SCORE**2 / 4) / denominator
    return [max(0.0, center - margin), min(1.0, center + margin)]


def _compute_mean_interval(mean: float, scores: Sequence[Mapping[str, Any]]) -> list[float]:
    """Each margin of the mean's interval combines the same margin of the categories' intervals."""
    lower_margin = math.hypot(*(score["interval"][0] - score["accuracy"] for score in scores)) / len(scores)
    upper_margin = math.hypot(*(score["interval"][1] - score["accuracy"] for score in scores)) / len(scores)
    return [max(0.0, mean - lower_margin), min(1.0, mean + upper_margin)]


def _compute_p_value(first_failures: Mapping[str, str], second_failures: Mapping[str, str]) -> float:
    """McNemar's exact test, on the cases that exactly one of two modes failed."""
    first_only_count = len(first_failures.keys() - second_failures.keys())
    second_only_count = len(second_failures.keys() - first_failures.keys())
    discordant_count = first_only_count + second_only_count
    tail = sum(math.comb(discordant_count, count) for count in range(min(first_only_count, second_only_count) + 1))
    return min(1.0, 2 * tail / (1 << discordant_count))


def build_table(report: Mapping[str, Any]) -> list[list[list[str]]]:
    """Return sections of rows. A row is a label, and then a cell for each mode."""
    modes = list(report["modes"].values())
    failure_counts = sum((Counter(mode["failures"]) for mode in modes), Counter[str]())
    category_rows = [
        [category, *(_format_score(mode["categories"][category]) for mode in modes)]
        for category in modes[0]["categories"]
    ]
    total_rows = [
        ["all cases", *(_format_score(mode["all"]) for mode in modes)],
        ["mean of categories", *(_format_accuracy(mode["mean"], mode["mean_interval"]) for mode in modes)],
    ]
    failure_rows = [
        [kind, *(str(mode["failures"].get(kind, 0)) for mode in modes)] for kind, _ in failure_counts.most_common()
    ]
    write_rows = [
        [key.replace("_", " "), *(str(mode[key]) for mode in modes)] for key in ("duplicate_writes", "invented_writes")
    ]
    cost_rows = [
        [f"{key.replace('_', ' ')} a case", *(f"{mode['per_case'][key]:.1f}" for mode in modes)]
        for key in modes[0]["per_case"]
        if key != "tokens"
    ]
    return [category_rows, total_rows, failure_rows, write_rows, cost_rows]


def _format_score(score: Mapping[str, Any]) -> str:
    return f"{score['right']}/{score['total']} {_format_accuracy(score['accuracy'], score['interval'])}"


def _format_accuracy(accuracy: float, interval: Sequence[float]) -> str:
    return f"{accuracy:.1%} ({interval[0] * 100:.0f}-{interval[1] * 100:.0f})"
