"""Cache keys and conversation ids derived from JSON values."""

import hashlib
from typing import Any, Literal

import msgspec


def compute_digest(*values: Any, order: Literal["sorted"] | None = None) -> str:
    """Return the SHA-256 of `values` as JSON. With `order="sorted"`, the order of object keys is ignored."""
    return hashlib.sha256(msgspec.json.encode(values, order=order)).hexdigest()
