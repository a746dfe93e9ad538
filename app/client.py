"""Calling a running service, and starting one to call."""

import io
import os
import re
import secrets
import ssl
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import httpx

from app.processes import TiedProcess
from pipelines.errors import EngineError, InputError

T = TypeVar("T")
OnProgress = Callable[[float, str], None]

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.015, 1.0
_CONNECT_SECONDS, _ANSWER_SECONDS, _RETRY_SECONDS = 10, 60, 1
_STOP_SECONDS = 30


class Unreachable(EngineError):
    """The service is not there at the moment, so the same request may yet succeed."""


@dataclass(frozen=True)
class Part:
    """A file of an upload."""

    field: str
    name: str
    path: Path


class Client:
    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = url
        self.patience = 0.0
        """For how many seconds a service that is away is asked again."""
        self.on_outage: Callable[[str], None] = lambda cause: None
        self.http = httpx.Client(
            base_url=f"{url}/v1",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            # An upload is answered when it has been converted, however long that takes.
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            # A lab's own authority is in the system's store or SSL_CERT_FILE, not in httpx's bundle.
            verify=ssl.create_default_context(),
            trust_env=False,
        )

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._patiently(lambda: self._checked(self.http.request(method, path, **options)))

    def upload(self, files: Sequence[Path]) -> str:
        """Returns the dataset's id."""
        return self.create("/datasets", [Part("files", path.name, path) for path in files])["id"]

    def create(
        self,
        collection: str,
        parts: Sequence[Part],
        fields: Mapping[str, str] | None = None,
        on_progress: OnProgress = lambda *_: None,
    ) -> dict[str, Any]:
        """Stream files to `/datasets` or `/models`, and return what was made of them."""
        total = sum(part.path.stat().st_size for part in parts)

        def attempt() -> httpx.Response:
            sent = 0

            def count(size: int) -> None:
                nonlocal sent
                sent += size
                on_progress(sent / max(total, 1), "Uploading" if sent < total else "The service is reading the files")

            with ExitStack() as stack:
                files = [(it.field, (it.name, stack.enter_context(_CountedFile(it.path, count)))) for it in parts]
                return self._checked(self.http.post(collection, data=fields, files=files))

        return self._patiently(attempt).json()

    def submit(self, **request: Any) -> str:
        """The key makes it one job, however often the request has to be sent."""
        return self.call("POST", "/jobs", json=request, headers={"Idempotency-Key": secrets.token_hex(16)}).json()["id"]

    def follow(self, job: str, on_progress: OnProgress = lambda *_: None) -> dict[str, Any]:
        """Returns the job when it has finished, in whatever state."""
        started = time.monotonic()
        while True:
            record = self.call("GET", f"/jobs/{job}", timeout=_ANSWER_SECONDS).json()
            if record["state"] not in ("queued", "running"):
                return record
            on_progress(record["progress"], record["message"])
            time.sleep(min(_FIRST_POLL_SECONDS + (time.monotonic() - started) / 50, _LONGEST_POLL_SECONDS))

    def download(self, job: Mapping[str, Any], folder: Path) -> None:
        """Stream all of a job's artifacts into the folder."""

        def fetch(name: str) -> None:
            with self.http.stream("GET", f"/jobs/{job['id']}/artifacts/{name}", timeout=_ANSWER_SECONDS) as response:
                self._checked(response)
                with (folder / name).open("wb") as file:
                    file.writelines(response.iter_bytes())

        for name in job["artifacts"]:
            if not re.fullmatch(r"\w[\w.-]*", name):
                raise EngineError(f"{self.url} lists an artifact {name!r}, which is no plain file name.")
            self._patiently(partial(fetch, name))

    def _patiently(self, attempt: Callable[[], T]) -> T:
        deadline = None
        while True:
            try:
                return attempt()
            except httpx.TransportError as error:
                outage = Unreachable(
                    f"The service at {self.url} does not answer ({str(error) or type(error).__name__})."
                )
            except Unreachable as error:
                outage = error
            if deadline is None and self.patience:
                deadline = time.monotonic() + self.patience
                self.on_outage(str(outage))
            if deadline is None or time.monotonic() > deadline:
                raise outage
            time.sleep(_RETRY_SECONDS)

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        response.read()
        status = response.status_code
        try:
            detail = str(response.json()["detail"])
        except (ValueError, LookupError, TypeError):
            # A proxy's own page.
            kind = Unreachable if status in (502, 503, 504) else EngineError
            raise kind(f"{self.url} answered {status} {response.reason_phrase}, not as genorisk would.") from None
        if status == httpx.codes.UNAUTHORIZED:
            raise InputError(f"The service at {self.url} needs one of its tokens in GENORISK_TOKEN.")
        # The service's own 503 means that it has lost its database or, for a submission, has no H2O.
        if status == httpx.codes.SERVICE_UNAVAILABLE and response.request.method == "GET":
            raise Unreachable(detail)
        raise (InputError if response.is_client_error else EngineError)(detail)


class _CountedFile(io.FileIO):
    def __init__(self, path: Path, count: Callable[[int], None]) -> None:
        super().__init__(path)
        self._count = count

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        self._count(len(chunk))
        return chunk


@contextmanager
def local_service(
    home: Path, environment: Mapping[str, str] | None = None, log: Path | None = None
) -> Iterator[tuple[Client, TiedProcess]]:
    """`genorisk serve`, on a free port unless `environment` names one, until the block or this process ends."""
    command = [sys.executable, "-P", "-m", "app", "serve", "--host", "127.0.0.1", "--home", str(home)]
    # Without `log`, it shares our standard error.
    environment = {"GENORISK_PORT": "0", "GENORISK_LOG_LEVEL": "warning", **(environment or {})}
    tokens = {**os.environ, **environment}.get("GENORISK_TOKENS", "").replace(",", " ").split()
    ours, theirs = os.pipe()
    with os.fdopen(ours) as output, TiedProcess(command, log, environment, theirs) as process:
        os.close(theirs)
        announced = re.search(r"http://[^/]+", output.readline())
        if not announced:
            raise EngineError("The service did not start.")
        client = Client(announced[0], tokens[0] if tokens else None)
        try:
            yield client, process
        finally:
            client.http.close()
            process.stop(_STOP_SECONDS)
