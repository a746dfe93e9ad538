"""Naming keys on a cluster that jobs share, and removing exactly one job's keys."""

import re
import time
from contextlib import suppress

from pipelines.engines.h2o.connection import Connection
from pipelines.errors import EngineError
from pipelines.runtime import H2OAddress

MODELS_KEPT_IN_FLOW = 24
_WORKING = "genorisk_tmp_"
_FINISHED = "genorisk_model_"
_CANCEL_WAIT_SECONDS = 20


def working_prefix(job: str) -> str:
    return f"{_WORKING}{_safe(job)}_"


def finished_key(job: str, name: str) -> str:
    """Readable in Flow, and sorted by age."""
    return f"{_FINISHED}{time.strftime('%Y%m%d_%H%M%S', time.gmtime())}_{_safe(name)}_{_safe(job)}"


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.-]+", "_", text).strip("_")


def remove_job_keys(address: H2OAddress, job: str) -> None:
    """Stop and remove whatever a job left behind, except its finished models."""
    with Connection(address) as connection:
        remove_keys(connection, working_prefix(job))


def remove_finished_models(address: H2OAddress, job: str) -> None:
    with Connection(address) as connection:
        _remove(connection, [key for key in _finished_models(connection) if key.endswith(f"_{_safe(job)}")])


def remove_keys(connection: Connection, prefix: str) -> None:
    deadline = time.monotonic() + _CANCEL_WAIT_SECONDS
    # A model that is still training would write itself back after being removed.
    while (active := _active_jobs(connection, prefix)) and time.monotonic() < deadline:
        for key in active:
            connection.call(f"POST /3/Jobs/{key}/cancel")
        time.sleep(0.1)
    _remove(connection, [key for key in connection.keys("Models") if key.startswith(prefix)])
    _remove(connection, [key for key in connection.keys("Frames") if key.startswith(prefix)])


def retire_old_models(connection: Connection) -> None:
    _remove(connection, sorted(_finished_models(connection))[:-MODELS_KEPT_IN_FLOW])


def _finished_models(connection: Connection) -> list[str]:
    return [key for key in connection.keys("Models") if key.startswith(_FINISHED)]


def _remove(connection: Connection, keys: list[str]) -> None:
    for key in keys:
        with suppress(EngineError):  # another job may be removing the same key
            connection.call(f"DELETE /3/DKV/{key}", {"cascade": True})


def _active_jobs(connection: Connection, prefix: str) -> list[str]:
    return [
        job["key"]["name"]
        for job in connection.call("GET /3/Jobs")["jobs"]
        if job["status"] in {"CREATED", "RUNNING", "CANCEL_PENDING"} and job["dest"]["name"].startswith(prefix)
    ]
