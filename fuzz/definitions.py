"""Fuzz the docstring and pattern parsers: neither raises, and prose after the last section is kept."""

import sys

import atheris

with atheris.instrument_imports(include=["callwright"]):
    from callwright.tools.docstring import parse_docstring
    from callwright.tools.patterns import translate_pattern

# Coverage cannot see inside a regular expression, so high bytes stand for the tokens that it matches.
TOKENS = ("\nArgs:\n", "\nReturns:\n", "\nParameters\n---\n", "\n:param a: ", "\n@param a: ", "    a: ", r"\w", "{1,2}")


def check_input(data: bytes) -> None:
    text = "".join(chr(byte) if byte < 128 else TOKENS[byte % len(TOKENS)] for byte in data)
    description, _ = parse_docstring(f"{text}\n\nLast paragraph.", ("a",))
    assert description.endswith("Last paragraph.")
    translate_pattern(text)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
