import pytest

from callwright.evals.matching import matches_pattern


@pytest.mark.parametrize(
    ("expected", "value", "is_match"),
    [
        ("Michał Żak", "michal zak", True),
        ("Jan Nowak", "Jana Nowaka", False),
        ("*diavola*", "Pizza Diavola", True),
        ("a[b]?", "ab!", False),
        (1, True, False),
        ([1, 2], [2, 1], False),
        ({"any_order": ["*a*", "ab"]}, ["ab", "a"], True),
        ({"any_order": ["a", "a"]}, ["a", "b"], False),
        ({"x": {"any_of": [1, None]}}, {"y": 2}, True),
    ],
)
def test_matches_pattern_supports_wildcards_and_alternatives(expected, value, is_match):
    assert matches_pattern(expected, value) == is_match
