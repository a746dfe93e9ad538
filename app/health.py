"""`/v1/health`."""

from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request

from app.context import CurrentContext
from app.db import UNFINISHED, JobRecord
from app.http.schemas import Answer

router = APIRouter(tags=["health"])


class Workers(Answer):
    slots: int
    """How many jobs can run at a time."""
    running: int
    queued: int


class H2O(Answer):
    state: Literal["starting", "ready", "unavailable"]
    problem: str | None


class Health(Answer):
    status: Literal["ok", "degraded"]
    """When degraded, only jobs that need no H2O are accepted."""
    version: str
    workers: Workers
    h2o: H2O
    flow_url: str | None
    """H2O's own web page. It asks for a login."""


@router.get("/health")
def get_health(context: CurrentContext, request: Request) -> Health:
    query = sa.select(JobRecord.state, sa.func.count()).where(JobRecord.state.in_(UNFINISHED)).group_by(JobRecord.state)
    with context.database.reading() as session:
        counts = dict(session.execute(query).all())
    cluster = context.cluster.status()
    return Health(
        status="degraded" if cluster.state == "unavailable" else "ok",
        version=request.app.version,
        workers=Workers(
            slots=context.settings.concurrent_jobs, running=counts.get("running", 0), queued=counts.get("queued", 0)
        ),
        h2o=H2O(state=cluster.state, problem=cluster.problem),
        flow_url=cluster.flow_url,
    )
