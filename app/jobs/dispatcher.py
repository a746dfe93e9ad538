"""Keeping the queues true to the records: each waiting job has a delivery that a living worker can take."""

from contextlib import suppress

import sqlalchemy as sa

from app.db import Database, DatabaseUnavailable, JobRecord, WorkerRecord
from app.jobs.queue import Queues
from app.jobs.roster import Roster, route, slots_by_queue


class Dispatcher:
    def __init__(self, database: Database, roster: Roster, queues: Queues) -> None:
        self._database, self._roster, self._queues = database, roster, queues

    def announce(self, job: JobRecord) -> None:
        """The job is safe in its record already. If this fails, `reconcile` sends it."""
        with suppress(DatabaseUnavailable, sa.exc.SQLAlchemyError):
            with self._database.reading() as session:
                workers = self._roster.alive(session) if job.queue != "cpu" else []
            self._queues.send(job.id, route(job.queue, workers), ahead=False)

    def reconcile(self) -> None:
        columns = sa.select(JobRecord.id, JobRecord.queue, JobRecord.started_at)
        with self._database.reading() as session:
            waiting = session.execute(columns.filter_by(state="queued").order_by(JobRecord.created_at)).all()
        deliveries = self._queues.under_way()
        # Read last, as a worker enters the roster before it takes a delivery.
        with self._database.reading() as session:
            workers = session.scalars(sa.select(WorkerRecord)).all()
        for queue, slots in slots_by_queue(workers).items():
            self._queues.limit(queue, slots)
        routes, listed = {job.id: route(job.queue, workers) for job in waiting}, {worker.id for worker in workers}
        astray = [
            delivery
            for delivery in deliveries
            if (
                delivery.worker not in listed
                if delivery.worker
                else delivery.queue != routes.get(delivery.job, delivery.queue)
            )
        ]
        self._queues.withdraw(astray)
        served = {delivery.job for delivery in set(deliveries) - set(astray)}
        for job in waiting:
            if job.id not in served:
                self._queues.send(job.id, routes[job.id], ahead=job.started_at is not None)
