"""CPU time of parsing replies, from 16 KB to 1.6 MB: python benchmarks/dialects.py [CASE ...]"""

import contextlib
import json
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial

from callwright.dialects import Scanner, neutralise
from callwright.dialects.echo_detection import contains_call
from callwright.messages import ToolSpec
from callwright.serialization.arguments import parse_arguments
from callwright.serialization.json_codec import ArgumentParseError

TOOLS = {"note": ToolSpec("note", "", {"properties": {"body": {"type": "string"}}})}
CALL_PREFIX = '<tool_call>{"name": "note", "arguments": {"body": '
CALL = CALL_PREFIX + '"x"}}</tool_call>'
WORDS = "Some words, and more. "

# Each case is a prefix, a unit that repeats, and a suffix.
REPLIES = {
    "prose": ("", WORDS, ""),
    "reasoning": ("<think>", WORDS, "</think>Done."),
    "long string": (CALL_PREFIX + '"', WORDS + "\\n", '"}}</tool_call>'),
    "long list": (CALL_PREFIX + "[", "12345, ", "1]}}</tool_call>"),
    "long XML value": ("<function=note><parameter=body>", WORDS + "</parameter> ", "</parameter></function>"),
    "Python list": ("[", 'note(body="x"), ', "]"),
    "many calls": ("", CALL + "\n", ""),
    "broken calls": ("", CALL_PREFIX + "}</tool_call>", ""),
    "unclosed string": (CALL_PREFIX + '"', "</tool_call>", ""),
    "openers": ("", "<tool_call>", ""),
    "mentions": ("", "a <tool_call> tag ", ""),
    "headers": ("", "<tool_call>note", ""),
    "unknown markers": ("", "<acme_call>`<acme_call>note`", ""),
    "open elements": ("", "<a>„<tool_call>", ""),
    "half markers": ("", "<tool_cal", ""),
    "brackets": (CALL_PREFIX, "[", ""),
    "spaces": ("<tool_call>", " ", ""),
    "quotes": ("", "`\"'~<think>", ""),
    "stray </think>": ("", "note(#</think>", "\n) x"),
}
ARGUMENTS = {
    "valid arguments": ('{"body": [', '{"a": 1.5}, ', "1]}"),
    "relaxed arguments": ("{body: [", "{'a': 1.5}, ", "]}"),
    "repeated objects": ("", '{"a": 1}', ""),
}
RESULTS = {
    "echo check": ("", json.dumps(CALL), ""),
    "echo check, nested": ("", "note(body=[", ""),
}


def scan_text(text: str, chunk_size: int) -> None:
    scanner = Scanner(TOOLS)
    for start in range(0, len(text), chunk_size):
        scanner.feed(text[start : start + chunk_size])
    scanner.close()


def try_parse_arguments(text: str) -> None:
    with contextlib.suppress(ArgumentParseError):
        parse_arguments(text)


def check_untrusted_text(text: str) -> None:
    contains_call("note", {"body": "other"}, text, TOOLS)
    neutralise(text)


def measure_seconds(function: Callable[[], object], number: int = 1, repeat: int = 1) -> float:
    return min(timeit.repeat(function, timer=time.process_time, number=number, repeat=repeat)) / number


def build_text(case: tuple[str, str, str], size: int) -> str:
    prefix, unit, suffix = case
    return prefix + unit * (size // len(unit)) + suffix


def report_scaling(label: str, function: Callable[[str], None], case: tuple[str, str, str]) -> None:
    small_seconds = measure_seconds(partial(function, build_text(case, 16_000)), repeat=5)
    large_seconds = measure_seconds(partial(function, build_text(case, 1_600_000)))
    ratio = large_seconds / small_seconds
    print(f"{label:32}{small_seconds * 1e3:10.2f}{large_seconds * 1e3:10.0f}{ratio:8.0f}", flush=True)


def main(selected_names: list[str]) -> None:
    scanner = Scanner(TOOLS)
    scanner.feed("Hello")
    print(f"Scanner(): {measure_seconds(lambda: Scanner(TOOLS), 20_000, 3) * 1e6:.2f} µs")
    print(f"feed of a prose delta: {measure_seconds(lambda: scanner.feed(' word'), 20_000, 3) * 1e6:.2f} µs")
    print(f"{'ms at':32}{'16 KB':>10}{'1.6 MB':>10}{'ratio':>8}   (100 is linear)")
    runs = [(name, "", try_parse_arguments, case) for name, case in ARGUMENTS.items()]
    runs += [(name, "", check_untrusted_text, case) for name, case in RESULTS.items()]
    for name, case in REPLIES.items():
        runs.append((name, ", whole", partial(scan_text, chunk_size=sys.maxsize), case))
        runs.append((name, ", by 4", partial(scan_text, chunk_size=4), case))
    for name, variant, function, case in runs:
        if name in selected_names or not selected_names:
            report_scaling(name + variant, function, case)


if __name__ == "__main__":
    main(sys.argv[1:])
