"""Who is answered: no page of another site and, where there are tokens, nobody without one."""

import re
from collections.abc import Collection

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.addresses import is_loopback
from app.http.problems import problem
from app.http.tokens import Tokens

REFERENCE, REFERENCE_ASSETS = "/docs", "/docs-assets"

_HOST_AND_PORT = re.compile(r"(?:\[(?P<bracketed>[^]]+)]|(?P<plain>[^:]+))(?::[0-9]+)?")
# What is not listed needs a token, so a new endpoint cannot be left open by oversight.
_OPEN = re.compile(
    rf"(GET|HEAD) (/|/static/.*|{REFERENCE}|{REFERENCE_ASSETS}/.*|/openapi\.json|/v1/health/live)|DELETE /v1/session"
)
_POLICY = "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_UNLESS_SET = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Swagger UI is started by a script in its page.
_FOR_REFERENCE = _UNLESS_SET | {
    "Content-Security-Policy": f"{_POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
}


class Guard:
    """Refuses before any of a body is read."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], tokens: Tokens) -> None:
        self._app, self._hosts, self._tokens = app, hosts, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_FOR_REFERENCE if scope["path"] == REFERENCE else _UNLESS_SET).items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not self._is_ours(host, request.scope["server"][0]):
            advice = "Use localhost or 127.0.0.1, or add the name to GENORISK_ALLOWED_HOSTS."
            return problem(403, f"The Host {host!r} is refused. {advice}")
        if (origin := request.headers.get("origin")) not in (None, f"http://{host}", f"https://{host}"):
            return problem(403, f"The Origin {origin!r} is refused: pages of other sites may not call this service.")
        if not _OPEN.fullmatch(f"{request.method} {request.scope['path']}") and (
            objection := self._tokens.objection(request)
        ):
            return problem(401, objection, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_ours(self, host: str, arrived_at: str) -> bool:
        """A page whose name has been pointed at our address still sends that name. Any port will do, for tunnels."""
        parts = _HOST_AND_PORT.fullmatch(host)
        if not parts:
            return False
        name = (parts["bracketed"] or parts["plain"]).lower()
        return is_loopback(name) or name == arrived_at or name in self._hosts
