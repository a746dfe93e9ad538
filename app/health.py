"""`/v1/health`."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request

from app.children.shifts import all_shifts
from app.context import Context, CurrentContext
from app.db import JobRecord
from app.http.schemas import Answer
from app.jobs.roster import slots_by_queue

router = APIRouter(tags=["health"])


class Worker(Answer):
    id: str
    host: str
    queues: list[str]
    threads: int
    jobs: list[str]
    """Those that it runs."""
    helping: list[str]
    """Other workers' jobs, of which it takes folds and candidates."""
    started_at: datetime
    heartbeat_at: datetime


class Workers(Answer):
    slots: int
    """How many jobs can run at a time."""
    running: int
    queued: int
    alive: list[Worker]


class H2O(Answer):
    state: Literal["starting", "ready", "unavailable"]
    problem: str | None


class Health(Answer):
    status: Literal["ok", "degraded"]
    """Degraded without H2O, when jobs that need it are refused, and without a `cpu` worker, when jobs wait."""
    version: str
    workers: Workers
    h2o: H2O
    flow_url: str | None
    """H2O's own web page. It asks for a login."""


def describe_workers(context: Context) -> Workers:
    with context.database.reading() as session:
        queued = session.scalar(sa.select(sa.func.count()).where(JobRecord.state == "queued"))
        running = dict(session.execute(sa.select(JobRecord.id, JobRecord.worker).filter_by(state="running")).all())
        workers = context.roster.alive(session)
    shifts = [shift for shift in all_shifts(context.home) if shift.job in running]
    alive = [
        Worker(
            **{name: getattr(worker, name) for name in Worker.model_fields.keys() - {"jobs", "helping"}},
            jobs=[job for job, leader in running.items() if leader == worker.id],
            helping=[shift.job for shift in shifts if shift.worker == worker.id != running[shift.job]],
        )
        for worker in workers
    ]
    slots = slots_by_queue(workers)
    total = sum(slots[queue] for worker in workers for queue in worker.queues)
    return Workers(slots=total, running=len(running), queued=queued or 0, alive=alive)


@router.get("/health")
def get_health(context: CurrentContext, request: Request) -> Health:
    workers, cluster = describe_workers(context), context.cluster.status()
    is_served = any("cpu" in worker.queues for worker in workers.alive)
    return Health(
        status="ok" if is_served and cluster.state != "unavailable" else "degraded",
        version=request.app.version,
        workers=workers,
        h2o=H2O(state=cluster.state, problem=cluster.problem),
        flow_url=cluster.flow_url,
    )
