"""Bearer tokens, and the cookie that lets a browser follow links without one."""

import hashlib
import hmac
import time
from collections.abc import Sequence

from fastapi import APIRouter, Request, Response

SESSION_SECONDS = 12 * 3600
_COOKIE_PATH = "/v1/"

router = APIRouter(prefix="/session", tags=["access"])


class Tokens:
    def __init__(self, tokens: Sequence[str]) -> None:
        # Digests are equally long, so comparing them tells nothing of a token, not even its length.
        self._digests = [_digest(token) for token in tokens]

    def objection(self, request: Request) -> str | None:
        if not self._digests or self._bearer(request):
            return None
        if "authorization" in request.headers:
            return "The token is not one of this service's. Send a current one as 'Authorization: Bearer TOKEN'."
        if self._in_session(request):
            return None
        return "This service needs a token. Send it as 'Authorization: Bearer TOKEN'."

    def new_session(self, request: Request) -> str | None:
        """Signed with the request's token, so it outlives a restart and ends when that token is withdrawn."""
        digest = self._bearer(request)
        return _signed(str(int(time.time()) + SESSION_SECONDS), digest) if digest else None

    def _bearer(self, request: Request) -> bytes | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        sent = _digest(token.strip())
        matches = [digest for digest in self._digests if hmac.compare_digest(digest, sent)]
        return sent if matches and scheme.lower() == "bearer" else None

    def _in_session(self, request: Request) -> bool:
        # Browsers count a host's other ports as the same site, so SameSite alone would let their pages use the cookie.
        ours = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        cookie = request.cookies.get(_cookie_name(request), "")
        expiry = cookie.partition(".")[0]
        signed = any(hmac.compare_digest(_signed(expiry, key).encode(), cookie.encode()) for key in self._digests)
        return request.method in ("GET", "HEAD") and ours and signed and time.time() < int(expiry)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _signed(expiry: str, key: bytes) -> str:
    return f"{expiry}.{hmac.new(key, expiry.encode(), hashlib.sha256).hexdigest()}"


def _cookie_name(request: Request) -> str:
    """Two services on one host share a browser's cookies."""
    return f"genorisk-{_digest(request.headers['host']).hex()[:8]}"


@router.post("", status_code=204)
async def open_session(request: Request, response: Response) -> None:
    """Set a cookie with which a browser can read, and only read, for 12 hours. It is for links to reports and files."""
    if session := request.app.state.tokens.new_session(request):
        response.set_cookie(
            _cookie_name(request),
            session,
            path=_COOKIE_PATH,
            secure=request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            samesite="strict",
        )


@router.delete("", status_code=204, openapi_extra={"security": []})
async def close_session(request: Request, response: Response) -> None:
    """Remove that cookie from the browser."""
    response.delete_cookie(_cookie_name(request), path=_COOKIE_PATH)
