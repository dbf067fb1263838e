from callwright.evals.cases import select_cases
from tests.support.eval_cases import build_bfcl_case


def test_select_cases_parts_are_disjoint_and_samples_are_prefixes():
    cases = [build_bfcl_case({}, id=f"{category}_{n}") for category in ("a", "b") for n in range(10)]
    tune, held_out = select_cases(cases, "tune"), select_cases(cases, "report")
    assert sorted(case.id for case in tune + held_out) == sorted(case.id for case in cases)
    assert select_cases(cases, "report", 2) == held_out[:4]
    assert select_cases(cases, "report", 1, skip=1) == held_out[2:4]
    assert select_cases(cases[9::-1], "tune") == tune[::2]
