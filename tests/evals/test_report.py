import pytest

from callwright.evals.records import Outcome, RecordedCall, RecordedTurn
from callwright.evals.report import build_report, compute_wilson_interval
from tests.support.eval_cases import build_bfcl_case


def test_wilson_interval_matches_published_example():
    assert compute_wilson_interval(81, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)  # Newcombe's worked example


@pytest.mark.parametrize(("margin", "tied_modes"), [(5, ["b"]), (6, [])])
def test_report_significance_uses_discordant_cases(margin, tied_modes):
    cases = [build_bfcl_case({}, id=f"irrelevance_{n}") for n in range(20)]
    correct, incorrect = (Outcome("", "", "", [RecordedTurn("", calls)]) for calls in ([], [RecordedCall("f", {})]))
    report = build_report(cases, {"b": [incorrect] * margin + [correct] * (20 - margin), "a": [correct] * 20})
    assert (report["best"], report["within_noise_of_best"]) == ("a", tied_modes)
