"""The log of a service or worker: JSON lines on standard error, or plain ones on a terminal.

A log travels further than the data folder, so it holds ids, routes and places in the code, and never users' text.
"""

import logging
import re
import sys
import traceback
from collections.abc import Iterator, Sequence

import structlog
from pydantic import SecretStr
from structlog.typing import EventDict, Processor, WrappedLogger

from app.http.settings import HttpSettings

_MASK = "***"
_URL_PASSWORD = re.compile(r"(?<=://)([^:/@\s]*):\S*@")
_LONGEST_CHAIN = 10


def set_up_logging(settings: HttpSettings) -> None:
    """Takes over the standard library's logging too, and with it that of uvicorn, DBOS and SQLAlchemy."""
    labels: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper("iso"),
    ]
    structlog.configure(
        [structlog.stdlib.filter_by_level, *labels, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.stdlib.BoundLogger,
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    render = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=labels,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _without_error_messages,
                _masking(_secrets_of(settings)),
                render,
            ],
        )
    )
    # Libraries stay at warnings: below that they log statements with their values, and URLs.
    logging.basicConfig(handlers=[handler], level=max(logging.WARNING, _level(settings)), force=True)
    logging.getLogger("app").setLevel(_level(settings))
    # Finding no handler, DBOS would print its own lines past ours.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
    # It warns of a malformed upload by quoting its bytes. The client is told in any case.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    logging.captureWarnings(True)


def _level(settings: HttpSettings) -> int:
    return logging.getLevelNamesMapping()[settings.log_level.upper()]


def _without_error_messages(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    given = event.pop("exc_info", None)
    error = given if isinstance(given, BaseException) else given[1] if isinstance(given, tuple) else sys.exception()
    if given and error:
        event["exception"] = trace_of(error)
    return event


def trace_of(error: BaseException) -> str:
    """An error's message quotes the value that caused it. Its type and frames are enough to find the fault."""
    return "\n".join(_describe(error))


def _describe(error: BaseException, depth: int = 0) -> Iterator[str]:
    yield type(error).__qualname__ + (f": {error.strerror}" if isinstance(error, OSError) and error.errno else "")
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield f"  {frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}"
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__ or error.__context__]
    for cause in causes:
        if cause and depth < _LONGEST_CHAIN:
            yield "Caused by"
            yield from _describe(cause, depth + 1)


def _secrets_of(settings: HttpSettings) -> list[str]:
    values = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
    return sorted(filter(None, {*values, *settings.token_list()}), key=len, reverse=True)


def _masking(secrets: Sequence[str]) -> Processor:
    def masked(value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        text = str(value)
        for secret in secrets:
            text = text.replace(secret, _MASK)
        return _URL_PASSWORD.sub(rf"\1:{_MASK}@", text)

    return lambda logger, method, event: {name: masked(value) for name, value in event.items()}
