"""Clearing jobs off the cluster, when they could not do so themselves or their dataset or model is deleted."""

import logging
from collections.abc import Callable, Collection

from app.h2o_cluster import Cluster
from pipelines.engines.h2o.keys import remove_job_keys, remove_working_keys
from pipelines.errors import EngineError
from pipelines.runtime import H2OAddress

logger = logging.getLogger(__name__)


def clear_job(cluster: Cluster, job: str) -> None:
    _clear(cluster, lambda address: remove_job_keys(address, job))


def clear_uploads(cluster: Cluster, jobs: Collection[str]) -> None:
    if jobs:
        _clear(cluster, lambda address: remove_working_keys(address, jobs))


def _clear(cluster: Cluster, remove: Callable[[H2OAddress], None]) -> None:
    status = cluster.status()
    # A cluster that was lost comes back with no keys.
    if status.state != "ready" or status.address is None:
        return
    try:
        remove(status.address)
    except EngineError as error:
        logger.warning("Keys were not removed from H2O: %s", error)
