"""Which workers are alive. Every process of the service watches the others, and frees the jobs of those it misses."""

import time
from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa
import structlog
from sqlalchemy.orm import Session

from app.db import Database, JobRecord, WorkerRecord, now
from app.home import Home, host_name
from app.jobs.settings import JobSettings
from app.jobs.states import States
from pipelines.threads import thread_count

logger = structlog.get_logger(__name__)


def with_fresh_heartbeat(database: Database, session: Session, timeout: float) -> Sequence[WorkerRecord]:
    fresh = WorkerRecord.heartbeat_at > database.clock(session) - timedelta(seconds=timeout)
    return session.scalars(sa.select(WorkerRecord).where(fresh).order_by(WorkerRecord.id)).all()


def slots_by_queue(workers: Sequence[WorkerRecord]) -> dict[str, int]:
    """DBOS keeps one limit for all workers of a queue. The lowest gives none of them more than it can hold."""
    queues = {queue for worker in workers for queue in worker.queues}
    return {queue: min(worker.slots for worker in workers if queue in worker.queues) for queue in queues}


def route(queue: str, workers: Sequence[WorkerRecord]) -> str:
    """Without a GPU worker, a job that would like one runs on any."""
    return queue if any(queue in worker.queues for worker in workers) else "cpu"


class Roster:
    def __init__(self, settings: JobSettings, home: Home, database: Database, states: States) -> None:
        self._settings, self._home, self._database, self._states = settings, home, database, states
        self._started = now()
        self._last_round = self._steady_since = time.monotonic()
        self.beat_seconds = min(2.0, settings.worker_timeout / 6)

    def alive(self, session: Session) -> Sequence[WorkerRecord]:
        return with_fresh_heartbeat(self._database, session, self._settings.worker_timeout)

    def count_idle(self, queue: str) -> int:
        """Of the workers that could help with a job of this queue."""
        with self._database.reading() as session:
            workers = self.alive(session)
            busy = set(session.scalars(sa.select(JobRecord.worker).filter_by(state="running")))
        return sum(route(queue, workers) in worker.queues and worker.id not in busy for worker in workers)

    def beat(self, session: Session) -> None:
        settings = self._settings
        own = WorkerRecord(
            id=self._home.seat,
            host=host_name(),
            queues=settings.queue_list(),
            slots=settings.concurrent_jobs,
            threads=settings.threads or thread_count(),
            started_at=self._started,
            heartbeat_at=self._database.clock(session),
        )
        session.merge(own)

    def vacate(self) -> None:
        """Strike off this seat: its last holder's entry at the start, and our own at the end."""
        with self._database.writing() as session:
            self._retire(session, [self._home.seat])

    def keep_watch(self, *, as_worker: bool) -> None:
        """Call every `beat_seconds`. It always takes the writers' turn, which shows that the others could beat too."""
        with self._database.writing() as session:
            if as_worker:
                self.beat(session)
            if time.monotonic() - self._last_round > self._settings.worker_timeout / 2:
                self._steady_since = time.monotonic()
            self._last_round = time.monotonic()
            if lost := self._lost(session):
                self._retire(session, lost)

    def _lost(self, session: Session) -> list[str]:
        # After an outage of the database or a pause of our own, the others need time to be heard again.
        can_judge = time.monotonic() - self._steady_since > self._settings.worker_timeout / 2
        fresh = {worker.id for worker in self.alive(session)}
        return [
            worker.id
            for worker in session.scalars(sa.select(WorkerRecord).where(WorkerRecord.id != self._home.seat))
            if (can_judge and worker.id not in fresh)
            or (worker.host == host_name() and self._home.is_vacant(worker.id))
        ]

    def _retire(self, session: Session, workers: Sequence[str]) -> None:
        session.execute(sa.delete(WorkerRecord).where(WorkerRecord.id.in_(workers)))
        for worker in set(workers) - {self._home.seat}:
            logger.warning("worker lost", worker=worker)
        attended = sa.exists().where(WorkerRecord.id == JobRecord.worker)
        for job in session.scalars(sa.select(JobRecord).where(JobRecord.state == "running", ~attended)).all():
            self._states.retry_or_fail(job, "The job's worker was killed or stopped answering.")
