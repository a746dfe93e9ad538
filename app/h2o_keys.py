"""Clearing a job off the cluster, when it could not do so itself or its model is deleted."""

import logging

from app.h2o_cluster import Cluster
from pipelines.engines.h2o.connection import Connection
from pipelines.engines.h2o.keys import remove_finished_models, remove_job_keys, remove_keys
from pipelines.errors import EngineError

logger = logging.getLogger(__name__)


def clear_job(cluster: Cluster, job: str) -> None:
    status = cluster.status()
    # A JVM that is starting holds no keys.
    if status.state != "ready" or status.address is None:
        return
    try:
        with Connection(status.address) as connection:
            # A network that is to stay in Flow trains under its final name, outside the job's working keys.
            for work in connection.call("GET /3/Jobs")["jobs"]:
                if work["status"] != "DONE" and work["dest"]["name"].endswith(f"_{job}"):
                    remove_keys(connection, work["dest"]["name"])
        remove_job_keys(status.address, job)
        remove_finished_models(status.address, job)
    except EngineError as error:
        logger.warning("The H2O keys of job %s were not removed: %s", job, error)
