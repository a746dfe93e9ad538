"""Taking a job from queued to finished.

A job can be delivered more than once, so each change of its record first checks that the attempt still owns it.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.orm import Session

from app.children.child import Failure
from app.children.parent import Children, Interrupted, ShuttingDown
from app.children.work import Outputs, run_task
from app.db import UNFINISHED, Database, DatasetRecord, JobRecord, ModelRecord, now
from app.home import Home, move_into_place
from app.jobs.kinds import task_of
from app.models.folder import ARCHIVE
from pipelines.errors import EngineError, InputError

logger = logging.getLogger(__name__)


class _Disowned(Exception):
    """The job was cancelled, or deleted, while this attempt ran."""


class Runner:
    def __init__(self, home: Home, database: Database, children: Children, max_attempts: int) -> None:
        self._home, self._database, self._children, self._max_attempts = home, database, children, max_attempts

    def reclaim(self) -> list[str]:
        """At start-up nothing is running, whatever the records say. Returns the waiting jobs, oldest first."""
        with self._database.writing() as session:
            query = sa.select(JobRecord).where(JobRecord.state.in_(UNFINISHED)).order_by(JobRecord.created_at)
            jobs = session.scalars(query).all()
            for job in jobs:
                if job.state == "running":
                    self._retry_or_fail(job, "The service was killed while the job ran.")
        return [job.id for job in jobs if job.state == "queued"]

    def run(self, id: str) -> None:
        while job := self._claim(id):
            with suppress(_Disowned):
                self._attempt(job)

    def _claim(self, id: str) -> JobRecord | None:
        with self._database.writing() as session:
            job = session.get(JobRecord, id)
            if job is None or job.state != "queued":
                return None
            job.state, job.attempts, job.started_at = "running", job.attempts + 1, now()
            job.progress, job.message = 0.0, "Starting"
        return job

    def _attempt(self, job: JobRecord) -> None:
        try:
            self._home.job(job.id).mkdir(parents=True, exist_ok=True)
            self._log(job, f"Attempt {job.attempts}")
            task = task_of(job.request)
            if job.attempts > 1 and task.uses_h2o:
                self._children.sweep(job.id)
            dataset = self._home.dataset(job.dataset) if job.dataset else None
            archive = self._home.model(job.model) / ARCHIVE if job.model else None
            with self._home.draft() as draft:
                work = partial(run_task, task, dataset, archive, draft)
                outputs = self._children.run(work, job.id, self._home.job_log(job.id), partial(self._watch, job))
                self._publish(job, outputs)
        except _Disowned:
            self._log(job, "Cancelled")
        except ShuttingDown:
            # An orderly stop is not the job's fault, so it costs no attempt.
            with suppress(_Disowned), self._owned(job) as (_, record):
                record.attempts -= 1
                self._requeue(record, "The service was stopped; the job starts again when it is back.")
            raise
        except Interrupted as error:
            with self._owned(job) as (_, record):
                self._retry_or_fail(record, str(error))
        except Exception as error:
            if not isinstance(error, InputError | EngineError | OSError | Failure):
                logger.exception("Job %s failed", job.id)
            with self._owned(job) as (_, record):
                self._fail(record, str(error))

    @contextmanager
    def _owned(self, job: JobRecord) -> Iterator[tuple[Session, JobRecord]]:
        with self._database.writing() as session:
            yield session, self._current(session, job)

    @staticmethod
    def _current(session: Session, job: JobRecord) -> JobRecord:
        record = session.get(JobRecord, job.id)
        if record is None or (record.state, record.attempts) != ("running", job.attempts):
            raise _Disowned
        return record

    def _watch(self, job: JobRecord, progress: float, message: str) -> None:
        with self._database.reading() as session:
            seen = self._current(session, job)
        if message != seen.message:
            self._log(job, f"{progress:4.0%} {message}")
        if message != seen.message or progress >= seen.progress + 0.001:
            with self._owned(job) as (_, record):
                record.progress, record.message = progress, message

    def _publish(self, job: JobRecord, outputs: Outputs) -> None:
        """What a job makes takes the job's id, so an attempt that dies here leaves nothing that the next would miss."""
        names = sorted(path.name for path in outputs.artifacts.iterdir())
        with self._owned(job) as (session, record):
            move_into_place(outputs.artifacts, self._home.artifacts(job.id))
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
            for line in (*outputs.result["notes"], "Done"):
                self._log(job, line)

    def _retry_or_fail(self, record: JobRecord, cause: str) -> None:
        if record.attempts < self._max_attempts:
            self._requeue(record, cause)
        else:
            self._fail(record, f"Gave up after attempt {record.attempts}. {cause}")

    def _requeue(self, record: JobRecord, reason: str) -> None:
        record.state, record.progress, record.message = "queued", 0.0, reason
        self._log(record, reason)

    def _fail(self, record: JobRecord, error: str) -> None:
        record.state, record.error, record.message, record.finished_at = "failed", error, "Failed", now()
        self._log(record, f"Failed: {error}")

    def _log(self, job: JobRecord, line: str) -> None:
        # On a full disk, the record must still get the job's outcome.
        with suppress(OSError), self._home.job_log(job.id).open("a", encoding="utf-8") as log:
            log.write(f"{now():%Y-%m-%dT%H:%M:%SZ} {line}\n")
