"""Converts an answer's Markdown to a JSON tree, from which the page builds elements without parsing any HTML.

A node is a string, or a dict with `tag`, `children` and that tag's own fields.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, override

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ...grounding import Figure

type Node = str | dict[str, Any]

MAX_MARKDOWN_LENGTH = 200_000  # a longer answer is plain text
_MAX_EAGER_TAIL_LENGTH = 2000
_TAIL_GROWTH_DIVISOR = 16
# Inline tokens have no source offsets, so a figure is wrapped in Unicode noncharacters before it is parsed.
_FIGURE_PATTERN = re.compile("\ufdd0(\\d+)\ufdd1([^\ufdd2]*)\ufdd2?")
_MARKER_PATTERN = re.compile("\ufdd0\\d*\ufdd1?|\ufdd2")
_REPLACEMENT_BY_MARKER = dict.fromkeys(map(ord, "\ufdd0\ufdd1\ufdd2"), "\ufffd")
_LINE_END_PATTERN = re.compile(r"\r\n?|\n")
_TABLE_START_PATTERN = re.compile(r"(?:^ {0,3}\|.*\n?){1,2}\Z", re.MULTILINE)


class _Parser(MarkdownIt):
    @override
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://"))


# A reference link would make one block depend on another, and could repeat a long URL without limit.
_parser = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")


def render_markdown(text: str, figures: Sequence[Figure] = ()) -> list[Node]:
    """Return the blocks of `text`. Each of `figures` that is outside code becomes a `figure` node."""
    if len(text) > MAX_MARKDOWN_LENGTH:
        return [{"tag": "pre", "children": [text]}]
    return _build_nodes(_parser.parse(_mark_figures(text, figures)), figures)


class MarkdownStream:
    """Renders a growing text in time that is linear in its length, by parsing only the blocks that can still change."""

    def __init__(self) -> None:
        self._tail = ""
        self._new_pieces: list[str] = []
        self._new_length = 0

    def append_text(self, text: str) -> None:
        self._new_pieces.append(text)
        self._new_length += len(text)

    @property
    def should_render(self) -> bool:
        """Whether there is new text. A long block waits until it has grown by a fixed fraction."""
        if len(self._tail) > _MAX_EAGER_TAIL_LENGTH:
            return self._new_length > len(self._tail) // _TAIL_GROWTH_DIVISOR
        return self._new_length > 0

    def render_blocks(self, *, is_final: bool = False) -> tuple[list[Node], list[Node]]:
        """Return the blocks that were completed since the last call, and the open blocks that follow them."""
        text = self._tail + "".join(self._new_pieces).translate(_REPLACEMENT_BY_MARKER)
        self._new_pieces.clear()
        self._new_length = 0
        if is_final:
            self._tail = ""
            return render_markdown(text), []
        tokens = _parser.parse(text)
        starts = [(index, token.map[0]) for index, token in enumerate(tokens) if token.level == 0 and token.map]
        # The last block may yet join the one before it, as "1" becomes the list item "1. a".
        token_index, line_index = starts[-2] if len(starts) > 2 else (0, 0)
        line_offsets = [0, *(match.end() for match in _LINE_END_PATTERN.finditer(text))]
        self._tail = text[line_offsets[line_index] :]
        open_tokens = tokens[token_index:]
        if tokens and tokens[-1].type == "paragraph_close" and _TABLE_START_PATTERN.search(self._tail):
            open_tokens = _parser.parse(_TABLE_START_PATTERN.sub("", self._tail))  # wait for the delimiter row
        return _build_nodes(tokens[:token_index], ()), _build_nodes(open_tokens, ())


def _mark_figures(text: str, figures: Sequence[Figure]) -> str:
    text = text.translate(_REPLACEMENT_BY_MARKER)
    pieces = []
    offset = 0
    for index, figure in enumerate(figures):
        if figure.start >= offset:
            pieces.append(f"{text[offset : figure.start]}\ufdd0{index}\ufdd1{text[figure.start : figure.end]}\ufdd2")
            offset = figure.end
    return "".join(pieces) + text[offset:]


def _build_nodes(tokens: Sequence[Token], figures: Sequence[Figure]) -> list[Node]:
    stack: list[list[Node]] = [[]]
    for token in tokens:
        if token.hidden:  # the paragraph of an item in a tight list
            continue
        if token.nesting == 1:
            element = _create_element(token)
            if len(stack) < _parser.options.maxNesting:  # the parser does not limit the depth of emphasis
                stack[-1].append(element)
                stack.append(element["children"])
            else:
                stack.append(stack[-1])
        elif token.nesting == -1:
            stack.pop()
        else:
            stack[-1].extend(_iter_leaf_nodes(token, figures))
    return stack[0]


def _create_element(token: Token) -> dict[str, Any]:
    element: dict[str, Any] = {"tag": token.tag, "children": []}
    for name, value in token.attrs.items():
        if name in ("href", "start"):
            element[name] = value
        elif name == "style":
            element["align"] = str(value).removeprefix("text-align:")
    return element


def _iter_leaf_nodes(token: Token, figures: Sequence[Figure]) -> Iterator[Node]:
    match token.type:
        case "inline":
            yield from _build_nodes(token.children or (), figures)
        case "image":  # never loaded: its URL could carry the conversation to another host
            yield {"tag": "a", "href": token.attrs["src"], "children": _build_nodes(token.children or (), figures)}
        case "fence" | "code_block":
            yield {"tag": "pre", "children": [_MARKER_PATTERN.sub("", token.content)]}
        case "code_inline":
            yield {"tag": "code", "children": [_MARKER_PATTERN.sub("", token.content)]}
        case "softbreak" | "hardbreak" | "hr":
            yield {"tag": token.tag, "children": []}
        case _:
            yield from filter(None, _iter_text_nodes(token.content, figures))


def _iter_text_nodes(text: str, figures: Sequence[Figure]) -> Iterator[Node]:
    offset = 0
    for match in _FIGURE_PATTERN.finditer(text):
        yield _MARKER_PATTERN.sub("", text[offset : match.start()])
        figure = figures[int(match[1])]
        yield {
            "tag": "figure",
            "children": [match[2]],
            "sourced": figure.sourced,
            "call_id": figure.call_id,
            "derivation": figure.derivation,
        }
        offset = match.end()
    yield _MARKER_PATTERN.sub("", text[offset:])
