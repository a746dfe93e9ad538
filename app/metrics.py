"""`/metrics`, for Prometheus."""

import shutil
from collections.abc import Iterator, Mapping
from typing import get_args

import sqlalchemy as sa
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from app.context import Context
from app.db import JobRecord, JobState, now
from app.health import describe_workers


class _ServiceState(Collector):
    """Read from the database at each scrape, so it covers every worker and outlives a restart."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        by_state = sa.select(JobRecord.state, sa.func.count()).group_by(JobRecord.state)
        oldest_queued = sa.select(sa.func.min(JobRecord.created_at)).where(JobRecord.state == "queued")
        with self._context.database.reading() as session:
            counts = dict(session.execute(by_state).all())
            oldest = session.scalar(oldest_queued)
        yield _gauges("jobs", "Stored jobs.", "state", {state: counts.get(state, 0) for state in get_args(JobState)})
        waited = (now() - oldest).total_seconds() if oldest else 0
        yield GaugeMetricFamily("genorisk_queue_age_seconds", "The age of the oldest queued job.", waited)
        workers = describe_workers(self._context)
        serving = {queue: sum(queue in it.queues for it in workers.alive) for queue in ("cpu", "gpu")}
        yield _gauges("workers", "Workers with a fresh heartbeat.", "queue", serving)
        yield GaugeMetricFamily("genorisk_job_slots", "How many jobs can run at a time.", workers.slots)
        h2o = self._context.cluster.status().state
        states = {state: state == h2o for state in ("starting", "ready", "unavailable")}
        yield _gauges("h2o_state", "1 for the state that H2O is in.", "state", states)
        free = shutil.disk_usage(self._context.home.root).free
        yield GaugeMetricFamily("genorisk_disk_free_bytes", "Free space for the data folder.", free)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"genorisk_{name}", meaning, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], float(value))
    return family


def add_metrics(api: FastAPI) -> CollectorRegistry:
    """Returns the registry, for whatever else is to be counted."""
    registry = CollectorRegistry()
    registry.register(_ServiceState(api.state.context))
    ProcessCollector(registry=registry)

    @api.get("/metrics", include_in_schema=False)
    def get_metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return registry
