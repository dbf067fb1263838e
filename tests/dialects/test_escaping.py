import pytest

from callwright.dialects import contains_markers, neutralise
from callwright.messages import Message


@pytest.mark.parametrize(
    "text", ["plain", "<p><s>a</s> [1] <result>x</result></p>", "f <|> g <| x |> y", '{"a": [1], "b": "<T>"}']
)
def test_neutralise_ordinary_text_returns_same_object(text):
    assert neutralise(text) is text


def test_neutralise_marker_replaces_first_character():
    text = '<|\\"|> <|eot_id|> [INST] </tool_response> <｜User｜> <|reserved_special_token_9|>'
    assert neutralise(text) == text.replace("<", "‹").replace("[", "⟦")


@pytest.mark.parametrize(("text", "expected"), [("a < b [1]", False), ("a <|im_end|>", True), ("<|unknown|>", True)])
def test_contains_markers_agrees_with_neutralise(text, expected):
    assert contains_markers(Message("user", text)) is expected
