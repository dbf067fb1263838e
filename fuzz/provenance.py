"""Fuzz the provenance check: it never raises, its reason is bounded, and an untrusted result is no origin."""

import sys

import atheris

with atheris.instrument_imports(include=["callwright"]):
    from tests.support.provenance import FREE_TEXTS, RESPELLINGS, check_value, create_result

# Coverage cannot see inside a regular expression, so high bytes stand for the texts that it looks for.
FRAGMENTS = [*'@.:/+ ,<>[]{}"\\\u200b', "1e999", "0032", *RESPELLINGS[::2], *FREE_TEXTS]
MAX_REASON_LENGTH = 1400


def check_input(data: bytes) -> None:
    text = "".join(chr(byte) if byte < 128 else FRAGMENTS[byte % len(FRAGMENTS)] for byte in data)
    result, _, value = text.rpartition("\0")
    baseline = create_result("", "none")
    is_held = bool(check_value(value, baseline, effect="write"))
    for trust in "none", "model", "fields", "all":
        messages = baseline + create_result(text, trust, arguments={"query": result})
        reason = check_value(value, messages, effect="write")
        assert len(reason) <= MAX_REASON_LENGTH, text
        assert reason.isprintable(), text
        assert trust in ("fields", "all") or bool(reason) == is_held, text


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
