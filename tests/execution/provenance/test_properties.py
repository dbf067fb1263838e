"""Properties of the address parser, over generated spellings."""

import json

from hypothesis import given
from hypothesis import strategies as st

from callwright.execution.provenance.addresses import find_addresses
from callwright.execution.provenance.prefilter import may_contain_address
from callwright.messages import Message
from tests.support.provenance import (
    EMAIL,
    FREE_TEXTS,
    IBAN,
    PHONE,
    RESPELLINGS,
    REVIEW,
    URL,
    check_value,
    create_result,
)

FRAGMENTS = [*'@.:/+-_ \n,;<>()[]"\\09aZ\u200b', "00", "DE89", "3704 0044 ", "600123", "com", "www", "https", "iban"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS + RESPELLINGS + FREE_TEXTS) | st.text(max_size=3), max_size=12).map("".join)


@st.composite
def respell_address(draw):
    """Re-case an address, widen its characters, and insert whitespace and invisible characters."""
    text = ""
    for character in draw(st.sampled_from([EMAIL, URL, IBAN, PHONE, "0048600123456"])):
        text += draw(st.sampled_from([character, character.swapcase(), chr(ord(character) + 0xFEE0)]))
        text += draw(st.sampled_from(["", "", "", " ", "\n", "\t", "\u00a0", "\u200b", "\u00ad"]))
    return text


@given(respell_address())
def test_respelled_address_is_always_held(text):
    assert check_value(text, create_result({"review": REVIEW}))


@given(TEXTS)
def test_prefilter_accepts_every_text_with_an_address(text):
    for address in find_addresses(text):
        assert text[address.start : address.end] == address.text
        assert may_contain_address(text)
        assert may_contain_address(json.dumps({"to": text}, ensure_ascii=False))


@given(TEXTS, TEXTS)
def test_untrusted_result_never_releases_a_write(value, result):
    messages = [Message("user", "Go."), *create_result("", "none")]
    is_held = bool(check_value(value, messages, effect="write"))
    assert bool(check_value(value, messages + create_result([result, value], "none"), effect="write")) == is_held
