"""Fuzz the chat page's Markdown: it never raises, its tree is safe, and a stream ends as the whole text does."""

import sys

import atheris

with atheris.instrument_imports(include=["callwright", "markdown_it"]):
    from tests.support.markdown_checks import FRAGMENTS, check_markdown


def check_input(data: bytes) -> None:
    text = "".join(chr(byte) if byte < 128 else FRAGMENTS[byte % len(FRAGMENTS)] for byte in data)
    check_markdown(text, 1 + len(data) % 7)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
