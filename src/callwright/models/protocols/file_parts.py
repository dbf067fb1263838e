"""Each protocol's content part for an image or a PDF."""

from collections.abc import Callable, Iterable
from typing import Any

from ...errors import ConfigError
from ...files import File
from ...messages import Message
from ...serialization.openai_format import format_file_part
from ..profile import ProviderProfile

type ContentPart = dict[str, Any]

_DEFAULT_PDF_NAME = "document.pdf"  # OpenAI requires a file name


def format_content_parts(
    text: str, files: Iterable[File], format_file: Callable[[File], ContentPart], text_type: str = "text"
) -> list[ContentPart]:
    """Return a part for `text`, unless it is blank, and then one for each of `files`."""
    parts = list(map(format_file, files))
    if text.strip():
        parts.insert(0, {"type": text_type, "text": text})
    return parts


def format_chat_file(profile: ProviderProfile, file: File) -> ContentPart:
    """Raise ConfigError if the provider's Chat Completions endpoint cannot take `file`."""
    if file.is_image:
        if file.url and not profile.supports_image_urls:
            raise ConfigError(f"{profile.name} does not fetch an image by URL. Pass its content as File(data, ...).")
    elif profile.pdf_part_type is None:
        raise ConfigError(f"{profile.name} does not take a PDF with api='chat'. Send its text, or its pages as images.")
    elif profile.pdf_part_type == "document_url":
        return {"type": "document_url", "document_url": file.to_url()}
    elif file.url:
        raise ConfigError(
            "api='chat' does not take a PDF by URL. Pass its content as File(data, ...), or use api='responses'."
        )
    return format_file_part(file)


def format_responses_file(file: File) -> ContentPart:
    if file.is_image:
        return {"type": "input_image", "image_url": file.to_url(), "detail": "auto"}
    if file.url:
        return {"type": "input_file", "file_url": file.url}
    return {"type": "input_file", "filename": file.name or _DEFAULT_PDF_NAME, "file_data": file.to_url()}


def format_anthropic_file(file: File) -> ContentPart:
    source = {"type": "base64", "media_type": file.media_type, "data": file.base64}
    if file.url:
        source = {"type": "url", "url": file.url}
    return {"type": "image" if file.is_image else "document", "source": source}


def check_file_role(message: Message) -> None:
    """Raise ConfigError unless the role of `message`, which has files, can have them."""
    if message.role not in ("user", "tool"):
        raise ConfigError(f"A message with role {message.role!r} cannot have files. Move them to a user message.")
