"""JSON documents (messages and decisions), whose files are stored once for each conversation, by digest."""

import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import StoreError
from ..files import File
from .database import Session


def encode_document(session: Session, uid: str, document: Mapping[str, Any]) -> str:
    """Insert the files of `document`, and return its JSON with a digest in place of each file's content."""
    if "files" in document:
        document = {**document, "files": [_insert_file(session, uid, file) for file in document["files"]]}
    return json.dumps(document)


def decode_documents(session: Session, uid: str, texts: Iterable[str]) -> list[dict[str, Any]]:
    """Reverse `encode_document`. References to one digest share one string."""
    documents = [json.loads(text) for text in texts]
    files = [file for document in documents for file in document.get("files", ()) if "digest" in file]
    if files:
        select_content = functools.cache(functools.partial(_select_content, session, uid))
        for file in files:
            file["data"] = select_content(file.pop("digest"))
    return documents


def _insert_file(session: Session, uid: str, file: Mapping[str, str]) -> Mapping[str, str]:
    if "data" not in file:  # a URL
        return file
    reference = {**file, "digest": File.from_dict(file).digest}
    statement = "INSERT INTO callwright_files (conversation, digest, content) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    session.execute(statement, uid, reference["digest"], reference.pop("data"))
    return reference


def _select_content(session: Session, uid: str, digest: str) -> str:
    query = "SELECT content FROM callwright_files WHERE conversation = ? AND digest = ?"
    content: str | None = session.fetch_value("content", query, uid, digest)
    if content is None:
        raise StoreError(f"A file is missing from the store {session.database.display_name}. Restore it from a backup.")
    return content
