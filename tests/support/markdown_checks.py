"""The invariants of the page's Markdown, for the property tests and the fuzz target."""

from callwright.grounding import Sources
from callwright.serve.page.markdown import MarkdownStream, render_markdown

FRAGMENTS = [
    *["\n", "\n\n", "\r\n", "\r", " ", "    ", "word", "- ", "1", ". ", "> ", "# ", "---", "===", "*", "**", "~~", "`"],
    *["```", "|", "| a | b |\n", "|--|:-:|\n", "[", "]", "![", "(", ")", "<", ">", "\\", "&#xFDD0;", "\ufdd07\ufdd1"],
    *["](https://a.example/7)", "](javascript:a)", "<https://a.example>", "<script>", "$19.99", "-5", "\x00", "\u2028"],
]
TEXT_TAGS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "code", "em", "strong", "s", "br", "hr"}
ALLOWED_TAGS = TEXT_TAGS | {"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td", "a", "figure"}


def iter_elements(nodes):
    for node in nodes:
        if isinstance(node, dict):
            yield node
            yield from iter_elements(node["children"])


def join_text(nodes):
    return "".join(node if isinstance(node, str) else join_text(node["children"]) for node in nodes)


def check_markdown(text, chunk_length):
    """Only known tags and http(s) links appear, no figure marker leaks, and a stream ends as the whole text does."""
    blocks = render_markdown(text, Sources("", []).trace(text))
    assert not set("\ufdd0\ufdd1\ufdd2") & set(join_text(blocks))
    for element in iter_elements(blocks):
        assert element["tag"] in ALLOWED_TAGS
        assert element.get("href", "http://").lower().startswith(("http://", "https://"))
    stream = MarkdownStream()
    streamed_blocks = []
    for start in range(0, len(text), chunk_length):
        stream.append_text(text[start : start + chunk_length])
        streamed_blocks += stream.render_blocks()[0]
    assert streamed_blocks + stream.render_blocks(is_final=True)[0] == render_markdown(text), text
