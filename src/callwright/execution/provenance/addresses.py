"""Find e-mail addresses, URLs, IBANs and international phone numbers in text, and give each a canonical key."""

import re
import string
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal, NamedTuple

from .domains import COUNTRY_CODES, is_host_name

# A "host" is a URL with no scheme and no path.
type AddressKind = Literal["email", "url", "host", "iban", "phone"]

_MIN_IBAN_LENGTH = 15
MAX_IBAN_LENGTH = 34
_MIN_IBAN_DIGITS = 8
_COMPLETE_PHONE_LENGTHS = range(10, 16)  # digits; fewer are more likely the start of a longer number
_ASCII_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)  # str.lower maps the Kelvin sign to k

# An address includes any other non-ASCII character, so that a look-alike cannot end it early.
_PROSE = r"\s\u2013\u2014\u2018-\u201f\u2026«»\u3001-\u9fff\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
_LABEL = rf"[^{_PROSE}\x00-,./:-@\[-^`{{-\x7f]"
_LOCAL_PART = rf"[^{_PROSE}\x00-\x1f\"(),:;<>@\[\\\]]"
_URL_TAIL = rf"(?:[^{_PROSE}\"<>,;\]]|[,;\]](?![\s(]|\w{{1,30}}://))"
_HOST = rf"(?:{_LABEL}++\.)+{_LABEL}++"
_SEPARATOR = r"(?:[^\S\n]|[-./_\u2010-\u2015])"
_LETTER = r"[^\W\d_]"
_ADDRESS = re.compile(
    rf"""
    (?P<url>(?<![a-z\d])(?:[a-z][a-z\d+]{{1,30}}:[/\\]{{2}}|https?:(?=\S)|(?<![:/\\])[/\\]{{2}}(?={_HOST}))
        {_URL_TAIL}++)
    |(?P<email>(?:"[^"\n]{{1,64}}"|(?<!{_LOCAL_PART}){_LOCAL_PART}++)(?:@{_LOCAL_PART}{{1,64}}(?=@))?@
        (?:{_HOST}|\[[\w.:]{{3,50}}\]|(?!v\d)(?={_LETTER}){_LABEL}++))
    |(?P<phone>(?<![^\W\u3001-\u9fff])(?:\+[ (]{{0,3}}\d(?:(?:{_SEPARATOR}|[()]){{0,3}}\d){{6,}}+
        |(?<![-.,/])00[1-9](?:(?:{_SEPARATOR}|[()]){{0,3}}\d){{8,14}}(?![\w-])))
    |(?P<iban>(?:(?<![^\W_\u3001-\u9fff])|(?<=iban)){_LETTER}{{2}}[ -]?\d\d
        (?:{_SEPARATOR}{{0,3}}{_LETTER}{{4}}(?={_SEPARATOR}))?
        (?:(?:{_SEPARATOR}{{1,3}}(?![a-z]{{2}}\d\d))?[a-z]{{0,30}}\d[a-z\d]{{0,40}}+){{1,30}}+)
    |(?P<host>(?<!{_LABEL})(?<![@/\\])(?<!{_LABEL}\.){_HOST})(?P<port>:\d{{1,5}})?(?P<path>\.?[/?\#\\]{_URL_TAIL}*+)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_URL_PARTS = re.compile(
    r"(?:(?P<scheme>[a-z][a-z\d+]*)://)?(?P<authority>[^/?#\\]*)(?P<rest>.*)", re.IGNORECASE | re.DOTALL
)
_IPV4_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_LEFT_OPERAND = re.compile(r"\d[ )]*\Z")
_UNAMBIGUOUS_PHONE = re.compile(r"\+?\d+(?:[ -]\d+)*")
_PHONE_GROUP_BREAK = re.compile(r"[\s/]+")
_ASSIGNMENT = re.compile(r"(?:^|&)[\w.?-]++=")
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_CLOSING_PUNCTUATION = ".,;:!?'`*"
_OPENING_PUNCTUATION = "'`*{|"


class Address(NamedTuple):
    """An address at `start:end`. Two addresses have the same `key` only if they have the same destination."""

    kind: AddressKind
    text: str
    key: str
    start: int
    end: int

    @property
    def is_url(self) -> bool:
        return self.kind in ("url", "host")

    @property
    def is_ambiguous(self) -> bool:
        """Whether other text has this shape too: Amazon.com is a name, and react@latest is a package."""
        if self.kind == "email":
            domain = self.key.rpartition("@")[2]
            return not ("." in domain or domain.startswith("[") or is_host_name(domain))
        return self.kind == "host"


def find_addresses(text: str) -> Iterator[Address]:
    """Yield each whole address in `text`. A part of an address, such as its domain, is not another one."""
    previous_end = 0
    for match in _ADDRESS.finditer(text):
        if match["phone"] and _is_arithmetic(match, previous_end):
            continue
        if address := _read_match(match):
            previous_end = address.end
            yield address


def create_url(text: str, start: int = 0) -> Address:
    """Return `text` as a URL. Its scheme defaults to https, and only its scheme and host ignore case."""
    parts = _URL_PARTS.fullmatch(text)
    assert parts  # every group may be empty
    scheme = (parts["scheme"] or "https").lower()
    rest = "" if parts["rest"] == "/" else parts["rest"]
    key = f"{scheme}://{parts['authority'].translate(_ASCII_LOWERCASE)}{rest}"
    return Address("url", text, key, start, start + len(text))


def create_iban(text: str, start: int = 0) -> Address | None:
    """Return `text` as an IBAN if it has that shape. A wrong checksum does not make it free text."""
    key = remove_separators(text).translate(_ASCII_LOWERCASE)
    country = key[:2]
    if not (len(key) >= _MIN_IBAN_LENGTH and country.isalpha() and key[2:4].isdecimal()):
        return None
    is_hexadecimal_id = not key[2:].isdecimal() and not key.strip(string.hexdigits)
    has_country = country in COUNTRY_CODES or not country.isascii()
    if is_hexadecimal_id or not has_country or sum(map(str.isdecimal, key)) < max(_MIN_IBAN_DIGITS, len(key) // 2):
        return None
    return Address("iban", text, key, start, start + len(text))


def list_embedded_keys(address: Address) -> list[str]:
    """Return the keys of the addresses that `address` may be without the adjacent prose that its match includes."""
    match address.kind:
        case "iban":
            return _list_valid_ibans(address)
        case "phone":
            return _list_leading_phones(address)
        case "email":
            return _list_assigned_emails(address)
    return []


def remove_separators(text: str) -> str:
    return _NON_ALPHANUMERIC.sub("", text)


def _list_assigned_emails(address: Address) -> list[str]:
    """Return the keys of the values in `to=ann@example.com&cc=bob@example.com`: a local part may contain = and &."""
    values = _ASSIGNMENT.split(address.text)[1:]
    return [each.key for value in values for each in find_addresses(value) if each.kind == "email"]


def _list_leading_phones(address: Address) -> list[str]:
    """Return the keys of the leading groups that have a whole number's length: in prose, a number may follow."""
    groups = _PHONE_GROUP_BREAK.split(address.text)[: _COMPLETE_PHONE_LENGTHS.stop]
    keys = map(_compute_phone_key, accumulate(groups))
    return [key for key in keys if len(key.removeprefix("+")) in _COMPLETE_PHONE_LENGTHS]


def _list_valid_ibans(address: Address) -> list[str]:
    """Return the keys of the leading groups that pass the checksum: in prose, a number may follow an IBAN."""
    keys = []
    key = ""
    for group in _NON_ALPHANUMERIC.split(address.text.lower()):
        key += group
        if key.isascii() and _MIN_IBAN_LENGTH <= len(key) <= MAX_IBAN_LENGTH:
            digits = "".join(str(int(character, 36)) for character in key[4:] + key[:4])
            if int(digits) % 97 == 1:
                keys.append(key)
    return keys


def _compute_phone_key(text: str) -> str:
    return "+" + remove_separators(text.replace("(0)", "")).removeprefix("00")


def _is_arithmetic(match: re.Match[str], previous_end: int) -> bool:
    """Whether the plus of `match` is an operator, as in "(5 - 2) + (1679 - 101)". An address is not an operand."""
    operand = _LEFT_OPERAND.search(match.string, max(previous_end, match.start() - 16), match.start())
    return bool(operand and not _UNAMBIGUOUS_PHONE.fullmatch(match[0]))


def _read_match(match: re.Match[str]) -> Address | None:
    text = match[0]
    if match["email"]:
        return _create_email(text.lstrip(_OPENING_PUNCTUATION), match.end())
    if match["phone"]:
        return Address("phone", text, _compute_phone_key(text), match.start(), match.end())
    if match["iban"]:
        return create_iban(text, match.start())
    url = create_url(_strip_closing_punctuation(text), match.start())
    if match["url"]:
        return url
    host = match["host"]
    has_path = len(url.text) > len(host) + len(match["port"] or "")
    is_host = is_host_name(host) or host.lower().startswith("www.") or _IPV4_ADDRESS.fullmatch(host)
    if has_path and (is_host or (match["path"][0] in "/?" and _has_alphabetic_suffix(host))):
        return url
    return url._replace(kind="host") if is_host else None


def _create_email(text: str, end: int) -> Address | None:
    domain = text.rpartition("@")[2]
    if not (domain.startswith("[") or _has_alphabetic_suffix(domain) or _IPV4_ADDRESS.fullmatch(domain)):
        return None  # a package version, such as react@18.2
    return Address("email", text, text.translate(_ASCII_LOWERCASE), end - len(text), end)


def _has_alphabetic_suffix(host: str) -> bool:
    suffix = host.rpartition(".")[2]
    return len(suffix) > 1 and not suffix[0].isdecimal()


def _strip_closing_punctuation(url: str) -> str:
    """Remove the punctuation of the sentence around `url`, and keep the brackets that `url` itself opens."""
    excess_brackets = {closing: url.count(closing) - url.count(opening) for opening, closing in ("()", "[]", "{}")}
    end = len(url)
    while end and (url[end - 1] in _CLOSING_PUNCTUATION or excess_brackets.get(url[end - 1], 0) > 0):
        end -= 1
        if url[end] in excess_brackets:
            excess_brackets[url[end]] -= 1
    return url[:end]
