"""Fuzz the argument parser: it raises ArgumentParseError or returns valid JSON, and never changes valid JSON."""

import json
import sys

import atheris

with atheris.instrument_imports(include=["callwright"]):
    from callwright.serialization.arguments import parse_arguments, serialize_arguments
    from callwright.serialization.json_codec import ArgumentParseError
    from callwright.serialization.lenient_json import repair_arguments

# Coverage cannot see inside a regular expression, so high bytes stand for the fragments that it looks for.
FRAGMENTS = (
    *('{"a": ', '"b": ', '"x"', "{}", "true", "None", "NaN", "1e999", "0.12345678901234567890", "-0", "1e-5"),
    *("```json\n", "```", "<|call|>", '<|"|>', "<escape>", "'''", '"""', "“", "”", "//", "/*", "*/", "\ufeff"),
    *("\\ud83c", "\\udf55", "\ud83c", "\\u0041", "\\x41", "\\U0001f355", '\\"'),
    *("[" * 30, "]" * 30, "Here: ", "<think>", "</think>", " no "),
)


def check_input(data: bytes) -> None:
    text = "".join(chr(byte) if byte < 128 else FRAGMENTS[byte % len(FRAGMENTS)] for byte in data)
    try:
        value, repaired = parse_arguments(text)
    except ArgumentParseError as error:
        str(error).encode()
        return
    serialized = serialize_arguments(value)
    assert isinstance(json.loads(serialized), dict)
    assert parse_arguments(serialized) == (value, False)
    if not repaired:
        assert repair_arguments(text) == value  # the lenient parser agrees with the C decoder


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
