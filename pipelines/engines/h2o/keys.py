"""Naming keys on a cluster that jobs share, and removing exactly one job's keys."""

import re
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime

from pipelines.engines.h2o.connection import ACTIVE_STATES, Connection, Refused
from pipelines.runtime import H2OAddress

LABEL_COLUMN = "label"
AUTOML_RUN = r"AutoML_\d+_\d+_\d+"
MODELS_KEPT_IN_FLOW = 24
_WORKING = "genorisk_tmp_"
_FINISHED = "genorisk_model_"
_CANCEL_WAIT_SECONDS = 20
_AUTOML_FRAME = re.compile(rf"(?P<run>{AUTOML_RUN})_training_(?P<frame>.+)")
"""AutoML names its jobs and models after its run. Only its copy of the training frame tells whose run that is."""


def working_prefix(job: str) -> str:
    return f"{_WORKING}{_safe(job)}_"


def finished_key(job: str, name: str) -> str:
    """Readable in Flow, and sorted by age."""
    return f"{_FINISHED}{datetime.now(UTC):%Y%m%d_%H%M%S.%f}_{_safe(name)}_{_safe(job)}"


def is_finished_key(key: str) -> bool:
    return key.startswith(_FINISHED) and re.fullmatch(r"[\w.-]+", key) is not None


def automl_key(frame: str) -> str:
    """Of the AutoML project that is named after its training frame."""
    return f"{frame}@@{LABEL_COLUMN}"


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.-]+", "_", text).strip("_")


def remove_job_keys(address: H2OAddress, job: str) -> None:
    """Stop a job's work and remove all that it made, its models in Flow included."""
    ours = re.compile(rf"{re.escape(working_prefix(job))}.*|{_FINISHED}.*_{re.escape(_safe(job))}(\.\w+\.\d+)?")
    with Connection(address) as connection:
        stop_and_remove(connection, lambda key: ours.fullmatch(key) is not None)


def remove_working_keys(address: H2OAddress, ids: Collection[str]) -> None:
    """Remove what is left of the data of jobs that have one of `ids` in their name. Their models in Flow stay."""
    wanted = set(ids)
    with Connection(address) as connection:
        stop_and_remove(connection, lambda key: key.startswith(_WORKING) and not wanted.isdisjoint(key.split("_")))


def stop_and_remove(connection: Connection, is_ours: Callable[[str], bool]) -> None:
    # A model that is still training would write itself back after being removed.
    projects, is_ours = stop_jobs(connection, is_ours)
    remove_keys(connection, projects)
    remove_keys(connection, filter(is_ours, connection.keys("Models")))
    remove_keys(connection, filter(is_ours, connection.keys("Frames")))
    forget_jobs(connection, is_ours)


def stop_jobs(connection: Connection, is_ours: Callable[[str], bool]) -> tuple[list[str], Callable[[str], bool]]:
    """Returns our AutoML projects, and `is_ours` widened to the keys that they have named."""
    copies = map(_AUTOML_FRAME.fullmatch, connection.keys("Frames"))
    runs = {copy["run"]: automl_key(copy["frame"]) for copy in copies if copy and is_ours(copy["frame"])}

    def belongs(key: str) -> bool:
        return is_ours(key) or any(run in key for run in runs)

    deadline = time.monotonic() + _CANCEL_WAIT_SECONDS
    while (active := _jobs(connection, belongs, active=True)) and time.monotonic() < deadline:
        for key in active:
            connection.call(f"POST /3/Jobs/{key}/cancel")
        time.sleep(0.1)
    return list(runs.values()), belongs


def retire_old_models(connection: Connection) -> None:
    with suppress(Refused):  # housekeeping must not cost a job its model; the next one tries again
        finished = sorted(filter(is_finished_key, connection.keys("Models")))
        if old := set(finished[:-MODELS_KEPT_IN_FLOW]):
            # On a busy cluster an old one may still be training, or have weights that are yet to be read.
            old -= set(_jobs(connection, old.__contains__, active=True).values())
            old -= {frame.rpartition(".weights.")[0] for frame in connection.keys("Frames")}
            remove_keys(connection, old)


def forget_jobs(connection: Connection, is_ours: Callable[[str], bool]) -> None:
    """Remove the keys of ended jobs that nobody followed to their end, such as those that AutoML started."""
    with suppress(Refused):
        remove_keys(connection, _jobs(connection, is_ours, active=False))


def remove_keys(connection: Connection, keys: Iterable[str]) -> None:
    for key in keys:
        with suppress(Refused):  # another job may be removing the same key
            connection.call(f"DELETE /3/DKV/{key}", {"cascade": True})


def _jobs(connection: Connection, is_ours: Callable[[str], bool], *, active: bool) -> dict[str, str]:
    """From each job's key to the key of what it makes."""
    return {
        job["key"]["name"]: job["dest"]["name"]
        for job in connection.call("GET /3/Jobs")["jobs"]
        if (job["status"] in ACTIVE_STATES) == active and is_ours(job["dest"]["name"])
    }
