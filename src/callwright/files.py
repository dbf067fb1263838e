"""An image or a PDF, in a prompt, a history or a tool's result."""

import base64
import binascii
import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from .errors import ConfigError

MAX_FILE_BYTES = 20 * 2**20
MAX_FILE_COUNT = 20  # in one prompt or result
PDF_MEDIA_TYPE = "application/pdf"
_SIGNATURES = frozendict(
    {
        "image/png": (b"\x89PNG", 0),
        "image/jpeg": (b"\xff\xd8\xff", 0),
        "image/gif": (b"GIF8", 0),
        "image/webp": (b"WEBP", 8),
        PDF_MEDIA_TYPE: (b"%PDF", 0),
    }
)
_MEDIA_TYPES_BY_SUFFIX = frozendict({f".{name.partition('/')[2]}": name for name in _SIGNATURES})
_ANY_IMAGE = "image/*"


class File:
    """`File(data, "image/png")`: a PNG, JPEG, GIF or WebP image, or a PDF, of at most 20 MiB.

    Attributes:
        base64: The content as it is saved and sent. Empty for a file that is given by `url`.
        url: An http(s) address for the provider to fetch. callwright never fetches it.
    """

    def __init__(self, data: bytes, media_type: str, name: str = "") -> None:
        if not isinstance(data, bytes | bytearray | memoryview) or not data:
            raise ConfigError("A File's data must be bytes, and not empty. For a path, use File.from_path.")
        _check_size(len(data))
        # Providers refuse content that differs from its label, and a renamed photo is common.
        self.media_type = _detect_media_type(data) or _validate_media_type(media_type)
        self.name = name
        self.base64 = base64.b64encode(data).decode()
        self.url = ""

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        file = Path(path)
        try:
            _check_size(file.stat().st_size)
            data = file.read_bytes()
        except OSError as error:
            raise ConfigError(f"The file {str(file)!r} cannot be read: {error.strerror}.") from None
        suffix = file.suffix.lower().replace(".jpg", ".jpeg")
        return cls(data, _MEDIA_TYPES_BY_SUFFIX.get(suffix, suffix), file.name)

    @classmethod
    def from_url(cls, url: str, media_type: str = _ANY_IMAGE, name: str = "") -> Self:
        """Read a `data:` URL, or refer to an http(s) one."""
        if url[:5].lower() == "data:":
            header, _, content = url[5:].partition(",")
            return cls.from_base64(content, header, name)
        if not url.lower().startswith(("http://", "https://")):
            raise ConfigError(f"A file's URL must start with data:, http:// or https://, got {url[:40]!r}.")
        if media_type != _ANY_IMAGE:
            media_type = _validate_media_type(media_type)
        return cls.from_dict({"media_type": media_type, "name": name, "url": url})

    @classmethod
    def from_base64(cls, content: str, media_type: str, name: str = "") -> Self:
        try:
            data = base64.b64decode("".join(content.split()), validate=True)
        except binascii.Error as error:
            raise ConfigError(f"A file's content is not valid base64: {error}.") from None
        return cls(data, media_type, name)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read the form that `to_dict` gives, without decoding the content."""
        file = cls.__new__(cls)
        file.media_type = data["media_type"]
        file.name = data.get("name", "")
        file.base64 = data.get("data", "")
        file.url = data.get("url", "")
        return file

    def to_dict(self) -> dict[str, str]:
        items = {"media_type": self.media_type, "name": self.name, "data": self.base64, "url": self.url}
        return {key: value for key, value in items.items() if value}

    def to_url(self) -> str:
        """Return its http(s) address, or else a `data:` URL."""
        return self.url or f"data:{self.media_type};base64,{self.base64}"

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.base64)

    @property
    def is_image(self) -> bool:
        return self.media_type != PDF_MEDIA_TYPE

    @cached_property
    def digest(self) -> str:
        """A hash of the content, or of the URL."""
        return hashlib.sha256((self.base64 or self.url).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<File {self.media_type} {self.name!r}>"


def _check_size(byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise ConfigError(f"The file has {byte_count:,} bytes; the limit is {MAX_FILE_BYTES >> 20} MiB. Reduce it.")


def _detect_media_type(data: bytes) -> str | None:
    for media_type, (signature, offset) in _SIGNATURES.items():
        if data[offset : offset + len(signature)] == signature:
            return media_type
    return None


def _validate_media_type(media_type: str) -> str:
    normalized = str(media_type).partition(";")[0].strip().lower().replace("image/jpg", "image/jpeg")
    if normalized not in _SIGNATURES:
        raise ConfigError(
            f"A file of type {str(media_type)[:80]!r} cannot be sent. Use one of: {', '.join(_SIGNATURES)}. "
            "Send text as a string."
        )
    return normalized
