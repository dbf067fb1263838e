"""Validation of conversation ids, owners and request keys."""

from uuid import UUID

from ..errors import ConfigError

MAX_IDENTIFIER_LENGTH = 255


def validate_identifier(parameter: str, value: object) -> str:
    """Return `value` as the string to store. Raise ConfigError, naming `parameter`, if it is not a valid identifier."""
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise ConfigError(f"{parameter} must be a str, int or UUID, got {type(value).__name__}.")
    identifier = str(value)
    if len(identifier) > MAX_IDENTIFIER_LENGTH:
        raise ConfigError(f"{parameter} has {len(identifier)} characters; the maximum is {MAX_IDENTIFIER_LENGTH}.")
    if not identifier.strip() or not identifier.isprintable():
        raise ConfigError(f"{parameter} must be non-empty and printable, got {identifier!r}.")
    return identifier
