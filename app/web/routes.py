"""Serving the page: static files that call the REST API like any other client."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from starlette.staticfiles import StaticFiles

_STATIC = Path(__file__).with_name("static")
# Only the page's own files run, and it can reach nothing but the service. Trusted Types shuts every way of turning a
# string into markup. Reports are framed, under a policy of their own.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def add_web_page(app: FastAPI) -> None:
    app.add_api_route("/", _page, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))


async def _page() -> FileResponse:
    return FileResponse(_STATIC.with_name("index.html"), headers={"Content-Security-Policy": _POLICY})
