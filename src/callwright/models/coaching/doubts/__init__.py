"""Values that sit badly with the request, each with what to offer instead.

Nothing here changes an argument. The model writes the call anew under a narrower schema, and its second try
counts only if the model itself finds it nearly as likely as the first.
"""

from collections.abc import Container, Iterator

from . import copies, mentions, unasked
from .slot import Doubt, Slot

__all__ = ["Doubt", "Slot", "doubts_about"]

_CHECKS = [  # the best founded first
    ("mentions", mentions.named_switch),
    ("mentions", mentions.named_option),
    ("mentions", mentions.counted),
    ("copies", copies.nearly_an_option),
    ("copies", copies.misshapen_date),
    ("copies", copies.miscopied),
    ("unasked", unasked.embellished_name),
    ("unasked", unasked.padded_list),
    ("copies", copies.miscopied_items),
    ("mentions", mentions.overlooked),
    ("unasked", unasked.unasked_option),
]


def doubts_about(slot: Slot, levers: Container[str]) -> Iterator[Doubt]:
    return (doubt for lever, check in _CHECKS if lever in levers and (doubt := check(slot)))
