"""Errors as a customer reads them. The cause, which may name the model's server or the API, goes only to the log."""

import logging

from ... import errors
from ...store import BusyError
from ..error_mapping import ApiError

logger = logging.getLogger("callwright")

_STATUS_AND_MESSAGE_BY_CODE = frozendict(
    not_found=(404, "This conversation was not found."),
    role_required=(403, "Someone else has to decide this request."),
    already_decided=(409, "This request was already decided."),
    busy=(409, "This conversation is still being answered. Try again when that ends."),
    conflict=(409, "This conversation has changed in the meantime."),
    too_many_turns=(429, "The assistant is busy right now. Try again in a moment."),
    timeout=(504, "The assistant took too long to answer."),
    context_length_exceeded=(400, "This conversation has become too long. Start a new chat."),
    content_filter=(400, "The assistant cannot answer that. Try putting it another way."),
    rate_limit_exceeded=(429, "The assistant is busy right now. Try again in a moment."),
    model_error=(502, "The assistant is not available right now. Try again later."),
    rejected_answer=(502, "The assistant could not give a reliable answer."),
    server_error=(500, "Something went wrong on our side. Try again later."),
)
# The first matching row applies.
_CODE_BY_ERROR: tuple[tuple[type[Exception], str], ...] = (
    (errors.RoleError, "role_required"),
    (errors.OwnerError, "not_found"),
    (BusyError, "busy"),
    (errors.ConflictError, "conflict"),
    (errors.ContextOverflowError, "context_length_exceeded"),
    (errors.ContentFilterError, "content_filter"),
    (errors.RateLimitError, "rate_limit_exceeded"),
    (errors.ModelError, "model_error"),
    (errors.UnsourcedError, "rejected_answer"),
    (errors.AnswerError, "rejected_answer"),
    (errors.BudgetError, "rejected_answer"),
)


def create_page_error(code: str) -> ApiError:
    status, message = _STATUS_AND_MESSAGE_BY_CODE[code]
    return ApiError(status, message, code)


def map_page_error(error: Exception) -> ApiError:
    """Log `error`, and return the customer's view of it."""
    if isinstance(error, ApiError):
        return error
    for error_class, code in _CODE_BY_ERROR:
        if isinstance(error, error_class):
            logger.warning("A request of the chat page failed with %s: %s", type(error).__name__, error)
            return create_page_error(code)
    logger.error("A request of the chat page failed.", exc_info=error)
    return create_page_error("server_error")
