import ast

from hypothesis import given
from hypothesis import strategies as st

from callwright.toolkit.interpreter.last_value import capture_last_value

CODE_FRAGMENTS = [
    "x",
    "é",
    "1",
    " = ",
    ";",
    "\n",
    "\r\n",
    "\f",
    "(",
    ")",
    "'",
    '"""',
    "#",
    " ",
    "if x:",
    "\\",
    ",",
    "*",
    "\0",
]


@given(st.lists(st.sampled_from(CODE_FRAGMENTS), max_size=8).map("".join))
def test_capture_last_value_preserves_other_statements(code):
    rewritten, name = capture_last_value(code)
    if name == "_":
        before = ast.parse(code.replace("\r\n", "\n")).body
        after = ast.parse(rewritten).body
        assert [ast.dump(node) for node in (*before[:-1], before[-1].value)] == [
            ast.dump(node) for node in (*after[:-1], after[-1].value)
        ]
    else:
        assert rewritten == code.replace("\r\n", "\n")
