"""Fuzz the coach's reader of drafted calls: it never raises, and what it reads is the same when written out again."""

import sys

import atheris

with atheris.instrument_imports(include=["callwright"]):
    from callwright.models.coaching.proposals import read_proposals

OPENING = '<tool_call>[{"name": "f", "arguments": {'
PIECES = ['"a": ', '"b": "x"', ", ", "}}", "}}]", ', {"name": "g", "arguments": {', "[1]", "null", "\\u0144", "ń"]


def check(data: bytes) -> None:
    pieces = [chr(byte) if byte < 128 else PIECES[byte % len(PIECES)] for byte in data]
    logprobs = [{"token": piece, "logprob": -1.0, "top_logprobs": []} for piece in pieces]
    if proposals := read_proposals(OPENING, "".join(pieces), logprobs):
        again = read_proposals("", f"[{', '.join(each.text for each in proposals)}]", []) or []
        assert [each.text for each in again] == [each.text for each in proposals]


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
