"""Undo the respellings that would make an address look like free text."""

import html
import re
import unicodedata
from urllib.parse import unquote

from .addresses import MAX_IBAN_LENGTH, Address, create_iban, find_addresses, remove_separators
from .domains import has_known_domain, is_host_name

_MAX_FRAGMENTS = 1000
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"
_LOOK_ALIKES = frozendict({"\u2044": "/", "\u2215": "/", "\u2236": ":", "\ua789": ":", "\u2795": "+", "\u2212": "-"})
_UNUSUAL_CHARACTER = re.compile(r"[^\t\n\r -~]")
_IDEOGRAPHIC_DOT = re.compile(r"(?<=[a-zA-Z\d])\u3002(?=[a-zA-Z\d])")  # IDNA reads it as a dot
_SCRIPT_BOUNDARY = re.compile(r"(?<=[a-zA-Z0-9])(?=[^\x00-\x7f])|(?<=[^\x00-\x7f])(?=[a-zA-Z0-9])")
_ESCAPED_DELIMITER = re.compile(r"%(?:40|2[ebf]|3a)|&#x?[\da-f]{1,6};", re.IGNORECASE)
_DOT = re.compile(r"(?:(?<!\s)\s++)?[\[({](?:dot|\.)[\])}]\s*|(?<!\s)\s++\.\s++", re.IGNORECASE)
_BRACKETED_AT = re.compile(r"(?:(?<!\s)\s++)?[\[({](?:at|@)[\])}]\s*", re.IGNORECASE)
_SPACED_AT = re.compile(r"(?:(?<!\s)\s++)?@\s*+(?=([\w.-]{1,255}))")
_SPELLED_DOT = re.compile(r"\sdot\s", re.IGNORECASE)
_SPELLED_AT = re.compile(r"^(\S+)\s+at\s", re.IGNORECASE)


def normalize_spelling(text: str) -> str:
    """Return `text` without invisible characters, compatibility forms, escapes and spaces around delimiters."""
    text = _ESCAPED_DELIMITER.sub(lambda match: html.unescape(unquote(match[0])), text)
    text = _UNUSUAL_CHARACTER.sub(_normalize_character, unicodedata.normalize("NFKC", text))
    text = _DOT.sub(".", _IDEOGRAPHIC_DOT.sub(".", text))
    text = _BRACKETED_AT.sub("@", text)
    return _SPACED_AT.sub(lambda match: "@" if is_host_name(match[1]) else match[0], text)


def separate_scripts(text: str) -> str:
    """Insert a space between ASCII and a caseless script: Korean, Thai or Chinese attach words to an address or id."""

    def add_separator(match: re.Match[str]) -> str:
        if any(unicodedata.category(character) == "Lo" for character in text[match.start() - 1 : match.end() + 1]):
            return " "
        return ""

    return text if text.isascii() else _SCRIPT_BOUNDARY.sub(add_separator, text)


def join_split_address(text: str) -> Address | None:
    """Return the address that the whole of `text` is once its whitespace is removed."""
    fragments = text.split()
    if len(fragments) > _MAX_FRAGMENTS or _has_intact_address(text):
        return None
    text = " ".join(fragments)
    iban = create_iban(text)
    if iban and len(iban.key) <= MAX_IBAN_LENGTH:
        return iban
    joined = _SPELLED_AT.sub(r"\1@", _SPELLED_DOT.sub(".", text)).replace(" ", "")
    address = next(find_addresses(joined), None)
    if not address or remove_separators(address.text) != remove_separators(joined):
        return None
    if address.kind == "email" and not has_known_domain(address.text.rpartition("@")[2]):
        return None
    if address.is_url and "://" not in joined:  # "Thanks. No" is not a host
        return None
    return address


def compute_skeleton(text: str) -> str:
    """Return the letters and digits of `text`, folded. Different addresses can share a skeleton."""
    return remove_separators(fold_text(text))


def fold_text(text: str) -> str:
    return unicodedata.normalize("NFKD", normalize_spelling(unquote(text))).casefold()


def _has_intact_address(text: str) -> bool:
    """Whether removing whitespace would join an address to the prose around it."""
    addresses = list(find_addresses(text))
    if all(address.is_ambiguous for address in addresses):
        return False
    if len(addresses) == 1 and addresses[0].kind == "email":  # its domain may continue in the next fragment
        return not text[addresses[0].end :].lstrip()[:1].isalnum()
    return True


def _normalize_character(match: re.Match[str]) -> str:
    character = match[0]
    is_variation_selector = "\ufe00" <= character <= "\ufe0f" or "\U000e0100" <= character <= "\U000e01ef"
    if is_variation_selector or character in _BLANK_LETTERS or unicodedata.category(character) in ("Cf", "Cc"):
        return ""
    return _LOOK_ALIKES.get(character, character)
