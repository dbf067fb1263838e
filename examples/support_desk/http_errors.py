"""What a client is told of a callwright error. A provider's or a database's message goes only to the log."""

import logging
from typing import TypedDict

from fastapi import Request
from fastapi.responses import JSONResponse

from callwright.errors import ConflictError, ModelError, OwnerError, RunTimeoutError

logger = logging.getLogger(__name__)


class ErrorBody(TypedDict):
    status: int
    detail: str


def describe_error(error: Exception) -> ErrorBody:
    match error:
        case OwnerError():
            return ErrorBody(status=404, detail="There is no such conversation.")
        case ConflictError():
            return ErrorBody(status=409, detail=str(error))
    logger.error("The turn failed.", exc_info=error)
    if isinstance(error, ModelError | RunTimeoutError):
        return ErrorBody(status=503, detail="The assistant is unavailable. Try again later.")
    return ErrorBody(status=500, detail="Internal server error.")


async def create_error_response(request: Request, error: Exception) -> JSONResponse:
    body = describe_error(error)
    return JSONResponse(body, body["status"])
