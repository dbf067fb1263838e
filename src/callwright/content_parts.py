"""Reading the content of an imported message: a string, or the parts of any of the three protocols."""

from collections.abc import Mapping
from typing import Any

from .files import PDF_MEDIA_TYPE, File


def parse_content(content: Any) -> tuple[str, list[File]]:
    """Return the text and the files in `content`. Raises ValueError for a part that is neither."""
    if isinstance(content, str):
        return content, []
    if not isinstance(content, list) or not all(isinstance(part, Mapping) for part in content):
        raise ValueError("its content must be a string or a list of text, image and file parts")
    texts: list[str] = []
    files: list[File] = []
    for part in content:
        if part.get("type") == "reasoning":  # it has a `text` too, which the user never saw
            continue
        if part.keys() & {"text", "refusal"}:
            texts.append(part.get("text", part.get("refusal")))
        else:
            files.append(_parse_file_part(part))
    return "\n".join(texts), files


def parse_saved_file(data: Mapping[str, Any]) -> File:
    """Read and validate the form that `File.to_dict` gives."""
    if "url" in data:
        return File.from_url(data["url"], data["media_type"], data.get("name", ""))
    return File.from_base64(data["data"], data["media_type"], data.get("name", ""))


def _parse_file_part(part: Mapping[str, Any]) -> File:
    match part:
        case {"image_url": {"url": str(url)} | str(url)} | {"type": "image", "source": {"url": str(url)}}:
            return File.from_url(url)
        case {"type": "file", "file": Mapping() as fields}:
            return _parse_file_part({**fields, "type": "input_file"})
        case {"type": "input_file", "file_data": str(data)}:
            name = part.get("filename") or ""
            if data.startswith("data:"):
                return File.from_url(data, name=name)
            return File.from_base64(data, PDF_MEDIA_TYPE, name)
        case {"type": "input_file", "file_url": str(url)} | {"type": "document", "source": {"url": str(url)}}:
            return File.from_url(url, PDF_MEDIA_TYPE)
        case {"source": {"type": "base64", "data": str(data), "media_type": str(media_type)}}:
            return File.from_base64(data, media_type, part.get("title") or "")
    raise ValueError(
        f"a content part of type {part.get('type')!r} cannot be read. "
        "Use text, or an image or a PDF given by its data or URL, not by a provider's file id"
    )
