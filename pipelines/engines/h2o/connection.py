"""Calls to H2O's REST API.

H2O's own Python client keeps one connection per process, has no time-outs and retries a dead
cluster for 90 seconds. Folds train side by side and must notice a lost node, so it is not used.
"""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import httpx

from pipelines.errors import EngineError
from pipelines.runtime import H2OAddress

VERSION = "3.46.0.11"
ACTIVE_STATES = {"CREATED", "RUNNING", "CANCEL_PENDING"}
_TIMEOUT = httpx.Timeout(300, connect=10)
_POLL_TIMEOUT_SECONDS = 60
_HEALTH_CHECK_SECONDS = 10
_LISTING_ATTEMPTS = 10


class Refused(EngineError):
    """H2O answered, with an error."""


def http_client(address: H2OAddress, timeout: httpx.Timeout | float) -> httpx.Client:
    return httpx.Client(
        base_url=address.url,
        auth=(address.user, address.password or "") if address.user else None,
        # Compressing weights costs more than sending them.
        headers={"Accept-Encoding": "identity"},
        timeout=timeout,
        # Neither genotypes nor the login go through a proxy that happens to be configured.
        trust_env=False,
    )


def cloud_problem(cloud: Mapping[str, Any], url: str) -> str | None:
    """Why the cluster that gave this answer to `GET /3/Cloud` cannot take work, if so."""
    if cloud["version"] != VERSION:
        return f"H2O at {url} is version {cloud['version']}; genorisk needs {VERSION}."
    # A lone node that answers is not lost, though under load it may be late with its own heartbeat.
    if not cloud["cloud_healthy"] and cloud["cloud_size"] > 1:
        return f"The H2O cluster at {url} has lost a node; restart all of its nodes."
    if not (cloud["consensus"] and cloud["cloud_size"]):
        return f"The nodes of the H2O cluster at {url} have not yet agreed on its members."
    return None


class Connection:
    """Safe to share between threads."""

    def __init__(self, address: H2OAddress) -> None:
        self._url = address.url
        self._client = http_client(address, _TIMEOUT)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def check_cluster(self) -> None:
        if problem := cloud_problem(self.call("GET /3/Cloud", timeout=_POLL_TIMEOUT_SECONDS), self._url):
            raise EngineError(problem)

    def call(self, endpoint: str, values: Mapping[str, Any] | None = None, **options: Any) -> Any:
        return self.send(endpoint, values, **options).json()

    def send(self, endpoint: str, values: Mapping[str, Any] | None = None, **options: Any) -> httpx.Response:
        """`endpoint` is a method and a path, as in H2O's documentation."""
        method, path = endpoint.split()
        fields = {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in (values or {}).items()
            if value is not None
        }
        if fields:
            options["data" if method == "POST" and "content" not in options else "params"] = fields
        try:
            response = self._client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise EngineError(f"H2O at {self._url} did not answer ({type(error).__name__}: {error}).") from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise EngineError(f"H2O at {self._url} refused the user name and password.")
        if response.is_error:
            is_json = "json" in response.headers.get("content-type", "")
            raise Refused(f"H2O refused {endpoint}: {response.json().get('msg') if is_json else response.text[:500]}")
        return response

    def keys(self, kind: Literal["Models", "Frames"]) -> list[str]:
        attempts_left = _LISTING_ATTEMPTS
        while True:
            try:
                listing = self.call(f"GET /3/{kind}")[kind.lower()]
                return [entry[f"{kind.lower()[:-1]}_id"]["name"] for entry in listing]
            except Refused:
                # A listing fails as a whole if another fold or job removes a key while it is being made.
                if not (attempts_left := attempts_left - 1):
                    raise

    def follow(self, job: Mapping[str, Any]) -> Iterator[float]:
        """An H2O job's progress, again and again until it is done. Raises if it fails."""
        started = checked = time.monotonic()
        while job["status"] in ACTIVE_STATES:
            yield job["progress"]
            time.sleep(min(0.25, 0.005 + (time.monotonic() - started) / 20))
            if time.monotonic() - checked > _HEALTH_CHECK_SECONDS:
                self.check_cluster()
                checked = time.monotonic()
            job = self.call(f"GET /3/Jobs/{job['key']['name']}", timeout=_POLL_TIMEOUT_SECONDS)["jobs"][0]
        # H2O would keep a key for every job that it ever ran.
        self.call(f"DELETE /3/DKV/{job['key']['name']}")
        if job["status"] != "DONE":
            raise EngineError(_explain(job["exception"] or "the job was cancelled in H2O"))


def _explain(exception: str) -> str:
    if "unstable" in exception:
        return "Training diverged. Lower the rate or max_w2, or use adaptive_rate."
    if "OutOfMemory" in exception:
        return "H2O ran out of memory. Select fewer features, use narrower layers or give H2O more memory."
    return f"H2O failed: {exception.strip()[:600]}"
