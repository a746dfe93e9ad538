"""One job through the command line, Python or REST."""

import json
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from app.cli.inputs import filesets
from app.cli.main import SHORT_NAMES
from app.client import Client, Part, local_service
from app.jobs.kinds import TASKS
from benchmarks.measure import GENORISK, Command, Failed, Measurement, watch

WAYS = ("rest", "cli", "python")
_IDLE_SHARE, _IDLE_SECONDS, _MOST_IDLE_CHECKS = 0.15, 0.25, 80


@dataclass(frozen=True)
class Job:
    kind: str
    request: Mapping[str, Any] = field(default_factory=dict)
    data: Path | None = None
    phenotypes: Path | None = None
    model: Path | None = None
    only_reading: bool = False
    """Python and REST then just store the data. No command does that, so the command line does run the job."""


def command_line(job: Job, out: Path) -> Command:
    flags = {**job.request, "phenotypes": job.phenotypes, "out": out}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
    return [GENORISK, SHORT_NAMES.get(job.kind, job.kind), *filter(None, (job.model, job.data)), *options]


def python_script(job: Job, out: Path) -> Command:
    task = None if job.only_reading else f"{TASKS[job.kind].__module__}:{TASKS[job.kind].__name__}"
    paths = {name: str(path) for name in ("data", "phenotypes", "model") if (path := getattr(job, name))}
    arguments = {"out": str(out), "task": task, "request": job.request, "paths": paths}
    return [sys.executable, "-m", "benchmarks.library", json.dumps(arguments)]


@dataclass
class Service:
    """Started by its first job. A job's time runs from its request to its downloaded files, and has no upload in it."""

    home: Path
    _running: ExitStack = field(default_factory=ExitStack)
    _client: Client | None = None
    _stored: dict[Path, str] = field(default_factory=dict)

    def close(self) -> None:
        self._running.close()
        self._client = None

    def run(self, job: Job, out: Path) -> Measurement:
        with self._connected() as client:
            if job.only_reading:
                ids = []
                _until_idle()
                run = watch(lambda: ids.append(_upload(client, job, "dataset")))
                client.call("DELETE", f"/datasets/{ids[0]}")
                return run
            request = {"kind": job.kind, **job.request}
            for need in TASKS[job.kind].needs:
                path = job.model if need == "model" else job.data
                if path not in self._stored:
                    self._stored[path] = _upload(client, job, need)
                request[need] = self._stored[path]
            _until_idle()
            return watch(lambda: _run_job(client, request, out))

    @contextmanager
    def _connected(self) -> Iterator[Client]:
        try:
            if self._client is None:
                self._client, _ = self._running.enter_context(local_service(self.home))
                until_h2o_is_up(self._client)
            yield self._client
        except BaseException:
            # A job that was given up would slow the next, and would be resumed in the same home.
            self.close()
            self.home, self._stored = self.home.with_name(f"{self.home.name}+"), {}
            raise


def until_h2o_is_up(client: Client) -> None:
    while client.call("GET", "/health").json()["h2o"]["state"] == "starting":
        time.sleep(0.1)


def _until_idle() -> None:
    """After its start and after each job, the service readies a process for the next."""

    def used() -> float:
        return sum(sum(it.as_dict(["cpu_times"])["cpu_times"][:2]) for it in psutil.Process().children(recursive=True))

    for _ in range(_MOST_IDLE_CHECKS):
        try:
            before = used()
            time.sleep(_IDLE_SECONDS)
            if 0 <= used() - before < _IDLE_SHARE * _IDLE_SECONDS:
                return
        except psutil.NoSuchProcess:
            continue


def _upload(client: Client, job: Job, need: str) -> str:
    sets = [("files", [job.model])] if need == "model" else filesets({"data": [job.data], "phenotypes": job.phenotypes})
    return client.create(f"/{need}s", [Part(role, file.name, file) for role, files in sets for file in files])["id"]


def _run_job(client: Client, request: Mapping[str, Any], out: Path) -> None:
    record = client.follow(client.submit(**request))
    if record["state"] != "succeeded":
        raise Failed(f"The job is {record['state']}: {record['error']}")
    client.download(record, out)
