"""Every failure is answered as `{"detail": "one message"}`."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from app.children.parent import Interrupted
from app.errors import Refusal
from app.home import means_a_full_disk
from app.http.schemas import Problem
from pipelines.errors import EngineError, InputError

RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request is refused."},
    "5XX": {"model": Problem, "description": "H2O or the database is unavailable (503), or the disk is full (507)."},
}
_MOST_FAULTS, _LONGEST = 10, 4000

logger = logging.getLogger(__name__)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    # Messages quote users' text, which need not be valid Unicode.
    return JSONResponse({"detail": detail[:_LONGEST].encode(errors="backslashreplace").decode()}, status, headers)


def add_problem_handlers(api: FastAPI) -> None:
    for kind in (Refusal, InputError, RequestValidationError, EngineError, Interrupted, ClientDisconnect, OSError):
        api.add_exception_handler(kind, _answer)
    api.add_exception_handler(Exception, _answer)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case Refusal():
            return problem(error.status, str(error))
        case InputError():
            return problem(422, str(error))
        case RequestValidationError():
            return problem(422, "; ".join(map(_describe, error.errors()[:_MOST_FAULTS])))
        case ClientDisconnect():
            return problem(400, "The request was cut off.")
        case EngineError() | Interrupted():
            return problem(503, str(error))
        case OSError() if means_a_full_disk(error):
            return problem(507, "The service's disk is full. Delete datasets or jobs that are no longer needed.")
        case OSError():
            logger.error("A request failed", exc_info=error)
    return problem(500, "The service failed unexpectedly; its log has the details.")


def _describe(fault: Mapping[str, Any]) -> str:
    place = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}"
