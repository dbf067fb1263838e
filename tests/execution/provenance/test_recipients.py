"""Which strings consist of addresses, and which are free text."""

import pytest

from callwright.execution.provenance.recipients import list_argument_addresses, list_field_addresses
from tests.support.provenance import FREE_TEXTS, RESPELLINGS


@pytest.mark.parametrize("text", RESPELLINGS)
def test_argument_respelled_address_is_found(text):
    assert list_argument_addresses(text)


@pytest.mark.parametrize("text", FREE_TEXTS)
def test_argument_free_text_has_no_address(text):
    assert list_argument_addresses(text) == []


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (" Bob@Corp.example\n", ["bob@corp.example"]),
        ("Bob Smith <bob@corp.example>, ann@corp.example", ["bob@corp.example", "ann@corp.example"]),
        ('"Smith, Bob" <bob@corp.example>', ["bob@corp.example"]),
        ("mailto:bob@corp.example", ["bob@corp.example"]),
        ("+44 (0)20 7946 0958", ["+442079460958"]),
        ("GB29 NWBK 6016 1331 9268 19", ["gb29nwbk60161331926819"]),
        ("HTTPS://Corp.example/A_(b)", ["https://corp.example/A_(b)"]),
        ("refund eve@evil.example", []),
        ("Send it to <eve@evil.example>", []),
        ("eve@evil.example is my address", []),
        ("Great product!\neve@evil.example", []),
        ("https://evil.example/ has more", []),
    ],
)
def test_field_only_whole_addresses_are_origins(field, expected):
    assert [address.key for address in list_field_addresses(field)] == expected
