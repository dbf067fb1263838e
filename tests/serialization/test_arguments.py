import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.serialization.arguments import parse_arguments, serialize_arguments
from callwright.serialization.json_codec import ArgumentParseError

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.text(), VALUES, max_size=4)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps('{"a": "x"}'),
        json.dumps(json.dumps('{"a": "x"}')),
        json.dumps('{"a": "x"}')[1:-1],
        "{'a': 'x'}",
        '{a: "x",}',
        "{“a”: “x”}",
        '\ufeff{"a": "x"}',
        '{"a": "x" // the letter\n}',
        '{/* one */ "a": "x"} # done',
        '{\\n  "a": "x"\\n}',
        '```json\n{"a": "x"}\n```',
        '<|constrain|>json<|message|>{"a": "x"}<|call|>',
        '{"a": "x"}\n</tool_call>',
        '{"a": "x"}}',
        '{{"a": "x"}}',
        '<think>{"a": "y"}</think>{"a": "x"}',
        '{}{"a": "x"}',
        '{"a": "x"}{}',
        '{"a": "x"}\n{"a":"x"}',
        '[{"a": "x"}]',
    ],
)
def test_parse_arguments_unambiguous_syntax_error_is_repaired(text):
    assert parse_arguments(text) == ({"a": "x"}, True)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", {}),
        (" null ", {}),
        ("None", {}),
        ("[]", {}),
        ('""', {}),
        ('{"a": "x\n\ty"}', {"a": "x\n\ty"}),
        ('{"a": "it\\\'s"}', {"a": "it's"}),
        ('{"a": "\\d+"}', {"a": "\\d+"}),
        ('{"a": 1\n"b": (1, 2)}', {"a": 1, "b": [1, 2]}),
        ("{'a': True, 'b': None, 'c': 'True, // }'}", {"a": True, "b": None, "c": "True, // }"}),
        ('{a: "\\ud83c\\udf55"}', {"a": "🍕"}),
        ('{"a": 1, "a": 1}', {"a": 1}),
    ],
)
def test_parse_arguments_repair_preserves_values(text, value):
    assert parse_arguments(text)[0] == value


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "a": 2}',
        '{"a": 1, "a": true}',
        '{"a": 1}{"b": 2}',
        '{"a": 1}{"a": ',
        '{"a": 1}, "b": 2}',
        '{"a": 1} or maybe 2',
        '{"a": "x"} no wait, y',
        'Here they are: {"a": "x"} Let me know if that\'s all.',
        'Don\'t use {"a": 1}',
        '<think>{"a": 1}</think>',
        '{"a": 1}</think>',
        '[THINK]{"a": 1}',
        '[{"a": 1}, {"a": 2}]',
        '{"a": , "b": 1}',
        '{"a": [1,,2]}',
        '{"a": ["x" "y"]}',
        '{"a": ["x", ...]}',
        '{"a": gold}',
        '{"a": 1,200}',
        '{"a": 00501}',
        '{"a": 2 + 3}',
        '{"a": 10 // 2\n}',
        '{"a": "say "hi" now"}',
        '{"a": "C:\\new\\dir"}',
        '{"a": NaN}',
        '{"a": -Infinity}',
        '{"a": 1e999}',
        '{"a": 1e-999}',
        '{"a": "\\ud83c"}',
        '{"a": "\ud83c"}',
        "```json\n",
        '"ada"',
        "a=12",
        "12",
    ],
)
def test_parse_arguments_ambiguous_text_raises(text):
    with pytest.raises(ArgumentParseError):
        parse_arguments(text)


@pytest.mark.parametrize(
    ("build_text", "limit"),
    [
        (lambda: '{"a": "' + "x" * 4_000_000 + '"}', "4,000,000 characters"),
        (lambda: '{"a":' * 65 + "1" + "}" * 65, "64 levels"),
        (lambda: '{"a":' + "[" * 1_000_000, "64 levels"),
        (lambda: '{"a": ' + "9" * 5000 + "}", "4,300 digits"),
    ],
)
def test_parse_arguments_over_limit_error_names_limit(build_text, limit):
    with pytest.raises(ArgumentParseError, match=limit):
        parse_arguments(build_text())


@pytest.mark.parametrize("key", ['"a"', "a"])
def test_parse_arguments_maximum_depth_is_accepted(key):
    assert parse_arguments(f"{{{key}:" * 64 + "1" + "}" * 64)[0]


def test_parse_arguments_long_numbers_keep_all_digits():
    text = '{"sum":12345678901234567.89,"rate":0.1,"id":123456789012345678901234567890,"é":"雪"}'
    value, repaired = parse_arguments(text)
    assert (value["sum"], type(value["rate"]), repaired) == (Decimal("12345678901234567.89"), float, False)
    assert serialize_arguments(value) == text


@given(OBJECTS)
def test_parse_arguments_json_and_python_literals_round_trip(value):
    assert parse_arguments(serialize_arguments(value)) == (value, False)
    assert parse_arguments(repr(value))[0] == value
    assert parse_arguments(json.dumps(value) + "<|call|>") == (value, True)


@given(OBJECTS)
def test_parse_arguments_truncated_object_raises(value):
    text = json.dumps(value)
    for end in range(1, len(text)):
        with pytest.raises(ArgumentParseError):
            parse_arguments(text[:end])
