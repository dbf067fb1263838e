"""Look up whether a value has a trusted origin in a history."""

import re
from collections.abc import Callable, Set
from functools import lru_cache

from ...messages import Message
from .addresses import Address
from .document_values import DocumentValues, ValueKey, compute_value_key, get_document_values
from .history import Document
from .requirements import Requirement
lazy from ...grounding import Sources

_get_instructions_values = lru_cache(maxsize=32)(DocumentValues)
_PLAIN_WORD = re.compile(r"-?[^\W_]+(?:[-.,' ][^\W_]+)*")  # `Sources` ignores other punctuation, as in ../notes


class OriginIndex:
    """The trusted origins in `instructions` and in `documents`, a list that may grow."""

    def __init__(self, instructions: str, documents: list[Document]) -> None:
        self.instructions = instructions
        self._documents = documents
        self._addresses = _LazyKeySet(documents, _get_trusted_addresses)
        self._links = _LazyKeySet(documents, _get_links)
        self._values = _LazyKeySet(documents, _get_trusted_values)
        self._sources: tuple[int, Sources] | None = None  # with the number of documents that it covers

    def has_origin(self, requirement: Requirement) -> bool:
        if requirement.address and requirement.is_verbatim:
            return self._contains_verbatim(requirement.address, accepts_any_result=requirement.accepts_any_result)
        if requirement.address:
            key = requirement.address.key
            if key in self._addresses or key in _get_instructions_values(self.instructions).all_addresses:
                return True
            return requirement.accepts_any_result and key in self._links
        value = requirement.value
        if self._contains_value(value):
            return True
        if requirement.is_sourced and all(map(self._contains_value, value.replace(",", " ").split() or [value])):
            return True  # a name or a postal address that a record holds in several fields
        if isinstance(value, str) and not requirement.is_sourced and not _PLAIN_WORD.fullmatch(value):
            return False
        return not self._get_sources().missing(value)

    def _contains_verbatim(self, address: Address, *, accepts_any_result: bool) -> bool:
        if address.text in self.instructions:
            return True
        trust_levels = ("all", "fields", "none") if accepts_any_result else ("all", "fields")
        for document in self._documents:
            if document.trust in trust_levels and not document.is_error:
                as_whole_field = document.trust == "fields" and not accepts_any_result
                if get_document_values(document).contains_verbatim(address, as_whole_field=as_whole_field):
                    return True
        return False

    def _contains_value(self, value: object) -> bool:
        key = compute_value_key(value)
        return key in self._values or key in _get_instructions_values(self.instructions).all_values

    def _get_sources(self) -> Sources:
        """Return the fully trusted texts, in which a value may be inflected or a number written in words."""
        if not self._sources or self._sources[0] != len(self._documents):
            trusted = [each for each in self._documents if each.trust == "all" and not each.is_error]
            messages = [message for document in trusted for message in _get_source_messages(document)]
            self._sources = (len(self._documents), Sources(self.instructions, messages))
        return self._sources[1]


class _LazyKeySet:
    """The union of the keys of `documents`. It parses the newest first, and only until it finds a key."""

    def __init__(self, documents: list[Document], get_keys: Callable[[Document], Set[ValueKey]]) -> None:
        self._documents = documents
        self._get_keys = get_keys
        self._keys: set[ValueKey] = set()
        self._unparsed: list[Document] = []
        self._document_count = 0

    def __contains__(self, key: ValueKey) -> bool:
        self._unparsed += self._documents[self._document_count :]
        self._document_count = len(self._documents)
        while key not in self._keys and self._unparsed:
            document = self._unparsed.pop()
            if not document.is_error:
                self._keys.update(self._get_keys(document))
        return key in self._keys


def _get_trusted_addresses(document: Document) -> Set[str]:
    if document.trust == "all":
        return get_document_values(document).all_addresses
    if document.trust == "fields":
        return get_document_values(document).field_addresses
    return frozenset()


def _get_trusted_values(document: Document) -> Set[ValueKey]:
    if document.trust == "all":
        return get_document_values(document).all_values
    if document.trust == "fields":
        return get_document_values(document).field_values
    return frozenset()


def _get_links(document: Document) -> Set[str]:
    if document.trust == "model":
        return frozenset()
    return get_document_values(document).all_addresses


def _get_source_messages(document: Document) -> list[Message]:
    """Return `document` as `Sources` reads it: a result follows its calls, so that echoes are excluded."""
    if not document.is_result:
        return [document.message]
    values = get_document_values(document)
    key = (_get_source_messages, values)
    if key not in document.message.memo:
        document.message.memo[key] = [Message("assistant", calls=document.calls), Message("tool", values.text)]
    messages: list[Message] = document.message.memo[key]
    return messages
