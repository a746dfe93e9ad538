"""Keeping the queues true to the records: each waiting job has a delivery that a living worker can take."""

import time
from contextlib import suppress

import sqlalchemy as sa

from app.db import UNFINISHED, Database, DatabaseUnavailable, JobRecord, WorkerRecord
from app.jobs.queue import Delivery, Queues
from app.jobs.roster import Roster, route, slots_by_queue

_REST_FACTOR = 20
"""However long the queue, looking it over takes only a small share of the process's time."""


class Dispatcher:
    def __init__(self, database: Database, roster: Roster, queues: Queues) -> None:
        self._database, self._roster, self._queues = database, roster, queues
        self._rest_until = 0.0

    def announce(self, job: JobRecord) -> None:
        """The job is safe in its record already. If this fails, `reconcile` sends it."""
        with suppress(DatabaseUnavailable, sa.exc.SQLAlchemyError):
            with self._database.reading() as session:
                workers = self._roster.alive(session) if job.queue != "cpu" else []
            self._queues.send(job.id, route(job.queue, workers), ahead=False)

    def reconcile(self) -> None:
        if time.monotonic() < self._rest_until:
            return
        started = time.thread_time()
        # Listed first: a job's record is older than its delivery, and a worker's than any that it takes.
        deliveries = self._queues.under_way()
        columns = sa.select(JobRecord.id, JobRecord.state, JobRecord.queue, JobRecord.started_at)
        with self._database.reading() as session:
            jobs = session.execute(columns.where(JobRecord.state.in_(UNFINISHED)).order_by(JobRecord.created_at)).all()
            workers = session.scalars(sa.select(WorkerRecord)).all()
        for queue, slots in slots_by_queue(workers).items():
            self._queues.limit(queue, slots)
        routes, listed = {job.id: route(job.queue, workers) for job in jobs}, {worker.id for worker in workers}

        def is_on_course(delivery: Delivery) -> bool:
            return delivery.worker in listed if delivery.worker else delivery.queue == routes.get(delivery.job)

        self._queues.withdraw([delivery for delivery in deliveries if not is_on_course(delivery)])
        served = {delivery.job for delivery in deliveries if is_on_course(delivery)}
        for job in jobs:
            if job.state == "queued" and job.id not in served:
                self._queues.send(job.id, routes[job.id], ahead=job.started_at is not None)
        self._rest_until = time.monotonic() + _REST_FACTOR * (time.thread_time() - started)
