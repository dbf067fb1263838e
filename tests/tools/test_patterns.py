import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.errors import ConfigError
from callwright.tools.patterns import translate_pattern
from callwright.tools.schema import ArgumentValidationError
from tests.support.tools import INTEGER, coerce_argument, define_tool


@pytest.mark.parametrize(
    ("pattern", "match", "mismatch"),
    [
        (r"^[\w-.]+$", "build-1.2", "a/b"),
        (r"^[+-\d]+$", "+1-", ","),
        (r"^[^\s-_]$", "a", "-"),
        (r"^{\w+}$", "{name}", "name"),
        (r"^a{,2}$", "a{,2}", "aa"),
        (r"^a{1,2}$", "aa", "a{1,2}"),
        (r"^\<\w\>$", "<a>", "a"),
        (r"^\é\_\y\/$", "é_y/", "e_y/"),
        (r"\A\d+\Z", "12", "12a"),
        (r"^\p{Lu}[\u00e0-\u00ff]$", "Aé", "aé"),
    ],
)
def test_pattern_without_unicode_flag_is_enforced(pattern, match, mismatch):
    schema = {"type": "string", "pattern": pattern}
    assert coerce_argument(schema, match) == {"x": match}
    with pytest.raises(ArgumentValidationError):
        coerce_argument(schema, mismatch)


def test_pattern_for_property_names_is_enforced_and_published_unchanged():
    schema = {"propertyNames": {"pattern": r"^[\w-.]+$"}, "patternProperties": {r"^[\w-.]+$": INTEGER}}
    assert define_tool({"properties": {"x": schema}}).spec.parameters["properties"]["x"] == schema
    assert coerce_argument(schema, {"a.b": 1}) == {"x": {"a.b": 1}}
    for value in ({"a.b": []}, {"a b": 1}):
        with pytest.raises(ArgumentValidationError):
            coerce_argument(schema, value)


@pytest.mark.parametrize("pattern", ["(", "[a", "[z-a]", "a\\"])
def test_pattern_invalid_in_ecmascript_raises_config_error(pattern):
    with pytest.raises(ConfigError, match="pattern"):
        coerce_argument({"pattern": pattern}, "a")


@given(st.text(r"\[]{}^-,1awd<", max_size=12))
def test_translate_pattern_is_idempotent(pattern):
    translated = translate_pattern(pattern)
    assert translate_pattern(translated) == translated
