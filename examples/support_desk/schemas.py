"""The bodies of requests and responses."""

from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from callwright import Conversation, File, Message, Result


class Photo(BaseModel):
    media_type: str
    base64: str

    @model_validator(mode="after")
    def validate_content(self) -> Self:
        self.to_file()  # its ConfigError is a ValueError, so a bad file gets status 422
        return self

    def to_file(self) -> File:
        return File.from_base64(self.base64, self.media_type)


class CustomerMessage(BaseModel):
    text: str = Field(min_length=1, max_length=4_000)
    photos: list[Photo] = Field(default=[], max_length=4)

    def to_prompt(self) -> list[str | File]:
        return [self.text, *(photo.to_file() for photo in self.photos)]


class Reply(BaseModel):
    text: str  # may be empty when the turn pauses for a manager
    awaits_manager: bool


async def build_reply(chat: Conversation, result: Result) -> Reply:
    # `result.pending` has only this turn's requests, and one from an earlier turn may still wait.
    return Reply(text=result.text, awaits_manager=bool(await chat.apending()))


class TranscriptEntry(BaseModel):
    role: str
    text: str
    photo_urls: list[str]


def build_transcript(messages: list[Message]) -> list[TranscriptEntry]:
    """Return what the customer and the assistant wrote, without tool results and runtime notes."""
    return [
        TranscriptEntry(role=message.role, text=message.text, photo_urls=[file.to_url() for file in message.files])
        for message in messages
        if message.is_prompt or (message.role == "assistant" and message.text)
    ]


class Approval(BaseModel):
    arguments: dict[str, Any] | None = Field(default=None, description="Replace all of the call's arguments.")


class Denial(BaseModel):
    reason: str = Field(max_length=500)
