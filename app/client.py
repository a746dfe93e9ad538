"""Calling a running service, and starting one to call."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx

from app.processes import TiedProcess
from pipelines.errors import EngineError, InputError

_POLL_SECONDS = 0.1
_STOP_SECONDS = 30


class Client:
    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = url
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # An upload is answered when it has been converted, however long that takes.
        self.http = httpx.Client(base_url=f"{url}/v1", headers=headers, timeout=None, trust_env=False)

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        response = self.http.request(method, path, **options)
        if response.is_error:
            raise (InputError if response.is_client_error else EngineError)(response.json()["detail"])
        return response

    def upload(self, files: Sequence[Path]) -> str:
        """Returns the dataset's id."""
        with ExitStack() as stack:
            parts = [("files", (path.name, stack.enter_context(path.open("rb")))) for path in files]
            return self.call("POST", "/datasets", files=parts).json()["id"]

    def submit(self, **request: Any) -> str:
        return self.call("POST", "/jobs", json=request).json()["id"]

    def follow(self, job: str, on_progress: Callable[[float, str], None] = lambda *_: None) -> dict[str, Any]:
        """Returns the job when it has finished, in whatever state."""
        while (record := self.call("GET", f"/jobs/{job}").json())["state"] in ("queued", "running"):
            on_progress(record["progress"], record["message"])
            time.sleep(_POLL_SECONDS)
        return record


@contextmanager
def local_service(home: Path, environment: Mapping[str, str] | None = None) -> Iterator[tuple[Client, TiedProcess]]:
    """`genorisk serve` on a free port, until the block or this process ends."""
    command = [sys.executable, "-P", "-m", "app", "serve", "--host", "127.0.0.1", "--port", "0", "--home", str(home)]
    ours, theirs = os.pipe()
    with os.fdopen(ours) as output, TiedProcess(command, None, environment or {}, theirs) as process:
        os.close(theirs)
        announced = re.search(r"http://[^/]+", output.readline())
        if not announced:
            raise EngineError("The service did not start.")
        client = Client(announced[0], {**os.environ, **(environment or {})}.get("GENORISK_TOKENS", "").split(",")[0])
        try:
            yield client, process
        finally:
            client.http.close()
            process.stop(_STOP_SECONDS)
