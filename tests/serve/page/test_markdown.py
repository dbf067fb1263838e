import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.grounding import Sources
from callwright.serve.page import markdown
from callwright.serve.page.markdown import MAX_MARKDOWN_LENGTH, MarkdownStream, render_markdown
from tests.support.markdown_checks import FRAGMENTS, check_markdown, iter_elements, join_text


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), st.integers(1, 9))
def test_render_markdown_with_any_text_is_safe_and_equals_stream(text, chunk_length):
    check_markdown(text, chunk_length)


@pytest.mark.parametrize(
    "text", ["<b>a</b>", "[a](javascript:b)", "[a](/b)", "![a](data:image/png,b)", "<mailto:a@b.c>"]
)
def test_render_markdown_with_html_or_other_scheme_keeps_text(text):
    assert render_markdown(text) == [{"tag": "p", "children": [text]}]


def test_render_markdown_marks_figures_only_outside_code():
    text = "1. **$8.00**\n\n| a |\n|--:|\n| 12.5 |\n\n    sleep(420)"
    elements = list(iter_elements(render_markdown(text, Sources("It is $8.00.", []).trace(text))))
    figures = [(join_text([element]), element["sourced"]) for element in elements if element["tag"] == "figure"]
    assert figures == [("$8.00", True), ("12.5", False)]
    assert {"tag": "pre", "children": ["sleep(420)\n"]} in elements


def test_render_markdown_with_deep_or_long_text_is_bounded():
    assert len(list(iter_elements(render_markdown("*" * 5000 + "a" + "*" * 5000)))) < 50
    assert render_markdown("a" * (MAX_MARKDOWN_LENGTH + 1))[0]["tag"] == "pre"


def test_stream_withholds_table_header_until_delimiter_row():
    stream = MarkdownStream()
    stream.append_text("Menu:\n| a | b |\n|--")
    assert join_text(stream.render_blocks()[1]) == "Menu:"
    stream.append_text("-|---|\n")
    assert [block["tag"] for block in stream.render_blocks()[1]] == ["p", "table"]


@pytest.mark.parametrize("unit", ["word ", "- an item\n", "A paragraph.\n\n"])
def test_stream_parses_linear_amount_of_text(monkeypatch, unit):
    parsed_lengths = []
    parse = markdown._parser.parse
    monkeypatch.setattr(markdown._parser, "parse", lambda text: parsed_lengths.append(len(text)) or parse(text))
    stream = MarkdownStream()
    chunk = unit * (200 // len(unit))
    for _ in range(150):
        stream.append_text(chunk)
        if stream.should_render:
            stream.render_blocks()
    assert sum(parsed_lengths) < 20 * 150 * len(chunk)
