"""Distinguish a string that consists of addresses from free text that mentions some."""

import re

from .addresses import Address, create_url, find_addresses
from .domains import is_host_name
from .prefilter import may_contain_address
from .spelling import join_split_address, normalize_spelling

MAX_LABEL_WORDS = 3  # beside each address, outside brackets and quotation marks

_PLACEHOLDER = "\0"
_DISPLAY_NAME = re.compile(
    r"(?<![^\0\n<>])[^\0\n<>]*+<\s*+(?:mailto:)?(?=\0)"  # Name <address>
    r"|\[[^\0\[\]]*+\](?=\(\0)"  # [Name](address)
    r'|"[^\0"]*+"|\([^\0()]*+\)'
    r"|(?<=\0)\?[^\0\s]*+",  # the query of a mailto: URL
    re.IGNORECASE,
)
_WORD = re.compile(
    r"[\u3040-\u9fff]{2}|[^\W\d_\u3040-\u9fff]{2,}"
    r"|(?<=\w\w )[^\W\d_](?= \w\w)"  # other single letters are initials, or fragments of a split address
)
_SPLIT_SCHEME = re.compile(r"\s*+".join(["", *"http", "s?", *"://"]), re.IGNORECASE)
_LIST_SEPARATOR = re.compile(r"[,;\n]")
_HOST_CONTINUATION = re.compile(r"[^\s/?#]*[.@]\w")
_EMAIL_ITEM = re.compile(r"(?<![^,;\n<])[ \t]*+([\w.+-]++@[\w-]++(?:\.[\w-]++)++)[ \t]*+(?![^,;\n>])")
_IDEOGRAPHIC_LABEL = re.compile(r"[\u3040-\u9fff][\w-]{0,63}+[.@]|\.[\u3040-\u9fff]")
_IDEOGRAPHIC_HOST = re.compile(r"(?=[^/]*[\u3040-\u9fff])(?P<host>(?:[\w-]++\.)++[\w-]{2,6})(?::\d++)?(?:[/?#]\S*+)?")
_FIELD_ITEM = re.compile(r'\s*+(?:(?:mailto:|tel:)?\0|(?:"[^\0"]{0,80}"\s*|(?P<name>[^\0<>"]{0,80}))<\0>)\s*+[,;]?')


def list_argument_addresses(text: str, *, allows_free_text: bool = True) -> list[Address]:
    """Return the addresses that the argument `text` consists of, both as written and with respellings undone."""
    if not may_contain_address(text):
        return []
    normalized = normalize_spelling(text)
    addresses = list(find_addresses(normalized))
    if split_address := join_split_address(normalized):
        return [split_address]
    items = _LIST_SEPARATOR.split(normalized)
    if not (addresses and allows_free_text and _is_free_text(normalized, addresses)):
        split_addresses = list(filter(None, map(join_split_address, items)))
        if addresses or len(split_addresses) == len(items):
            literal_addresses = list(find_addresses(text)) if text != normalized else []
            return literal_addresses + addresses + split_addresses
    return []


def find_extended_url(text: str, addresses: list[Address], *, is_url: bool) -> Address | None:
    """Return all of `text` as a URL, if it continues past the URL that it starts with: a client sends the rest too.

    Unless `is_url`, `text` may be a message that starts with a link, so only a continuation of the host counts.
    """
    first = addresses[0]
    if not (first.is_url and text.startswith(first.text)) or text == first.text:
        return None
    remainder = _replace_addresses(text, list(find_addresses(text)))
    if not any(map(str.isalnum, remainder)):
        return None
    if (is_url and first.kind == "url") or _HOST_CONTINUATION.match(text, len(first.text)):
        return create_url(text)
    return None


def list_ideographic_addresses(text: str) -> list[Address]:
    """Return the host that `text` is, or the e-mail addresses that it lists, in Chinese or Japanese script.

    `find_addresses` reads those scripts as prose, because they have no spaces between words.
    """
    if text.isascii():
        return []
    host_match = _IDEOGRAPHIC_HOST.fullmatch(text)
    if host_match and is_host_name(host_match["host"]):
        return [create_url(text)]
    matches = (match for match in _EMAIL_ITEM.finditer(text) if _IDEOGRAPHIC_LABEL.search(match[1]))
    return [Address("email", match[1], match[1], *match.span(1)) for match in matches]


def list_field_addresses(text: str) -> list[Address]:
    """Return the addresses of a result's field, if it holds only addresses and `Proper Name <address>` items."""
    if not may_contain_address(text):
        return []
    addresses = list(find_addresses(text))
    template = _replace_addresses(text, addresses).strip()
    position = 0
    while match := _FIELD_ITEM.match(template, position):
        words = (match["name"] or "").split()
        if len(words) > MAX_LABEL_WORDS or any(word[0].islower() or word.endswith(":") for word in words):
            return []
        position = match.end()
    if position < len(template):
        return []
    return addresses


def _is_free_text(text: str, addresses: list[Address]) -> bool:
    first = addresses[0]
    starts_with_url = first.kind == "url" and not text[: first.start].strip()
    if starts_with_url or _SPLIT_SCHEME.match(text):  # an HTTP client encodes the spaces that follow
        return False
    template = _DISPLAY_NAME.sub(" ", _replace_addresses(text, addresses))
    word_counts = [len(_WORD.findall(part)) for part in template.split(_PLACEHOLDER)]
    if all(address.is_ambiguous for address in addresses):  # "Amazon.com order" is a subject
        return bool(word_counts[0] or word_counts[-1] or max(word_counts) > 1)
    max_words = MAX_LABEL_WORDS * len(addresses)
    if word_counts[0] and word_counts[-1]:  # words on both sides suggest a sentence
        max_words -= 1
    return max(word_counts[0], word_counts[-1]) > MAX_LABEL_WORDS or sum(word_counts) > max_words


def _replace_addresses(text: str, addresses: list[Address]) -> str:
    starts = [0, *(address.end for address in addresses)]
    ends = [*(address.start for address in addresses), len(text)]
    parts = (text[start:end].replace(_PLACEHOLDER, "\1") for start, end in zip(starts, ends, strict=True))
    return _PLACEHOLDER.join(parts)
