"""The kinds of segment in a reply's text."""

from typing import Any

from msgspec import Struct


class Prose(Struct, frozen=True):
    """Text for the user."""

    text: str


class Thought(Struct, frozen=True):
    """The model's reasoning."""

    text: str


class TextCall(Struct, frozen=True):
    """A call written as text. With an `error_message` it must not run, and its name may be empty."""

    name: str
    arguments: dict[str, Any]
    error_message: str | None = None  # written for the model
    repaired: bool = False
    dialect: str = ""
    body_format: str = ""
    is_marked: bool = True  # with a dialect's markers
    code_block: str | None = None  # the language of the code block around it, which may be empty
    starts_reply: bool = False  # only reasoning and calls precede it
    ends_reply: bool = False  # only calls follow it


Segment = Prose | Thought | TextCall
