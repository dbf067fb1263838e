"""Fuzz the reply scanner, the echo check and `neutralise`: none raises, and the chunk size never matters."""

import sys

import atheris

with atheris.instrument_imports(include=["callwright"]):
    # Import the lazily loaded modules here, so that they are instrumented.
    import callwright.dialects.call_parser
    import callwright.dialects.quote_tracker
    import callwright.dialects.unread_markup  # noqa: F401
    from callwright.dialects import PastCall, Prose, Scanner, TextCall, get_dialect, list_dialect_names, neutralise
    from callwright.dialects.echo_detection import contains_call
    from callwright.dialects.registry import REGISTRY
    from callwright.messages import ToolSpec
    from callwright.serialization.arguments import serialize_arguments

TOOLS = {"f": ToolSpec("f", "", {"properties": {"a": {"type": "string"}, "b": {"type": "array"}}})}
MARKERS = REGISTRY.markers.all
# Coverage cannot see inside a regular expression, so high bytes stand for whole calls and their parts.
FRAGMENTS = (
    *(get_dialect(name).write([PastCall("f", {"a": "x", "b": [1]})]) for name in list_dialect_names()),
    *sorted(REGISTRY.markers.openers),
    *("</tool_call>", "</function>", "<parameter=a>", "</parameter>", "<arg_key>a</arg_key><arg_value>"),
    *("</arg_value>", "[ARGS]", '<|"|>', "<think>", "</think>", "<|eot_id|>", "<|end|>", "<tool_response>"),
    *("<|message|>", "final", "analysis", "assistantfinal", "assistant", " to=functions.f", "call:", ".call("),
    *('{"name": "f", "arguments": ', '{"a": "x"}', '"function": ', "f(a=", "print(", "```", "```json\n"),
    *(
        "```tool_code\n",
        "<page>",
        "<acme_call>",
        "Done. ",
        " and so on" * 17,
        " " * 170,
        "\n\n",
        "“",
        "\\ud83c",
        "&lt;",
    ),
)


def scan_text(text: str, chunk_size: int, cut_off: bool) -> tuple[list[TextCall], str, str, str]:
    scanner = Scanner(TOOLS)
    chunks = (text[start : start + chunk_size] for start in range(0, len(text), chunk_size))
    segments = [segment for chunk in chunks for segment in scanner.feed(chunk)]
    segments += scanner.close(cut_off)
    calls = [segment for segment in segments if isinstance(segment, TextCall)]
    streamed_prose = "".join(segment.text for segment in segments if isinstance(segment, Prose))
    return calls, scanner.text, scanner.reasoning, streamed_prose


def check_input(data: bytes) -> None:
    offset = data[0] if data else 0  # there are more fragments than high bytes
    text = "".join(chr(byte) if byte < 128 else FRAGMENTS[(byte + offset) % len(FRAGMENTS)] for byte in data)
    cut_off = len(data) % 4 == 0
    expected = scan_text(text, len(text) + 1, cut_off)
    assert scan_text(text, 1 + len(text) // 100, cut_off) == expected, text
    for call in expected[0]:
        serialize_arguments([call.arguments, call.error_message])
    contains_call("f", {"a": "y"}, text, TOOLS)
    _, marker = MARKERS.find_token(neutralise(text), 0, is_complete=True)
    assert not marker


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
