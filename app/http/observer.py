"""Counting, timing and logging requests, by route template: an actual path or query is the user's text."""

import logging
import time

import structlog
from fastapi.routing import APIRoute
from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.db import is_id

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)

logger = structlog.get_logger(__name__)


class Observer:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._answered = Counter(
            "genorisk_http_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self._durations = Histogram(
            "genorisk_http_request_duration_seconds",
            "From a request's first byte to its answer's last.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        # An error that escapes is answered further out.
        answer: Message = {"status": 500, "headers": []}

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start":
                answer.update(message)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            self._record(scope, answer["status"], Headers(raw=answer["headers"]), time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, headers: Headers, seconds: float) -> None:
        method, route = scope["method"], _template(scope)
        self._answered.labels(method, route, status).inc()
        self._durations.labels(method, route).observe(seconds)
        # Polling would bury what matters: changes, refusals, and files that left.
        routine = method in ("GET", "HEAD") and status < 400 and "content-disposition" not in headers
        # A token may look like an id, so only an id that was found is told.
        id = scope.get("path_params", {}).get("id") or headers.get("location", "").rpartition("/")[2]
        logger.log(
            logging.ERROR if status >= 500 else logging.DEBUG if routine else logging.INFO,
            "request",
            method=method,
            route=route,
            status=status,
            id=id if status < 400 and is_id(id) else None,
            client=scope["client"][0] if scope.get("client") else None,
            milliseconds=round(seconds * 1000, 1),
        )


def _template(scope: Scope) -> str:
    route = scope.get("route")
    if not isinstance(route, APIRoute):
        return route.path if route else "none"
    # A route does not know the prefix under which its router was included.
    return scope["path"].rsplit("/", route.path.count("/"))[0] + route.path
