"""Accepting, cancelling and looking up jobs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.context import Context
from app.datasets.service import stored_dataset
from app.db import UNFINISHED, DatasetRecord, JobRecord, JobState, ModelRecord, new_id, now
from app.errors import Conflict, NotFound
from app.folders import deleting
from app.jobs.curves import curves_as_json
from app.jobs.kinds import queue_of
from app.models.service import stored_model
from pipelines.errors import EngineError
from pipelines.tasks.task import Inputs, Task


def submit(context: Context, task: Task, idempotency_key: str | None) -> JobRecord:
    # Only what was sent: a task may tell a default from a choice.
    request = task.model_dump(mode="json", exclude_unset=True)
    with context.database.reading() as session:
        job = _earlier(session, idempotency_key, request)
    if job:
        return job
    ids: dict[str, str] = {need: request[need] for need in task.needs}
    _check(context, task, ids)
    job = JobRecord(id=new_id(), kind=task.kind, request=request, idempotency_key=idempotency_key, **ids)
    job.queue = queue_of(task)
    with context.database.writing() as session:
        if earlier := _earlier(session, idempotency_key, request):
            return earlier
        # They may have been deleted during the check.
        for need, id in ids.items():
            (DatasetRecord if need == "dataset" else ModelRecord).find(session, id)
        session.add(job)
    context.dispatcher.announce(job)
    return job


def _check(context: Context, task: Task, ids: Mapping[str, str]) -> None:
    dataset = stored_dataset(context, ids["dataset"]) if "dataset" in ids else None
    model = stored_model(context, ids["model"]) if "model" in ids else None
    task.check(Inputs.of(dataset, model))
    needs_h2o = task.uses_h2o and not task.h2o_is_optional
    if needs_h2o and (status := context.cluster.status()).state == "unavailable":
        raise EngineError(status.problem)


def _earlier(session: Session, key: str | None, request: Mapping[str, Any]) -> JobRecord | None:
    job = session.scalar(sa.select(JobRecord).where(JobRecord.idempotency_key == key)) if key else None
    if job and job.request != request:
        raise Conflict(f"This Idempotency-Key was used for another request, job {job.id}. Send a new key.")
    return job


def get(context: Context, id: str) -> JobRecord:
    with context.database.reading() as session:
        return JobRecord.find(session, id)


def listing(context: Context, state: JobState | None, limit: int | None, offset: int) -> Sequence[JobRecord]:
    conditions = [JobRecord.state == state] if state else []
    with context.database.reading() as session:
        return JobRecord.newest_first(session, *conditions, limit=limit, offset=offset)


def cancel(context: Context, id: str) -> JobRecord:
    """The runner sees the record change, and stops the child."""
    with context.database.writing() as session:
        job = JobRecord.find(session, id)
        if job.state in UNFINISHED:
            job.state, job.message, job.finished_at = "cancelled", "Cancelled", now()
        elif job.state != "cancelled":
            raise Conflict(f"Job {id} has already {job.state}.")
    return job


def finish(context: Context, id: str) -> JobRecord:
    with context.database.writing() as session:
        job = JobRecord.find(session, id)
        if job.state in UNFINISHED:
            job.finishing = True
        elif not job.finishing:
            raise Conflict(f"Job {id} has already ended: its state is {job.state}.")
    return job


def curves(context: Context, id: str) -> bytes:
    return curves_as_json(context.home.curves(get(context, id).id))


def delete(context: Context, id: str) -> None:
    with deleting(context.database, context.home, JobRecord, id) as session:
        if (state := JobRecord.find(session, id).state) in UNFINISHED:
            raise Conflict(f"Job {id} is {state}. Cancel it first.")


def log(context: Context, id: str) -> bytes:
    try:
        return context.home.job_log(get(context, id).id).read_bytes()
    except FileNotFoundError:
        return b""


def artifact(context: Context, id: str, name: str) -> Path:
    job = get(context, id)
    if job.state != "succeeded":
        raise Conflict(f"Job {id} has no results: its state is {job.state}. {job.error or ''}".strip())
    if name not in job.artifacts:
        raise NotFound(f"Job {id} has no {name[:80]!r}. Its artifacts are: {', '.join(job.artifacts)}.")
    return context.home.artifacts(id) / name
