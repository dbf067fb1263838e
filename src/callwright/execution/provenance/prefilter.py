"""A quick test that spares most calls the address parser, and the time that importing it takes."""

import re

# Each branch starts with a literal, which lets `re` skip to the positions that may match.
_ADDRESS_HINT = re.compile(
    r"@|\+|%|\\|&#|/\s*+/|dot|iban|https?:|\.(?:[a-z]|\d+\.\d|(?<=[\s\[({]\.))"
    r"|0[\W_]*+0[\W_]*+[1-9](?:[\W_]*+\d){8}"
)
_EIGHT_DIGITS = re.compile(r"[0-9](?:[^0-9]{0,40}+[0-9]){7}")
_IBAN_START = re.compile(r"(?<![a-z\d])[a-z][\W_]*+[a-z][\W_]*+\d[\W_]*+\d")


def may_contain_address(text: str) -> bool:
    """Return False only if `text`, or the JSON value that it encodes, holds no address in any spelling."""
    if not text.isascii():
        return True
    text = text.lower()
    return bool(_ADDRESS_HINT.search(text) or (_EIGHT_DIGITS.search(text) and _IBAN_START.search(text)))
