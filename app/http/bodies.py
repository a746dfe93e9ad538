"""Request bodies, bounded in size. JSON is read strictly."""

import codecs
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json

from app.errors import TooLarge, WrongMediaType
from pipelines.errors import InputError

MAX_JSON_BYTES = 32 * 2**20


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def chunks_within(request: Request, limit: int, advice: str) -> AsyncIterator[bytes]:
    """A declared length is refused before any of the body is read."""
    refusal = TooLarge(f"The request is larger than the limit of {limit:,} bytes. {advice}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > limit:
            raise refusal
        yield chunk


class JsonRequest(Request):
    """The standard parser lets through NaN and halves of surrogate pairs, which no answer could then quote."""

    async def read(self) -> None:
        if media_type(self) != "application/json":
            raise WrongMediaType("Send the body as JSON, with the header 'Content-Type: application/json'.")
        chunks = chunks_within(self, MAX_JSON_BYTES, "Send many samples as a dataset.")
        self._text = b"".join([chunk async for chunk in chunks])
        try:
            self._value = from_json(self._text.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
        except ValueError as error:
            hint = " JSON has no NaN: write null for a missing value." if b"NaN" in self._text else ""
            raise InputError(f"The body is not valid JSON: {error}.{hint}") from None
        if not isinstance(self._value, dict):
            raise InputError("The body must be a JSON object.")

    async def body(self) -> bytes:
        return self._text

    async def json(self) -> Any:
        return self._value


class JsonRoute(APIRoute):
    """Reads the body of an endpoint that declares one as a `JsonRequest`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def read_and_handle(request: Request) -> Response:
            request = JsonRequest(request.scope, request.receive)
            await request.read()
            return await handle(request)

        return read_and_handle if self.body_field else handle
