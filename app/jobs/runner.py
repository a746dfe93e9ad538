"""Taking a job from queued to finished.

A job can be delivered more than once, and a worker that was given up for dead can come back. So each change of a
record first checks that the attempt still owns it.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

import structlog
from pydantic_core import to_json
from sqlalchemy.orm import Session

from app.children.child import Failure
from app.children.parent import Children, Interrupted, ShuttingDown
from app.children.shifts import Shift
from app.children.work import Assignment, Outputs, run_task
from app.db import Database, DatabaseUnavailable, DatasetRecord, JobRecord, ModelRecord, now
from app.home import Home, means_a_full_disk, move_into_place
from app.jobs.kinds import task_of
from app.jobs.leftovers import Leftovers
from app.jobs.roster import Roster
from app.jobs.states import States
from app.models.folder import ARCHIVE
from pipelines.errors import EngineError, InputError

T = TypeVar("T")

_OUTAGE_PAUSE_SECONDS = 0.5

logger = structlog.get_logger(__name__)


class _Disowned(Exception):
    """The job was cancelled, deleted or given to another worker while this attempt ran."""


def assignment_for(home: Home, job: JobRecord, shift: Shift, idle_workers: int = 0) -> Assignment:
    dataset = home.dataset(job.dataset) if job.dataset else None
    archive = home.model(job.model) / ARCHIVE if job.model else None
    return Assignment(shift, dataset, archive, home.curves(job.id), home.job_log(job.id), idle_workers)


class Runner:
    def __init__(
        self, database: Database, children: Children, roster: Roster, states: States, leftovers: Leftovers
    ) -> None:
        self._database, self._children, self._roster = database, children, roster
        self._states, self._leftovers, self._home = states, leftovers, states.home
        self._changed = threading.Condition()
        self._closing = False
        self._deliveries = 0
        self._shifts: set[Shift] = set()

    @property
    def is_idle(self) -> bool:
        return not (self._shifts or self._closing)

    def run(self, id: str) -> None:
        with self._counted():
            while job := self._despite_outages(partial(self._claim, Shift.new(self._home, id))):
                shift = Shift.named(self._home, id, str(job.shift))
                with suppress(_Disowned):
                    self._attempt(job, shift)
                with suppress(DatabaseUnavailable):
                    self._leftovers.clear_job_if_ended(id)

    def close(self) -> None:
        """Returns when the running jobs are back in the queue."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._deliveries)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        with self._changed:
            self._deliveries += 1
        try:
            yield
        finally:
            with self._changed:
                self._deliveries -= 1
                self._changed.notify_all()

    def _despite_outages(self, change: Callable[[], T]) -> T:
        """Hours of work are not thrown away because the database is restarting. `change` must bear repeating."""
        while True:
            with suppress(DatabaseUnavailable):
                return change()
            with self._changed:
                if self._changed.wait_for(lambda: self._closing, _OUTAGE_PAUSE_SECONDS):
                    raise ShuttingDown

    def _claim(self, shift: Shift) -> JobRecord | None:
        if self._closing:
            raise ShuttingDown
        with self._database.writing() as session:
            job = session.get(JobRecord, shift.job)
            if job is None or job.state != "queued":
                return job if job and job.shift == shift.name else None
            if job.shift:
                self._leftovers.clear_shift(Shift.named(self._home, job.id, job.shift))
            self._roster.beat(session)
            job.state, job.attempts, job.started_at, job.message = "running", job.attempts + 1, now(), "Starting"
            job.worker, job.shift = shift.worker, shift.name
        return job

    def _attempt(self, job: JobRecord, shift: Shift) -> None:
        states = self._states
        try:
            self._work(job, shift)
        except _Disowned:
            with suppress(DatabaseUnavailable), self._database.reading() as session:
                if (record := session.get(JobRecord, job.id)) and record.state == "cancelled":
                    states.log(job.id, "Cancelled")
                    logger.info("job finished", job=job.id, kind=job.kind, state="cancelled")
        except ShuttingDown:
            # An orderly stop is not the job's fault, so it costs no attempt.
            with suppress(_Disowned, DatabaseUnavailable), self._owned(job) as (_, record):
                record.attempts -= 1
                states.requeue(record, "The worker was stopped; the job goes on when one is free.")
            raise
        except Interrupted as error:
            self._end(job, partial(states.retry_or_fail, cause=str(error)))
        except Exception as error:
            if not isinstance(error, InputError | EngineError | OSError | Failure):
                logger.exception("job crashed", job=job.id)
            self._end(job, partial(states.fail, error=_explained(error), refused=isinstance(error, InputError)))

    def _work(self, job: JobRecord, shift: Shift) -> None:
        logger.info("job started", job=job.id, kind=job.kind, attempt=job.attempts)
        self._shifts.add(shift)
        try:
            self._home.job(job.id).mkdir(parents=True, exist_ok=True)
            self._states.log(job.id, f"Attempt {job.attempts}, on {shift.worker}")
            shift.begin()
            if job.finishing:
                shift.finish_request.touch()
            idle = self._despite_outages(partial(self._roster.count_idle, job.queue))
            assignment, watch = assignment_for(self._home, job, shift, idle), partial(self._watch, job, shift)
            work = partial(run_task, task_of(job.request), assignment)
            outputs = self._children.run(work, shift.h2o_name, assignment.log, watch)
            self._despite_outages(partial(self._publish, job, outputs))
        finally:
            self._shifts.remove(shift)
            # Before the record is changed: on a full disk, this makes room for that.
            shift.end()

    def _end(self, job: JobRecord, change: Callable[[JobRecord], None]) -> None:
        def commit() -> None:
            with self._owned(job) as (_, record):
                change(record)

        self._despite_outages(commit)

    @contextmanager
    def _owned(self, job: JobRecord) -> Iterator[tuple[Session, JobRecord]]:
        with self._database.writing() as session:
            yield session, self._current(session, job)

    @staticmethod
    def _current(session: Session, job: JobRecord) -> JobRecord:
        record = session.get(JobRecord, job.id)
        if record is None or (record.state, record.shift) != ("running", job.shift):
            raise _Disowned
        return record

    def _watch(self, job: JobRecord, shift: Shift, progress: float, message: str) -> None:
        if self._closing:
            raise ShuttingDown
        with suppress(DatabaseUnavailable):
            with self._database.reading() as session:
                seen = self._current(session, job)
            if seen.finishing:
                shift.finish_request.touch()
            if message != seen.message or progress >= seen.progress + 0.001:
                with self._owned(job) as (_, record):
                    record.progress, record.message = max(progress, seen.progress), message
                if message != seen.message:
                    self._states.log(job.id, f"{record.progress:4.0%} {message}")

    def _publish(self, job: JobRecord, outputs: Outputs) -> None:
        """What a job makes takes the job's id, so an attempt that dies here leaves nothing that the next would miss."""
        with self._owned(job) as (session, record):
            move_into_place(outputs.artifacts, self._home.artifacts(job.id))
            names = sorted(path.name for path in self._home.artifacts(job.id).iterdir())
            if outputs.dataset:
                folder, summary = outputs.dataset
                move_into_place(folder, self._home.dataset(job.id))
                session.add(DatasetRecord(id=job.id, name="simulated cohort", files=names, summary=summary))
                record.dataset = job.id
            if outputs.model:
                folder, summary = outputs.model
                move_into_place(folder, self._home.model(job.id))
                session.add(ModelRecord(id=job.id, job=job.id, summary=summary))
                record.model = job.id
            record.result = json.loads(to_json(outputs.result, inf_nan_mode="null"))
            record.state, record.progress, record.message = "succeeded", 1.0, "Done"
            record.artifacts, record.finished_at = names, now()
            session.flush()
            for line in (*outputs.result["notes"], "Done"):
                self._states.log(job.id, line)
        logger.info("job finished", job=job.id, kind=job.kind, state="succeeded")


def _explained(error: Exception) -> str:
    if means_a_full_disk(error):
        return "The disk of the data folder is full. Free some space and submit the job again."
    return str(error)
