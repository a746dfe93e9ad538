"""The durable queues, `cpu` and `gpu`. They carry job ids and nothing else."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID

from app.db import POSTGRESQL_OPTIONS

QUEUES = ("cpu", "gpu")
# A new job wakes a queue in the same process at once; workers elsewhere find it within this time.
_POLLING_SECONDS = 0.2


@dataclass(frozen=True)
class Delivery:
    """A job on its way to a worker, or in its hands. A second delivery of a job does no harm."""

    id: str
    queue: str | None
    worker: str | None

    @property
    def job(self) -> str:
        return self.id.partition(".")[0]


class Queues:
    def __init__(self, workflow: Callable[[str], None], heard: Sequence[str]) -> None:
        self._workflow, self._heard = workflow, heard

    def send(self, job: str, queue: str, *, ahead: bool) -> None:
        with SetWorkflowID(f"{job}.{secrets.token_hex(4)}"), SetEnqueueOptions(priority=1 if ahead else 2):
            DBOS.enqueue_workflow(queue, self._workflow, job)
        if queue in self._heard:
            DBOS.wake_queue(queue)

    def under_way(self) -> list[Delivery]:
        return [
            Delivery(found.workflow_id, found.queue_name, found.executor_id if found.status == "PENDING" else None)
            for found in DBOS.list_workflows(status=["ENQUEUED", "PENDING"], load_input=False, load_output=False)
        ]

    def withdraw(self, deliveries: Sequence[Delivery]) -> None:
        if deliveries:
            DBOS.cancel_workflows([delivery.id for delivery in deliveries])

    def limit(self, name: str, slots: int) -> None:
        if (queue := DBOS.retrieve_queue(name)) and queue.worker_concurrency != slots:
            queue.set_worker_concurrency(slots)


@contextmanager
def open_queues(url: sa.URL, executor: str, heard: Sequence[str], run: Callable[[str], None]) -> Iterator[Queues]:
    """`run(job)` is called for the deliveries on the queues in `heard`."""
    DBOS(
        config={
            "name": "genorisk",
            "system_database_url": url.render_as_string(hide_password=False),
            "db_engine_kwargs": {"connect_args": {} if url.drivername == "sqlite" else dict(POSTGRESQL_OPTIONS)},
            "sys_db_pool_size": 4,
            "sys_db_idle_transaction_timeout_sec": 10,
            # Only messages between workflows use it, and it would hold a connection.
            "use_listen_notify": False,
            # The default is a hash of the code, which would strand queued jobs at each upgrade.
            "application_version": "1",
            "executor_id": executor,
            # The default is pickle.
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
        }
    )

    # The job's record counts the attempts.
    @DBOS.workflow(name="run_job", max_recovery_attempts=None)
    def run_job(job: str) -> None:
        run(job)

    try:
        DBOS.listen_queues(heard)
        DBOS.launch()
        for name in QUEUES:
            DBOS.register_queue(
                name, worker_concurrency=1, polling_interval_sec=_POLLING_SECONDS, on_conflict="never_update"
            )
        yield Queues(run_job, heard)
    finally:
        DBOS.destroy(destroy_registry=True)
