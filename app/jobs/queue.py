"""The durable queue. It carries job ids and nothing else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

_QUEUE = "jobs"
# A new job wakes the queue at once; this is only the pause between two jobs that were waiting.
_POLLING_SECONDS = 0.2


@contextmanager
def open_queue(database: Path, concurrency: int, run: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    """Yields `enqueue(job)`, which may be repeated. `run(job)` is called again after a restart until it returns."""
    DBOS(
        config={
            "name": "genorisk",
            "system_database_url": sa.URL.create("sqlite", database=str(database)).render_as_string(),
            # The default is a hash of the code, which would strand queued jobs at each upgrade.
            "application_version": "1",
            "executor_id": "embedded",
            # The default is pickle.
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
        }
    )

    # The job's record counts the attempts.
    @DBOS.workflow(name="run_job", max_recovery_attempts=None)
    def run_job(job: str) -> None:
        run(job)

    def enqueue(job: str) -> None:
        with SetWorkflowID(job):
            DBOS.enqueue_workflow(_QUEUE, run_job, job)
        DBOS.wake_queue(_QUEUE)

    try:
        DBOS.launch()
        DBOS.register_queue(
            _QUEUE, worker_concurrency=concurrency, polling_interval_sec=_POLLING_SECONDS, on_conflict="always_update"
        )
        yield enqueue
    finally:
        DBOS.destroy(destroy_registry=True)
