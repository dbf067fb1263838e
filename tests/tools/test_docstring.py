import json
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright import Context, tool
from callwright.tools.docstring import parse_docstring


@pytest.mark.parametrize(
    ("section", "other_text"),
    [
        ("Args:\n    a: The id.", "Note:\n    Only drafts."),
        ("Args:\n    a (int): The\n        id.\n\nReturns:\n    Nothing.", "Only drafts."),
        ("Args:\n    a: The id.", "Raises:\n    ToolError: Unless a draft."),
        ("Args:\n    a: The id.", "Keyword Args:\n    b: Only drafts."),
        ("Parameters\n----------\na, b : int\n    The id.", "Notes\n-----\nOnly drafts."),
        ("Parameters\n----------\na : int\n    The id.\n\nReturns\n-------\nstr", "Only drafts."),
        (":param a: The id.\n:type a: int\n:rtype: str", "Only drafts.\n\n.. warning:: Final."),
        ("@param a: The id.", "@note: Only drafts."),
    ],
)
def test_parse_docstring_text_outside_parameter_sections_is_kept(section, other_text):
    for first, second in ((section, other_text), (other_text, section)):
        description, parameters = parse_docstring(f"Delete.\n\n{first}\n\n{second}", ("a", "b"))
        assert description == f"Delete.\n\n{other_text}"
        assert parameters["a"] == "The id."


@pytest.mark.parametrize(
    ("docstring", "expected"),
    [
        ("Args:\n    a: The id.\n    b - only drafts", "only drafts"),
        ("Args:\n    misspelled: Only drafts.", "Only drafts."),
        ("Parameters\n----------\na : {'fast', 'slow'}\n    The mode.", "'slow'"),
    ],
)
def test_parse_docstring_irregular_entry_is_not_dropped(docstring, expected):
    assert expected in repr(parse_docstring(docstring, ("a", "b")))


def test_tool_docstring_and_annotation_descriptions_are_joined():
    class Archive:
        """An archive."""

        def __call__(self, ctx: Context, year: Annotated[int, "Four digits."]):
            """Search it.

            Args:
                ctx: The session.
                year: From 1990.
            """

    spec = tool(Archive()).spec
    assert spec.description == "An archive.\n\nSearch it."
    assert spec.parameters["properties"]["year"]["description"] == "Four digits. From 1990."
    assert "session" not in json.dumps(spec.parameters)


LINES = [
    "",
    "Args:",
    "Note:",
    "    a: {}",
    "    {}",
    "{}",
    "Parameters\n---",
    "Notes\n---",
    ":param a: {}",
    ":note: {}",
]


@given(st.lists(st.sampled_from(LINES), max_size=8))
def test_parse_docstring_any_layout_keeps_the_last_paragraph(lines):
    docstring = "\n".join(line.format("text") for line in lines) + "\n\nOnly drafts."
    assert parse_docstring(docstring, ("a",))[0].endswith("Only drafts.")
