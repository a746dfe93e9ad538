"""Keeping other sites' pages away from a service that trusts whoever can reach its loopback port."""

import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.problems import problem

_HOST_AND_PORT = re.compile(r"(?:\[(?P<bracketed>[^]]+)]|(?P<plain>[^:]+))(?::[0-9]+)?")
_ON_EVERY_ANSWER = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Cache-Control": "no-store"}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _objection(headers: Headers) -> str | None:
    host = headers.get("host", "")
    # A page whose own name has been pointed at 127.0.0.1 still sends that name. Any port will do, for tunnels.
    parts = _HOST_AND_PORT.fullmatch(host)
    if not parts or not is_loopback(parts["bracketed"] or parts["plain"]):
        return f"The Host {host!r} is refused. Use localhost or 127.0.0.1."
    if (origin := headers.get("origin")) not in (None, f"http://{host}"):
        return f"The Origin {origin!r} is refused: pages of other sites may not call this service."
    return None


class LocalOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ON_EVERY_ANSWER)
            await send(message)

        objection = _objection(Headers(scope=scope))
        await (problem(403, objection) if objection else self._app)(scope, receive, send_with_headers)
