"""Fuzz the figure reader: it never raises, and a stream shows exactly what the whole answer allows."""

import sys

import atheris

with atheris.instrument_imports(include=["callwright"]):
    from callwright.grounding import Sources, StreamFilter
    from callwright.messages import Call, Message

# Coverage cannot see inside a regular expression, so high bytes stand for the words that it looks for.
WORDS = (
    " million| mil| millones| tys.| March| may| be| de | to | and | or |two| hundred|twenty|zweihundert|"
    "tausend| dollars| cents| zł|€| pm| p.m.| points| below|about |over |the balance is |in |at |per |id |"
    "step |half a |2026|000|4,250.50|4 250|15|600 123|{,}|×10|^|⁻|⁸|°|, |. |th|"
    '```|json|https://|www.|$19.99|$5.00|$24.99|$39.98|"price": |card_1656644| ending in |1 2 33 4 5 6 7 8 '
)
FRAGMENTS = WORDS.split("|")


def check_input(data: bytes) -> None:
    text = "".join(chr(byte) if byte < 128 else FRAGMENTS[byte % len(FRAGMENTS)] for byte in data)
    result, _, answer = text.rpartition("\0")
    messages = [
        Message("user", "4250.5, 15%, 2 and -7, $19.99 and $5.00"),
        Message("assistant", calls=[Call("c", "tool", '{"x": 1}')]),
        Message("tool", result, call_id="c", status="ok"),
    ]
    sources = Sources("", messages)
    sources.missing([answer, result])
    unsourced_offsets = [figure.start for figure in sources.trace(answer) if not figure.sourced]
    for size in 1, 3:
        stream_filter = StreamFilter(sources)
        chunks = [answer[start : start + size] for start in range(0, len(answer), size)]
        emitted = "".join(map(stream_filter.feed, chunks)) + stream_filter.close()
        expected = answer[: min(unsourced_offsets, default=None)]
        assert (emitted, stream_filter.blocked) == (expected, bool(unsourced_offsets)), answer


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
