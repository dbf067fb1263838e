"""The exception tree.

CallwrightError             every error out of a run carries `.result`, the record so far
├── ConfigError             the program's own mistake: a bad tool, model, history or missing extra
│   └── EditError           an approver's edited arguments are invalid
├── ModelError              the model or its server failed
│   ├── AuthError           the key was refused
│   ├── RateLimitError      still limited after the retries
│   ├── QuotaError          out of credit; never retried
│   ├── TransportError      no connection, a timeout or a broken stream
│   ├── ContextOverflowError
│   ├── ContentFilterError  the prompt or the reply was filtered or refused
│   └── ReplyError          the reply was empty, too large or not in the required form
├── BudgetError             the token budget ran out
├── RunTimeoutError         the run's timeout passed
├── AnswerError             raised by `validate_answer`, to have the answer corrected
├── UnsourcedError          a grounded answer kept a figure that has no source
└── StoreError              the store could not be opened, read or written
    ├── OwnerError          the conversation belongs to someone else
    │   └── RoleError       a request was decided without the role of its approver
    └── ConflictError       it is busy, or a key or an approval was already used
ToolError                   raised by a tool: "it did not happen", with a message for the model
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class ToolError(Exception):
    """Raise this in a tool to say that nothing happened. The model reads the message."""


class CallwrightError(Exception):
    """The base of every error that callwright raises."""

    result: Any = None
    """The `Result` so far, when the error ended a run. Continue from `result.messages`."""


class ConfigError(CallwrightError, ValueError):
    """A mistake in how callwright was set up or called."""


class EditError(ConfigError):
    """An approver's edited arguments do not fit the tool. The request still waits."""


class ModelError(CallwrightError):
    """The model or its server failed. `details` is the server's error object, with keys removed."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        details: dict[str, Any] | None = None,
        retryable: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.details = details or {}
        self.retryable = retryable
        self.retry_after = retry_after


class AuthError(ModelError):
    """The server refused the key."""


class RateLimitError(ModelError):
    """The server limited the request rate, and the retries ran out."""


class QuotaError(ModelError):
    """The account is out of credit or quota, so waiting will not help."""


class TransportError(ModelError):
    """The server could not be reached, timed out or broke off."""


class ContextOverflowError(ModelError):
    """The request does not fit the model's window."""


class ContentFilterError(ModelError):
    """The provider filtered the prompt or the reply."""


class ReplyError(ModelError):
    """The model's reply could not be used."""


class BudgetError(CallwrightError):
    """The run spent its token budget before it had an answer."""


class RunTimeoutError(CallwrightError, TimeoutError):
    """The run did not end within its `timeout`. A write that had started is left to finish."""


class AnswerError(CallwrightError):
    """Raise this in `validate_answer`. The model reads the message and answers again, twice at most."""


class UnsourcedError(CallwrightError):
    """The model would not correct a figure that nothing in the conversation supports."""


class StoreError(CallwrightError):
    """The store could not be opened, read or written."""


class OwnerError(StoreError, PermissionError):
    """The conversation belongs to another owner."""


class RoleError(OwnerError):
    """A request that names an approver was decided without that role."""


class ConflictError(StoreError):
    """The conversation is busy or paused, or a key or an approval was already used."""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that names the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"This needs the '{extra}' extra ({error.name} is missing). "
            f"Install it with: pip install 'callwright[{extra}]' (in a clone: pip install '.[{extra}]')"
        ) from None
