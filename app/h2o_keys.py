"""Clearing a job off the cluster, when it could not do so itself or its model is deleted."""

import logging

from app.h2o_cluster import Cluster
from pipelines.engines.h2o.keys import remove_job_keys
from pipelines.errors import EngineError

logger = logging.getLogger(__name__)


def clear_job(cluster: Cluster, job: str) -> None:
    status = cluster.status()
    # A JVM that is starting holds no keys.
    if status.state != "ready" or status.address is None:
        return
    try:
        remove_job_keys(status.address, job)
    except EngineError as error:
        logger.warning("The H2O keys of job %s were not removed: %s", job, error)
