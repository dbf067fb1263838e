"""Tools and helpers that the dialect tests share."""

from typing import NamedTuple

from callwright.dialects import Prose, Scanner, TextCall
from callwright.messages import ToolSpec

STRING = {"type": "string"}
INTEGER = {"type": "integer"}


def create_spec(name, **properties):
    return ToolSpec(name, f"The {name} tool.", {"type": "object", "properties": properties})


TOOLS = {
    spec.name: spec
    for spec in (
        create_spec("get_orders", user=STRING),
        create_spec("get_time"),
        create_spec("get-stock", **{"from": STRING}),
        create_spec("order", user=STRING, products={"type": "array", "items": STRING}),
        create_spec(
            "note",
            body=STRING,
            count=INTEGER,
            pinned={"type": "boolean", "default": False},
            label={"anyOf": [STRING, {"type": "null"}]},
            data={"type": "object"},
        ),
        create_spec("brave_search", query=STRING),
        create_spec("code_interpreter", code=STRING),
    )
}


class ScanResult(NamedTuple):
    calls: list[TextCall]
    text: str
    reasoning: str
    streamed_prose: str


def scan_text(text, chunk_size=None, *, cut_off=False, **options):
    scanner = Scanner(TOOLS, **options)
    chunk_size = chunk_size or len(text) or 1
    segments = []
    for start in range(0, len(text), chunk_size):
        segments += scanner.feed(text[start : start + chunk_size])
    assert not any(isinstance(segment, TextCall) for segment in segments)
    segments += scanner.close(cut_off)
    calls = [segment for segment in segments if isinstance(segment, TextCall)]
    streamed_prose = "".join(segment.text for segment in segments if isinstance(segment, Prose))
    return ScanResult(calls, scanner.text, scanner.reasoning, streamed_prose)


def scan_all_splits(text, **options):
    """Scan `text` whole and in small chunks, and assert that the results are equal."""
    result = scan_text(text, **options)
    assert scan_text(text, 1, **options) == scan_text(text, 7, **options) == result
    return result


def get_valid_calls(calls):
    return [(call.name, call.arguments) for call in calls if not call.error_message]
